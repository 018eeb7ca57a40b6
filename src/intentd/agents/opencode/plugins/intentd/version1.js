// OpenCode 1, where a window is one process.
import { execFileSync } from "node:child_process"
import { CALLBACK_MS, Callbacks, EDIT_TOOLS, LIMIT_MS, bridgeCommand, continuesLast, isGate } from "./common.js"
import { listen, namedSession, newSockets, newWindowId, wordsOf } from "./common.js"

// Every subcommand. With none of them, OpenCode opens a window.
const SUBCOMMANDS = new Set(
  ("acp agent attach auth completion db debug export generate github import mcp models plug " +
    "plugin pr providers run serve session stats uninstall upgrade web").split(" "),
)
const TAKES_A_WORD = new Set(["--agent", "--prompt", "--model", "-m", "--session", "-s"])
const SETTLED = new Set(["permission.replied", "question.replied", "question.rejected"])

// A window runs its plugins in a worker, whose process.argv is not the command line. We ask intentd,
// since macOS has no /proc, and `ps` does not show where one word ends and the next begins.
function commandLine(installed) {
  const [program, ...rest] = installed.command
  const input = JSON.stringify({ event: "command_line", pid: process.pid })
  try {
    const options = { input, timeout: CALLBACK_MS, stdio: ["pipe", "pipe", "ignore"] }
    return JSON.parse(execFileSync(program, [...rest, "callback", "opencode"], options)).words
  } catch {
    return process.argv.slice(2)
  }
}

function connect(installed, client, directory) {
  const words = wordsOf(commandLine(installed))
  const attended = !words.some((word, at) => SUBCOMMANDS.has(word) && !TAKES_A_WORD.has(words[at - 1]))
  const window = newWindowId()
  const sockets = newSockets()
  const inbox = attended ? sockets.inbox : undefined
  const callbacks = new Callbacks(installed, { window, attended, inbox, pid: process.pid, cwd: directory }, sockets.bridge)
  const tell = (event, fields) => callbacks.tell(event, fields)

  const isChild = new Map() // session -> whether it is a subagent's
  const inputs = new Map() // running tool call -> its arguments
  const counted = new Set()
  const loadedAt = Date.now()
  let replies = []
  let current
  let lastPrompted
  let lastChoice = {}
  let busy = false
  let aborted = false
  let failure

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
    if (namedSession(words) || !continuesLast(words)) return namedSession(words)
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

  async function relayQuestions({ id, questions }) {
    const { answers } = await callbacks.relay(id, "question", { questions })
    // The plugin's client has no method for these routes.
    if (answers?.length) await client._client.post({ url: `/question/${id}/reply`, body: { answers } })
    else if (answers) await client._client.post({ url: `/question/${id}/reject` })
  }

  async function relay({ id, sessionID, permission, patterns, metadata, tool }) {
    const input = { ...(inputs.get(`${sessionID} ${tool?.callID}`) ?? metadata), patterns }
    const { decision, note } = await callbacks.relay(id, "permission", { tool: permission, input })
    if (!decision) return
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
    else if (type === "question.asked" && attended) await relayQuestions(about)
    else if (SETTLED.has(type)) callbacks.withdraw(about.requestID)
    else if (type === "session.deleted" && about.info.id === current) current = undefined
    else if (!current || (about?.part ?? about)?.sessionID !== current) return
    // At its start too, since a prompt that is typed meanwhile is taken in before the end.
    else if (type === "session.compacted" || about.part?.type === "compaction") await tell("compacted", { session: current })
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

  const listener = inbox && listen(inbox, (notice) => wake(notice).then(() => "ok"))
  // Not awaited: the client's own API answers only once its plugins have loaded.
  const resumed = resumedSession().catch(() => undefined)
  tell("opened", resumed.then((session) => ({ session: (current ??= session) })))

  return {
    config: async (config) => {
      // An entry of the user's own stays, since it may give a name or roles.
      const entry = { type: "local", command: bridgeCommand(installed) }
      const own = config.mcp?.intentd
      const ours = { INTENTD_OPENCODE_BRIDGE: window, INTENTD_OPENCODE_SOCKET: sockets.bridge }
      const environment = { ...installed.env, ...own?.environment, ...ours }
      config.mcp = { ...config.mcp, intentd: { ...entry, ...own, environment } }
      for (const gate of Object.values(config.mcp).filter(isGate)) {
        gate.environment = { ...gate.environment, INTENTD_OPENCODE_BRIDGE: window }
      }
    },
    "shell.env": async ({ sessionID }, output) => {
      const aside = sessionID && current && sessionID !== current ? "1" : ""
      Object.assign(output.env, installed.env, { INTENTD_OPENCODE_WINDOW: window, INTENTD_OPENCODE_ASIDE: aside })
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
      inputs.set(`${sessionID} ${callID}`, args)
      // What a subagent reads of the inbox must stay unread for the window.
      if (tool === "intentd_inbox" && sessionID !== current) args.intentd_aside = true
      if (!EDIT_TOOLS.has(tool)) return
      const fields = { path: args.filePath, patch: args.patchText }
      const { warning } = await tell("edit_planned", fields)
      if (warning) throw new Error(warning)
    },
    "tool.execute.after": async ({ sessionID, callID }, output) => {
      inputs.delete(`${sessionID} ${callID}`)
      if (!busy) return // an interrupted tool ends after its turn
      const { context } = await tell("tool_finished", { subagent: sessionID !== current })
      if (!context || !output) return
      if (Array.isArray(output.content)) output.content.push({ type: "text", text: context })
      else output.output = `${output.output ?? ""}\n\n${context}`
    },
    event: ({ event }) => onEvent(event).catch(() => {}),
    dispose: async () => {
      listener?.close()
      callbacks.withdrawAll()
      if (busy) endTurn()
      await tell("closed")
      sockets.remove()
    },
  }
}

export function connectOnce(installed, { client, directory }) {
  // OpenCode may load a plugin twice, and both the user and the project may have installed it.
  const loaded = (globalThis[Symbol.for("intentd.folders")] ??= new Map())
  if (loaded.has(directory)) {
    const { config } = loaded.get(directory)
    return { config }
  }
  const { dispose, ...handlers } = connect(installed, client, directory)
  loaded.set(directory, handlers)
  return {
    ...handlers,
    dispose: async () => {
      loaded.delete(directory)
      await dispose()
    },
  }
}
