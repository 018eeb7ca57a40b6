"""Clients' settings as their users have them, by path below the home."""

SECRET = "sk-not-to-be-printed"

CLAUDE_STATE, CLAUDE_SETTINGS = ".claude.json", ".claude/settings.json"
CODEX_CONFIG, CODEX_CALLBACKS = ".codex/config.toml", ".codex/hooks.json"
PLUGIN = ".config/opencode/plugins/intentd.js"

LIVED_IN = {
    CLAUDE_STATE: """\
{
  "numStartups": 41,
  "lastCost": 1.50e-1,
  "name": "Zo\\u00eb 李",
  "mcpServers": {
    "search": {"command": "search", "args": [], "env": {"KEY": "SECRET"}}
  },
  "projects": {}
}""",
    CLAUDE_SETTINGS: """\
{
    "env": { "API_KEY": "SECRET" },
    "permissions": {
        "allow": ["Bash(ls:*)", "Read"],
        "deny": []
    },
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "notify 'intentd callback codex'"}]}
        ],
        "SessionEnd": []
    }
}
""",
    CODEX_CONFIG: '''\
# My settings
model   = "gpt-5.5"  # for now
developer_instructions = """
[mcp_servers.intentd]
is only text here"""

[[skills.config]]
path = "one"

[mcp_servers.search]
command = 'search'
env = { KEY = "SECRET" }

# Keep it still.
[tui]
animations = false

[[skills.config]]
path = "two"
# the end
''',
    CODEX_CALLBACKS: '{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"x SECRET"}]}]}}\n',
    ".gemini/settings.json": """\
// My settings
{
  "mcpServers": {
    "search": {"command": "search", "env": {"KEY": "SECRET"}} // for now
  },
  /* none yet */ "hooks": {}
}
""",
    ".config/opencode/opencode.jsonc": '{\n  // mine\n  "theme": "SECRET",\n}\n',
    ".config/opencode/plugins/other.js": "export const Other = async () => ({})\n",
}
LIVED_IN = {path: text.replace("SECRET", SECRET) for path, text in LIVED_IN.items()}


def furnish(machine, form=lambda text: text):
    for path, text in LIVED_IN.items():
        machine.write(path, form(text))
