// intentd's plugin for OpenCode. `intentd install` writes it, with the folder beside it, and
// `intentd uninstall` removes both. It only carries events and answers; intentd decides.
import { serve } from "./intentd/service.js"
import { connectOnce } from "./intentd/version1.js"

const INSTALLED = { command: ["intentd"], env: {} }

// A worker's runner gives it the bridge, and follows its turns.
const isWorker = Boolean(process.env.INTENTD_WORKER)

export default {
  id: "intentd",
  // Version 1 calls this,
  server: async (opencode) => (isWorker ? {} : connectOnce(INSTALLED, opencode)),
  // and version 2 this. So does version 1, with no `mcp`.
  setup: (opencode) => (isWorker || !opencode.mcp ? undefined : serve(INSTALLED, opencode)),
}
