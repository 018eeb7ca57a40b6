// Loaded into OpenCode when it is a worker. Over the Agent Client Protocol it reports only the last
// request of each turn, and waits out a usage limit in silence. This tells the runner the rest.

function tell(method, params) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", method: `_intentd/${method}`, params })}\n`)
}

export const IntentdWorker = async () => {
  const counted = new Set()
  tell("loaded", {})
  return {
    event: async ({ event: { type, properties: about } }) => {
      if (type === "message.part.updated" && about.part.type === "step-finish") {
        const { id, tokens, cost } = about.part
        if (!counted.has(id)) tell("used", { tokens, cost })
        counted.add(id)
      } else if (type === "session.status" && about.status.type === "retry") tell("retry", about.status)
      else if (type === "session.error") tell("error", { status: about.error?.data?.statusCode })
    },
  }
}
