// What the parts of intentd's plugin share: making callbacks, and listening for lines.
import { spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { connect, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const CALLBACK_MS = 15_000
export const EDIT_TOOLS = new Set(["write", "edit", "multiedit", "patch", "apply_patch"])
// OpenCode waits out a usage limit as it does any retry, but no other retry is this far off.
export const LIMIT_MS = 60_000

const TOOL_EVENTS = new Set(["edit_planned", "tool_finished"])
const TOOL_EVENT_MS = 5_000
// A bridge that hangs then costs one wait in this time, and not one for every tool call.
const LEFT_ALONE_MS = 30_000

export const newWindowId = () => `${process.pid}-${randomBytes(6).toString("hex")}`

export const wordsOf = (line) => line.flatMap((word) => (word.startsWith("--") ? word.split("=") : word))

export const continuesLast = (words) => words.includes("--continue") || words.includes("-c")

export function namedSession(words) {
  const at = words.findIndex((word) => word === "--session" || word === "-s")
  return at < 0 ? undefined : words[at + 1]
}

export const bridgeCommand = (installed) => [...installed.command, "mcp", "--client", "opencode"]

export function isGate({ command }) {
  const at = Array.isArray(command) ? command.indexOf("gate") : -1
  return at > 0 && /(^|\/)intentd$/.test(command[at - 1])
}

// The places of a window's sockets, in a folder that is the user's alone.
export function newSockets() {
  const folder = mkdtempSync(join(tmpdir(), "intentd-"))
  const remove = () => {
    process.off("exit", remove)
    rmSync(folder, { recursive: true, force: true })
  }
  process.on("exit", remove)
  return { inbox: join(folder, "inbox"), bridge: join(folder, "bridge"), screen: join(folder, "screen"), remove }
}

function onLine(socket, take) {
  let line = ""
  socket.setEncoding("utf8")
  socket.on("data", (chunk) => (line += chunk).endsWith("\n") && take(line.trim()))
}

// Each connection brings one line, and gets one back.
export function listen(path, answer) {
  const server = createServer((socket) => {
    socket.on("error", () => {})
    onLine(socket, async (line) => socket.end(`${await answer(line).catch(() => "failed")}\n`))
  })
  server.on("error", () => {})
  return server.listen(path).unref()
}

// The other side of that. It gives { line }, { isSilent }, {} for a hang-up, or { isAbsent }.
export function ask(path, line, ms) {
  return new Promise((resolve) => {
    let isAbsent = true
    const socket = connect(path, () => {
      isAbsent = false
      socket.write(`${line}\n`)
    })
    const timer = setTimeout(() => end({ isSilent: true }), ms)
    function end(outcome) {
      clearTimeout(timer)
      resolve(outcome)
      socket.destroy()
    }
    onLine(socket, (line) => end({ line }))
    socket.on("error", () => end({ isAbsent }))
    socket.on("close", () => end({ isAbsent }))
  })
}

// The callbacks of one window. Whatever goes wrong, the answer is {} and the agent works on.
export class Callbacks {
  #queue = Promise.resolve()
  #dialogs = new Map()
  #silentUntil = 0

  // `about` goes with each event. `bridge` is the socket at which the window's bridge takes them.
  constructor(installed, about, bridge) {
    Object.assign(this, { installed, about, bridge })
  }

  // In order, so that the end of one turn never overtakes the start of the next.
  tell(event, fields) {
    return (this.#queue = this.#queue.then(async () => this.#send(event, await fields)).catch(() => ({})))
  }

  // Waits for an answer from the user's queue. It gives {} if the dialog is settled meanwhile.
  async relay(id, event, fields) {
    const withdrawal = new AbortController()
    this.#dialogs.set(id, withdrawal)
    const answer = await this.#run(event, fields, { signal: withdrawal.signal })
    return this.#dialogs.delete(id) ? answer : {}
  }

  withdraw(id) {
    this.#dialogs.get(id)?.abort()
    this.#dialogs.delete(id)
  }

  withdrawAll() {
    for (const id of this.#dialogs.keys()) this.withdraw(id)
  }

  #line = (event, fields) => JSON.stringify({ event, ...this.about, ...fields })

  // In a window, a process is started only while there is no bridge, as in its first moments.
  async #send(event, fields) {
    const isForATool = TOOL_EVENTS.has(event)
    // A headless run ends its bridge along with its turn, and a process outlives both.
    if (!isForATool && this.about.attended === false) return this.#run(event, fields)
    if (Date.now() < this.#silentUntil) return isForATool ? {} : this.#run(event, fields)
    const ms = isForATool ? TOOL_EVENT_MS : CALLBACK_MS
    const { line, isAbsent, isSilent } = await ask(this.bridge, this.#line(event, fields), ms)
    if (isSilent) this.#silentUntil = Date.now() + LEFT_ALONE_MS
    const hasHungUp = line === undefined && !isSilent
    return isAbsent || (hasHungUp && !isForATool) ? this.#run(event, fields) : JSON.parse(line ?? "{}")
  }

  #run(event, fields, options = { timeout: CALLBACK_MS }) {
    return new Promise((resolve) => {
      const [program, ...rest] = this.installed.command
      const child = spawn(program, [...rest, "callback", "opencode"], {
        env: { ...process.env, ...this.installed.env },
        stdio: ["pipe", "pipe", "ignore"],
        ...options,
      })
      const chunks = []
      child.stdout.on("data", (chunk) => chunks.push(chunk))
      child.on("error", () => resolve("{}"))
      child.on("close", () => resolve(Buffer.concat(chunks).toString()))
      child.stdin.on("error", () => {})
      child.stdin.end(this.#line(event, fields))
    })
      .then(JSON.parse)
      .catch(() => ({}))
  }
}
