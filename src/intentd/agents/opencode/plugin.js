// intentd's plugin for OpenCode. `intentd install` writes it and `intentd uninstall` removes it.
// It only carries events to `intentd callback opencode` and answers back; intentd decides.
import { execFileSync, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"

const INSTALLED = { command: ["intentd"], env: {} }

const EDIT_TOOLS = new Set(["write", "edit", "multiedit", "patch", "apply_patch"])
const CALLBACK_MS = 15_000
// OpenCode waits out a usage limit as it does any retry, but no other retry is this far off.
const LIMIT_MS = 60_000
// Every subcommand. With none of them, OpenCode opens a window.
const SUBCOMMANDS = new Set(
  ("acp agent attach auth completion db debug export generate github import mcp models plug " +
    "plugin pr providers run serve session stats uninstall upgrade web").split(" "),
)
const TAKES_A_WORD = new Set(["--agent", "--prompt", "--model", "-m", "--session", "-s"])

// A window runs its plugins in a worker, whose process.argv is not the command line. We ask intentd,
// since macOS has no /proc, and `ps` does not show where one word ends and the next begins.
function commandLine() {
  const [program, ...rest] = INSTALLED.command
  const input = JSON.stringify({ event: "command_line", pid: process.pid })
  try {
    const options = { input, timeout: CALLBACK_MS, stdio: ["pipe", "pipe", "ignore"] }
    return JSON.parse(execFileSync(program, [...rest, "callback", "opencode"], options)).words
  } catch {
    return process.argv.slice(2)
  }
}

function isGate({ command }) {
  const at = Array.isArray(command) ? command.indexOf("gate") : -1
  return at > 0 && /(^|\/)intentd$/.test(command[at - 1])
}

function connect(client, directory) {
  const words = commandLine().flatMap((word) => (word.startsWith("--") ? word.split("=") : word))
  const attended = !words.some((word, at) => SUBCOMMANDS.has(word) && !TAKES_A_WORD.has(words[at - 1]))
  const window = `${process.pid}-${randomBytes(6).toString("hex")}`

  const isChild = new Map() // session -> whether it is a subagent's
  const inputs = new Map() // running tool call -> its arguments
  const prompts = new Map() // open permission prompt -> the callback that relays it
  const counted = new Set()
  const loadedAt = Date.now()
  let replies = []
  let current
  let lastPrompted
  let lastChoice = {}
  let busy = false
  let aborted = false
  let failure
  let inbox
  let queue = Promise.resolve()

  // Whatever goes wrong, the answer is {} and the agent works on.
  function callback(event, fields, options = { timeout: CALLBACK_MS }) {
    return new Promise((resolve) => {
      const [program, ...rest] = INSTALLED.command
      const child = spawn(program, [...rest, "callback", "opencode"], {
        env: { ...process.env, ...INSTALLED.env },
        stdio: ["pipe", "pipe", "ignore"],
        ...options,
      })
      const chunks = []
      child.stdout.on("data", (chunk) => chunks.push(chunk))
      child.on("error", () => resolve("{}"))
      child.on("close", () => resolve(Buffer.concat(chunks).toString()))
      child.stdin.on("error", () => {})
      const about = { event, window, attended, inbox, pid: process.pid, cwd: directory }
      child.stdin.end(JSON.stringify({ ...about, ...fields }))
    })
      .then(JSON.parse)
      .catch(() => ({}))
  }

  // In order, so that the end of one turn never overtakes the start of the next.
  const tell = (event, fields) => (queue = queue.then(() => callback(event, fields)))

  async function belongsToSubagent(id) {
    if (!isChild.has(id)) {
      const found = await client.session.get({ path: { id } }).catch(() => undefined)
      isChild.set(id, Boolean(found?.data?.parentID))
    }
    return isChild.get(id)
  }

  const messagesOf = async (id, query) =>
    (await client.session.messages({ path: { id }, query, throwOnError: true })).data.map((each) => each.info)

  // A fork starts with copies, which keep their times. OpenCode does not say whose they were, so we
  // look for the session in which the last of them was first written. "?" if there is none.
  async function originOf(id, messages) {
    const { time } = (await client.session.get({ path: { id }, throwOnError: true })).data
    const written = messages.findLast((each) => each.time.created < time.created)?.time.created
    if (!written) return ""
    for (const other of (await client.session.list({ throwOnError: true })).data) {
      if (other.time.created > written || other.time.updated < written) continue
      if ((await messagesOf(other.id)).some((each) => each.time.created === written)) return other.id
    }
    return "?"
  }

  // A prompt is stored only after `chat.message`, so a new session is empty here.
  async function historyOf(id) {
    try {
      const messages = await messagesOf(id)
      return messages.length ? { origin: await originOf(id, messages) } : { empty: true }
    } catch {
      return { origin: "?" }
    }
  }

  async function resumedSession() {
    if (words.includes("--fork")) return undefined
    const named = words.findIndex((word) => word === "--session" || word === "-s")
    if (named >= 0) return words[named + 1]
    if (!words.includes("--continue") && !words.includes("-c")) return undefined
    const sessions = (await client.session.list()).data.filter((each) => !each.parentID)
    return sessions.sort((a, b) => b.time.updated - a.time.updated)[0]?.id
  }

  async function wake(text) {
    if (!current) {
      current = (await client.session.create({ body: {}, throwOnError: true })).data.id
      const select = { type: "tui.session.select", properties: { sessionID: current } }
      await client.tui.publish({ body: select })
    }
    // Without these the turn would run as the default agent, even in a session kept to planning.
    const path = { id: current }
    const latest = (await client.session.messages({ path, query: { limit: 1 } })).data?.at(-1)?.info
    const model = latest?.modelID
      ? { providerID: latest.providerID, modelID: latest.modelID }
      : latest?.model
    const agent = latest?.summary === true ? undefined : latest?.agent
    const body = { agent, model, parts: [{ type: "text", text }], ...lastChoice }
    await client.session.promptAsync({ path, body, throwOnError: true })
  }

  // The bridge passes a notice on by writing one line here. The folder is the user's alone.
  function listen() {
    const folder = mkdtempSync(join(tmpdir(), "intentd-"))
    inbox = join(folder, "inbox")
    const server = createServer((socket) => {
      let line = ""
      socket.on("error", () => {})
      socket.on("data", (chunk) => {
        line += chunk
        if (!line.endsWith("\n")) return
        wake(line.trim()).then(() => socket.end("ok\n"), () => socket.end("failed\n"))
      })
    })
    server.on("error", () => {})
    server.listen(inbox).unref()
    return () => {
      server.close()
      rmSync(folder, { recursive: true, force: true })
    }
  }

  async function relay({ id, sessionID, permission, patterns, metadata, tool }) {
    const retire = new AbortController()
    prompts.set(id, retire)
    const input = { ...(inputs.get(tool?.callID) ?? metadata), patterns }
    const fields = { tool: permission, input }
    const { decision, note } = await callback("permission", fields, { signal: retire.signal })
    if (!prompts.delete(id) || !decision) return
    if (note) {
      // Only this route takes a reason for the model, and the plugin's client has no method for it.
      const body = { reply: "reject", message: note }
      await client._client.post({ url: `/permission/${id}/reply`, body })
      return
    }
    await client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: decision === "allow" ? "once" : "reject" },
    })
  }

  // A fork's copies come as new messages, with the times of those that they copy.
  function count({ id, role, time, tokens }) {
    if (role !== "assistant" || !time?.completed || !tokens || time.created < loadedAt) return
    const mark = JSON.stringify([time.created, time.completed, tokens.input, tokens.output])
    if (counted.has(id) || counted.has(mark)) return
    counted.add(id).add(mark)
    replies.push({ id, tokens })
  }

  function endTurn() {
    const [event, fields] = [failure ? "turn_failed" : "turn_ended", { session: current, aborted, replies, ...failure }]
    busy = aborted = false
    failure = undefined
    replies = []
    inputs.clear()
    return tell(event, fields)
  }

  async function onEvent({ type, properties: about }) {
    if (type === "message.updated") count(about.info)
    else if (type === "permission.asked" && attended) await relay(about)
    else if (type === "permission.replied") {
      prompts.get(about.requestID)?.abort()
      prompts.delete(about.requestID)
    } else if (type === "session.deleted" && about.info.id === current) current = undefined
    else if (!current || about?.sessionID !== current) return
    else if (type === "session.compacted") await tell("compacted", { session: current })
    else if (type === "session.error") {
      aborted = true
      const { name, data } = about.error ?? {}
      // After an overflow it compacts and goes on.
      if (!["MessageAbortedError", "ContextOverflowError"].includes(name)) failure = { limited: data?.statusCode === 429 }
    } else if (type === "session.status" && about.status.next - Date.now() > LIMIT_MS) {
      await tell("turn_failed", { session: current, limited: true, resets_at: about.status.next / 1000 })
    } else if (type === "session.status" && about.status.type !== "idle") busy = true
    else if (type === "session.idle" && busy) await endTurn()
  }

  const stopListening = attended ? listen() : () => {}
  // Not awaited: the client's own API answers only once its plugins have loaded.
  queue = resumedSession()
    .catch(() => undefined)
    .then((session) => callback("opened", { session: (current ??= session) }))

  return {
    config: async (config) => {
      // An entry of the user's own stays, since it may give a name or roles.
      const entry = { type: "local", command: [...INSTALLED.command, "mcp", "--client", "opencode"] }
      const own = config.mcp?.intentd
      const environment = { ...INSTALLED.env, ...own?.environment, INTENTD_OPENCODE_BRIDGE: window }
      config.mcp = { ...config.mcp, intentd: { ...entry, ...own, environment } }
      for (const gate of Object.values(config.mcp).filter(isGate)) {
        gate.environment = { ...gate.environment, INTENTD_OPENCODE_BRIDGE: window }
      }
    },
    "shell.env": async ({ sessionID }, output) => {
      const aside = sessionID && current && sessionID !== current ? "1" : ""
      Object.assign(output.env, INSTALLED.env, { INTENTD_OPENCODE_WINDOW: window, INTENTD_OPENCODE_ASIDE: aside })
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (await belongsToSubagent(sessionID)) return
      current = sessionID
      busy = true
      aborted = false
      failure = undefined
      lastChoice = { agent: message.agent, model: message.model }
      const prompt = parts.map((part) => part.text ?? "").join("\n")
      const history = sessionID === lastPrompted ? {} : await historyOf(sessionID)
      lastPrompted = sessionID
      const { context } = await tell("turn_started", { session: sessionID, prompt, ...history })
      if (!context) return
      const id = `${parts.at(-1)?.id ?? "prt_"}intentd`
      parts.push({ id, sessionID, messageID: message.id, type: "text", text: context, synthetic: true })
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      inputs.set(callID, args)
      // What a subagent reads of the inbox must stay unread for the window.
      if (tool === "intentd_inbox" && sessionID !== current) args.intentd_aside = true
      if (!EDIT_TOOLS.has(tool)) return
      const fields = { path: args.filePath, patch: args.patchText }
      const { warning } = await tell("edit_planned", fields)
      if (warning) throw new Error(warning)
    },
    "tool.execute.after": async ({ sessionID, callID }, output) => {
      inputs.delete(callID)
      if (!busy) return // an interrupted tool ends after its turn
      const { context } = await tell("tool_finished", { subagent: sessionID !== current })
      if (!context || !output) return
      if (Array.isArray(output.content)) output.content.push({ type: "text", text: context })
      else output.output = `${output.output ?? ""}\n\n${context}`
    },
    event: ({ event }) => onEvent(event).catch(() => {}),
    dispose: async () => {
      stopListening()
      for (const retire of prompts.values()) retire.abort()
      if (busy) endTurn()
      await tell("closed")
    },
  }
}

export const Intentd = async ({ client, directory }) => {
  if (process.env.INTENTD_WORKER) return {} // its runner gives it the bridge, and follows its turns
  // OpenCode may load a plugin twice, and both the user and the project may have installed it.
  const loaded = (globalThis[Symbol.for("intentd.folders")] ??= new Map())
  if (loaded.has(directory)) {
    const { config } = loaded.get(directory)
    return { config }
  }
  const { dispose, ...handlers } = connect(client, directory)
  loaded.set(directory, handlers)
  return {
    ...handlers,
    dispose: async () => {
      loaded.delete(directory)
      await dispose()
    },
  }
}
