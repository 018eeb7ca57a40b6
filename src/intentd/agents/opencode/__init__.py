"""OpenCode: the plugin, and the callbacks that it makes."""
