// OpenCode 2 runs this in each window, and service.js in the service that the windows share.
// The window is woken through a bridge that ends with it, so a closed window cannot be woken.
import { spawn } from "node:child_process"
import { Callbacks, bridgeCommand, continuesLast, listen, namedSession, newSockets, newWindowId, wordsOf } from "./common.js"

const INSTALLED = { command: ["intentd"], env: {} }

class Window {
  // OpenCode's side of the plugin. A reload replaces it, and the window goes on.
  opencode
  #sockets = newSockets()
  #callbacks
  // The sessions whose last turn was this window's, and the latest of them.
  #prompted = new Set()
  #current
  #waking
  #touchedAt = 0

  constructor(opencode) {
    const { inbox, bridge, screen } = this.#sockets
    const cwd = opencode.data.location.default().directory
    this.#callbacks = new Callbacks(INSTALLED, { window: newWindowId(), attended: true, inbox, pid: process.pid, cwd }, bridge)
    listen(inbox, (notice) => this.#wake(notice).then(() => "ok"))
    listen(screen, async (line) => JSON.stringify(this.#answer(JSON.parse(line))))
    opencode.renderer.keyInput.on("keypress", () => (this.#touchedAt = Date.now()))
    this.opencode = opencode
    this.#open().catch(() => {})
  }

  async #open() {
    const opened = this.#resumedSession().then((session) => ({ session: (this.#current ??= session) }))
    this.#callbacks.tell("opened", opened)
    // An entry of the user's own may give a name or roles.
    const sources = await this.opencode.client.config.get({ location: this.opencode.data.location.default() })
    const own = sources.findLast((each) => each.info?.mcp?.servers?.intentd)?.info.mcp.servers.intentd
    if (!own?.disabled) this.#keepBridge(own)
  }

  #keepBridge(own) {
    const [program, ...rest] = own?.command ?? bridgeCommand(INSTALLED)
    const { about, bridge } = this.#callbacks
    const ours = { INTENTD_OPENCODE_BRIDGE: about.window, INTENTD_OPENCODE_SOCKET: bridge }
    const env = { ...process.env, ...INSTALLED.env, ...own?.environment, ...ours }
    // It ends when its input does, however this process ends.
    const child = spawn(program, rest, { env, cwd: about.cwd, stdio: ["pipe", "ignore", "ignore"] })
    child.on("error", () => {})
    child.on("exit", (_, signal) => signal && setTimeout(() => this.#keepBridge(own), 1000).unref())
    child.unref()
  }

  async #resumedSession() {
    const words = wordsOf(process.argv.slice(2))
    if (words.includes("--fork")) return undefined
    if (!continuesLast(words)) return namedSession(words)
    const { client, data } = this.opencode
    const { directory } = data.location.default()
    const found = await client.session.list({ directory, parentID: null, order: "desc", limit: 1 }).catch(() => undefined)
    return found?.data[0]?.id
  }

  #shown() {
    const route = this.opencode.ui.router.current()
    return route.type === "session" ? this.opencode.data.session.root(route.sessionID) : undefined
  }

  // Before a turn, the service asks every window for its claim, and then names the winner. Where
  // two windows show one session, the prompt came from the one in which a key was last pressed.
  #answer({ session, winner }) {
    const { about, bridge } = this.#callbacks
    if (winner === about.window) this.#prompted.add((this.#current = session))
    else if (winner) this.#prompted.delete(session)
    else if (this.#waking === session) return { claim: Number.MAX_SAFE_INTEGER, about, bridge }
    else if (this.#shown() === session) return { claim: 2 + this.#touchedAt, about, bridge }
    else if (this.#prompted.has(session) && this.#hasTab(session)) return { claim: 1, about, bridge }
    return {}
  }

  #hasTab(session) {
    const { tabs } = this.opencode.ui
    return !tabs.enabled() || tabs.list().some((each) => each.sessionID === session)
  }

  async #wake(text) {
    const { client, data, renderer, ui } = this.opencode
    if (!this.#current) {
      const chosen = ui.model.current()
      const model = chosen && { providerID: chosen.providerID, id: chosen.modelID, variant: chosen.variant }
      this.#current = (await client.session.create({ location: data.location.default(), model })).id
      // A draft stays behind on the screen where it was typed, so we leave that screen alone.
      if (this.#shown() || renderer.currentFocusedEditor?.plainText) ui.tabs.open(this.#current)
      else ui.router.navigate({ type: "session", sessionID: this.#current })
    }
    try {
      await client.session.prompt({ sessionID: (this.#waking = this.#current), text })
    } finally {
      this.#waking = undefined
    }
  }

  async onEvent({ type, data }) {
    if (type === "form.created") await this.#relay(data.form)
    else if (type === "form.replied" || type === "form.cancelled") this.#callbacks.withdraw(data.id)
    else if (type === "session.deleted" && data.sessionID === this.#current) this.#current = undefined
    else if (type === "server.connected" && this.#current) await this.#recover(this.#current)
  }

  // A service that has died never said that its turn was over.
  async #recover(session) {
    const running = await this.opencode.client.session.active()
    if (!(session in running)) await this.#callbacks.tell("turn_ended", { session, aborted: true })
  }

  // Only a window can answer a form. Other forms than questions may ask for secrets.
  async #relay({ id: formID, sessionID, metadata, fields }) {
    const { client, data } = this.opencode
    if (metadata?.kind !== "question" || !this.#prompted.has(data.session.root(sessionID))) return
    const questions = fields.map(({ description, options, type }) => ({ question: description, options, multiple: type === "multiselect" }))
    const { answers } = await this.#callbacks.relay(formID, "question", { questions })
    if (!answers) return
    if (!answers.length) return client.session.form.cancel({ sessionID, formID })
    const given = fields.map(({ key }, at) => [key, questions[at].multiple ? answers[at] : answers[at].join(", ")])
    await client.session.form.reply({ sessionID, formID, answer: Object.fromEntries(given) })
  }
}

export default {
  id: "intentd.window",
  setup(opencode) {
    if (process.env.INTENTD_WORKER) return
    const window = (globalThis[Symbol.for("intentd.window")] ??= new Window(opencode))
    window.opencode = opencode
    return opencode.data.listen(({ details }) => window.onEvent(details).catch(() => {}))
  },
}
