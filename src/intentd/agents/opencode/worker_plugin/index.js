// Loaded into OpenCode when it is a worker. Over the Agent Client Protocol it does not report each
// request's tokens, and version 1 waits out a usage limit in silence. This tells the runner the rest.
import { appendFileSync } from "node:fs"
import { setTimeout as pause } from "node:timers/promises"

const lineOf = (method, params) => `${JSON.stringify({ jsonrpc: "2.0", method: `_intentd/${method}`, params })}\n`

const NOT_ASKED = "This line was not run, since it has no program to ask the user about. Add one, as in `true > file`."

async function version1() {
  const tell = (method, params) => process.stdout.write(lineOf(method, params))
  const counted = new Set()
  const asked = new Set()
  tell("loaded", {})
  return {
    // It asks only about the programs in a line, so `> file` would empty any file unasked. This
    // hook runs after the prompt and before the shell.
    "shell.env": async ({ callID }) => {
      if (callID && !asked.delete(callID)) throw new Error(NOT_ASKED)
    },
    // Its prompt for an MCP server's tool leaves out the arguments.
    "tool.execute.before": async ({ tool, callID }, { args }) => {
      if (tool.includes("_")) tell("arguments", { toolCallId: callID, arguments: args })
    },
    event: async ({ event: { type, properties: about } }) => {
      if (type === "permission.asked" && about.permission === "bash") asked.add(about.tool?.callID)
      else if (type === "message.part.updated" && about.part.type === "step-finish") {
        const { id, tokens, cost } = about.part
        if (!counted.has(id)) tell("used", { tokens, cost })
        counted.add(id)
      } else if (type === "session.status" && about.status.type === "retry") tell("retry", about.status)
      else if (type === "session.error") tell("error", { status: about.error?.data?.statusCode })
    },
  }
}

// Whatever the settings say, or the user has once allowed for good, all else is asked about.
const UNASKED = /^(read|glob|grep|skill|todowrite|external_directory|intentd_.*)$/
// `execute` runs a script, and a prompt would then show the script in place of the call.
const WITHHELD = ["question", "subagent", "execute"]
const REPLIES = ["session.step.ended", "session.step.failed", "session.compaction.ended"]
const BRIDGE_MS = 30_000

// Its plugins run in a process of their own, so they write to a file that the runner reads.
async function version2(opencode) {
  const tell = (method, params) => appendFileSync(process.env.INTENTD_OPENCODE_NOTES, lineOf(method, params))
  await opencode.permission.hook("evaluate", (asked) => {
    if (asked.effect === "allow" && !UNASKED.test(asked.action)) asked.effect = "ask"
  })
  await opencode.mcp.transform((servers) => {
    for (const [name] of servers.list()) servers.update(name, (entry) => (entry.codemode = false))
  })
  await opencode.session.hook("context", ({ tools }) => WITHHELD.forEach((name) => delete tools[name]))
  // It would begin the turn while the bridge is still starting.
  await opencode.session.hook("prompt", async () => {
    const hasBridge = async () => (await opencode.tool.list()).some(({ id }) => id === "intentd_inbox")
    for (const end = Date.now() + BRIDGE_MS; Date.now() < end && !(await hasBridge()); ) await pause(50)
  })
  const stopping = new AbortController()
  async function count() {
    for await (const { type, data } of opencode.event.subscribe({ signal: stopping.signal })) {
      if (REPLIES.includes(type) && data.tokens) tell("used", { tokens: data.tokens, cost: data.cost })
    }
  }
  count().catch(() => {})
  tell("loaded", {})
  return () => stopping.abort()
}

// Version 1 calls both, and gives `setup` no `mcp`.
export default { id: "intentd.worker", server: version1, setup: (opencode) => opencode.mcp && version2(opencode) }
