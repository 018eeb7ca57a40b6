"""What a client's helper and the bridge agree on."""

# An unlisted tool. A call of it tells a bridge of a window that has called no tool yet.
INTRODUCTION = "introduce_window"

# An unlisted tool. Around each tool call, a client calls it in place of `intentd callback`.
CALLBACK = "callback"
