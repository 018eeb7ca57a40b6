// OpenCode 2's service runs the turns of all its windows, and outlives them. This follows each turn
// for the window that it belongs to. A turn that belongs to no window is a headless run.
import { setTimeout as pause } from "node:timers/promises"
import { Callbacks, EDIT_TOOLS, LIMIT_MS, ask, bridgeCommand, isGate, newSockets } from "./common.js"

const CLAIM_MS = 5_000
// Once one window has made a claim, a window that is suspended must not hold up the turn.
const RIVAL_MS = 250
const WATCH_MS = 250
const START_MS = 10_000
// intentd takes this for a prompt that nobody typed.
const UNPROMPTED = "<task-notification>"
const REPLIES = new Set(["session.step.ended", "session.step.failed", "session.compaction.ended"])
// The start too, since a prompt that is typed meanwhile is taken in before the end.
const COMPACTING = new Set(["session.compaction.started", "session.compaction.ended"])
const ENDS = new Set(["session.execution.succeeded", "session.execution.failed", "session.execution.interrupted"])

// OpenCode loads the plugin for each folder, and again after a change. A session can move between
// folders, so they all share this.
const shared = (globalThis[Symbol.for("intentd.service")] ??= {
  conversations: new Map(), // session -> its conversation, or for a subagent its parent's
  windows: new Map(), // window -> its callbacks
  seen: new Set(), // the latest events
})

// The plugin of every folder may get the same event.
function isNews(id) {
  if (shared.seen.has(id)) return false
  if (shared.seen.add(id).size > 1000) shared.seen.delete(shared.seen.values().next().value)
  return true
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

// A session that is no subagent's, with its subagents.
class Conversation {
  callbacks
  isBusy = false
  isTraced = false
  sessions = new Set()
  // The running tool calls, and the model's replies that have yet to be reported.
  calls = new Map()
  replies = []
  watch
  ending

  constructor(id) {
    this.id = id
  }

  get isAttended() {
    return this.callbacks?.about.attended === true
  }

  get hasLostItsWindow() {
    return this.isAttended && !isRunning(this.callbacks.about.pid)
  }

  // A window's tabs can work side by side.
  get hasBusyNeighbour() {
    const isOne = (each) => each !== this && each.isBusy && each.callbacks === this.callbacks
    return [...shared.conversations.values()].some(isOne)
  }

  tell(event, fields) {
    return this.callbacks.tell(event, { session: this.id, host: process.pid, ...fields })
  }

  end(failure, aborted) {
    if (!this.isBusy) return
    const replies = this.replies.splice(0)
    this.isBusy = false
    clearInterval(this.watch)
    const event = failure ? "turn_failed" : this.hasBusyNeighbour ? "used" : "turn_ended"
    const told = this.tell(event, { replies, aborted, ...failure })
    this.ending = this.isAttended && !this.hasLostItsWindow ? told : this.tell("closed")
  }
}

export async function serve(installed, opencode) {
  const { directory: cwd } = opencode.location
  const sockets = newSockets()
  const own = new Callbacks(installed, {}, sockets.bridge)
  const stopping = new AbortController()
  const ours = new Set(["intentd"])
  let started

  async function conversationOf(sessionID) {
    if (!shared.conversations.has(sessionID)) {
      const { parentID } = await opencode.session.get({ sessionID })
      const found = parentID ? await conversationOf(parentID) : new Conversation(sessionID)
      if (!shared.conversations.has(sessionID)) {
        shared.conversations.set(sessionID, found)
        found.sessions.add(sessionID)
        if (parentID && found.callbacks) await found.tell("subagent_started", { sessions: [sessionID] })
      }
    }
    return shared.conversations.get(sessionID)
  }

  async function windowOf(session) {
    const { screens = [] } = await own.tell("screens")
    const claims = []
    await new Promise((resolve) => {
      const asked = screens.map(async (screen) => {
        const answer = JSON.parse((await ask(screen, JSON.stringify({ session }), CLAIM_MS)).line)
        if (!answer.claim) return
        claims.push({ ...answer, screen })
        setTimeout(resolve, RIVAL_MS)
      })
      Promise.allSettled(asked).then(resolve)
    })
    const { about, bridge } = claims.sort((a, b) => b.claim - a.claim)[0] ?? {}
    if (!about) return undefined
    await Promise.all(claims.map(({ screen }) => ask(screen, JSON.stringify({ session, winner: about.window }), CLAIM_MS)))
    if (!shared.windows.has(about.window)) shared.windows.set(about.window, new Callbacks(installed, about, bridge))
    return shared.windows.get(about.window)
  }

  // A prompt is stored only after its hook, so a new session is empty here.
  async function historyOf(conversation) {
    if (conversation.isTraced) return {}
    conversation.isTraced = true
    try {
      const { fork } = await opencode.session.get({ sessionID: conversation.id })
      if (fork) return { origin: fork.sessionID }
      // A tab that still works has its context yet, so the agent's taint must stay.
      const isEmpty = !conversation.hasBusyNeighbour && !(await opencode.session.context({ sessionID: conversation.id })).length
      return isEmpty ? { empty: true } : { origin: "" }
    } catch {
      return { origin: "?" }
    }
  }

  async function begin(conversation, prompt, window) {
    const run = { window: `run-${conversation.id}`, attended: false, pid: process.pid }
    await conversation.ending
    conversation.callbacks = window ?? new Callbacks(installed, run, sockets.bridge)
    conversation.isBusy = true
    clearInterval(conversation.watch)
    if (conversation.isAttended) conversation.watch = setInterval(() => conversation.hasLostItsWindow && stop(conversation), WATCH_MS)
    const fields = { prompt, cwd, sessions: [...conversation.sessions], ...(await historyOf(conversation)) }
    const { context } = await conversation.tell("turn_started", fields)
    if (context) await opencode.session.synthetic({ sessionID: conversation.id, text: context, resume: false })
  }

  // Its window has closed. If another window shows it, that one takes the turn over.
  async function stop(conversation) {
    clearInterval(conversation.watch)
    conversation.callbacks.withdrawAll()
    shared.windows.delete(conversation.callbacks.about.window)
    const window = await windowOf(conversation.id)
    if (window) return begin(conversation, UNPROMPTED, window).catch(() => {})
    await interrupt(conversation)
  }

  const interrupt = ({ sessions }) => Promise.allSettled([...sessions].map((sessionID) => opencode.session.interrupt({ sessionID })))

  // OpenCode would begin a folder's first turn without the tools of a server that is still starting.
  async function ourServersStarted() {
    for (const end = Date.now() + START_MS; Date.now() < end; await pause(50)) {
      const servers = (await opencode.mcp.list()).data.filter(({ name }) => ours.has(name))
      const bridge = servers.find(({ name }) => name === "intentd")?.status.status
      if (!bridge || servers.some(({ status }) => status.status === "pending")) continue
      if (bridge !== "connected" || (await opencode.tool.list()).some(({ id }) => id === "intentd_inbox")) return
    }
  }

  async function onPrompt({ sessionID, prompt }) {
    await (started ??= ourServersStarted().catch(() => {}))
    const conversation = await conversationOf(sessionID)
    if (conversation.id !== sessionID) return
    // A turn in hand stays with its window, whoever adds a prompt to it.
    const isHeld = conversation.isBusy && conversation.isAttended && !conversation.hasLostItsWindow
    await begin(conversation, prompt.text, isHeld ? conversation.callbacks : await windowOf(sessionID))
  }

  // A turn can also begin with no prompt, as when a command in the background has ended.
  async function onRequest({ sessionID }) {
    const conversation = await conversationOf(sessionID)
    if (conversation.hasLostItsWindow) return stop(conversation)
    if (conversation.id !== sessionID || conversation.isBusy) return
    // A window that is closing no longer answers, though its process may still be there.
    const window = await windowOf(sessionID)
    await (window || !conversation.isAttended ? begin(conversation, UNPROMPTED, window) : interrupt(conversation))
  }

  // The calls that a script of the tool `execute` makes have that call's id.
  const callKey = ({ messageID, id }) => `${messageID} ${id}`

  async function beforeTool(call) {
    const conversation = await conversationOf(call.sessionID)
    if (conversation.calls.get(callKey(call))?.tool !== "execute") conversation.calls.set(callKey(call), call)
    if (!EDIT_TOOLS.has(call.tool)) return undefined
    const { path, filePath, patchText: patch } = call.input
    return (await conversation.tell("edit_planned", { path: path ?? filePath, patch, cwd })).warning
  }

  async function afterTool(call) {
    const conversation = await conversationOf(call.sessionID)
    if (conversation.calls.get(callKey(call))?.tool === "execute" && call.tool !== "execute") return
    conversation.calls.delete(callKey(call))
    // An interrupted tool ends after its turn, and a failed one has no result to add to.
    if (!conversation.isBusy || call.status !== "completed") return
    const { context } = await conversation.tell("tool_finished", { subagent: call.sessionID !== conversation.id })
    if (!context) return
    const { content = JSON.stringify(call.result.output ?? "") } = call.result
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    call.result = { ...call.result, content: [...parts, { type: "text", text: context }] }
  }

  async function relay(conversation, { id, sessionID, action, resources, metadata, source }) {
    const call = source && conversation.calls.get(callKey(source))
    const given = call && call.tool !== "execute" ? call.input : (metadata?.input ?? metadata)
    // A prompt's title is made from `filePath`, which is version 1's name for it.
    const file = action === "edit" && given?.path ? { filePath: given.path } : {}
    const fields = { tool: action, input: { ...given, ...file, patterns: resources }, cwd }
    const { decision, note } = await conversation.callbacks.relay(id, "permission", fields)
    if (!decision) return
    const reply = decision === "allow" ? { decision: "once" } : { decision: "reject", message: note || undefined }
    await opencode.permission.reply({ sessionID, requestID: id, ...reply })
  }

  async function onEvent({ id, type, data, location }) {
    const conversation = shared.conversations.get(data?.sessionID)
    // Only the plugin of the session's own folder can answer its prompts.
    if (!conversation?.callbacks || (type === "permission.asked" && location?.directory !== cwd) || !isNews(id)) return
    if (REPLIES.has(type) && data.tokens) conversation.replies.push({ id, tokens: data.tokens })
    if (type === "permission.asked" && conversation.isAttended) await relay(conversation, data)
    else if (type === "permission.replied") conversation.callbacks.withdraw(data.requestID)
    else if (type === "session.deleted") shared.conversations.delete(data.sessionID)
    else if (type === "session.retry.scheduled") {
      // It tries again within 15 minutes, even if it was told to wait for longer.
      const resets = Math.max(data.at, Date.now() + (data.error.retryAfterMs ?? 0))
      if (resets - Date.now() > LIMIT_MS) await conversation.tell("turn_failed", { limited: true, resets_at: resets / 1000 })
    } else if (data.sessionID !== conversation.id) return
    else if (COMPACTING.has(type)) await conversation.tell("compacted")
    else if (ENDS.has(type)) conversation.end(data.error && { limited: data.error.status === 429 }, Boolean(data.reason))
  }

  await opencode.mcp.transform((servers) => {
    // The service has the variables of whoever started it, and that one's token is not everyone's.
    const token = process.argv.includes("--service") ? { INTENTD_TOKEN: "" } : {}
    const host = { INTENTD_OPENCODE_HOST: String(process.pid) }
    const users = servers.get("intentd")
    const environment = { ...token, ...installed.env, ...users?.environment, ...host, INTENTD_OPENCODE_SOCKET: sockets.bridge }
    servers.set("intentd", { type: "local", command: bridgeCommand(installed), codemode: false, ...users, environment })
    for (const [name] of servers.list().filter(([, entry]) => isGate(entry))) {
      ours.add(name)
      servers.update(name, (gate) => (gate.environment = { ...token, ...gate.environment, ...host }))
    }
  })
  const failingOpen = (hook) => (input) => hook(input).catch(() => {})
  await opencode.session.hook("prompt", failingOpen(onPrompt))
  await opencode.session.hook("context", failingOpen(onRequest))
  await opencode.tool.hook("execute.after", failingOpen(afterTool))
  await opencode.tool.hook("execute.before", async (call) => {
    const warning = await failingOpen(beforeTool)(call)
    if (warning) throw new Error(warning)
  })
  failingOpen(async () => {
    for await (const event of opencode.event.subscribe({ signal: stopping.signal })) failingOpen(onEvent)(event)
  })()
  return () => {
    stopping.abort()
    sockets.remove()
  }
}
