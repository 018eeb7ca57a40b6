"""The variables that a client keeps from a server, even if the server's entry names them.

Claude Code publishes only examples, and its list grows. So these patterns take in whole families:
a name too many leaves a server in its client, while a name too few would leak a credential.
"""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


CLAUDE_CODE_FROM_COMMANDS = any_of(
    r"(INPUT_)?_?(CLAUDE_(?!CONFIG_DIR$)|CCR_|OTEL_|AGENT_PROXY_|SELF_HOSTED_RUNNER_)\w*",
    r"(INPUT_)?(MCP_(\w+_)?CLIENT_SECRET|ENVIRONMENT_SERVICE_KEY)",
)

_SECRET = r"\w*(TOKEN|SECRET|PASS|AUTH|CRED|KEY|CERT|SESSION|USER|PARAM|ROLE_ID|INDEX|FEED)\w*"
_CLOUDS = "AWS|AZURE|CLOUDSDK|MSI|VAULT|CONSUL|NOMAD"
_REGISTRIES = (
    "NPM|NODE|NUGET|VSS|ARTIFACTS|CODEARTIFACT|CARGO|GEM|COMPOSER|CONAN|JF|"
    "PYPI|PIP|UV|TWINE|FLIT|HATCH|MATURIN|ANACONDA|BINSTAR"
)
_BUILD_SERVICES = "CI|FASTLANE|MATCH|SONAR|SONARQUBE|SSH"

CLAUDE_CODE_FROM_URLS = any_of(
    CLAUDE_CODE_FROM_COMMANDS.pattern,
    rf"({_CLOUDS}|{_REGISTRIES}|{_BUILD_SERVICES})_{_SECRET}",
    r"(ANTHROPIC|ACTIONS|INPUT|GIT_CONFIG|BUNDLE|POETRY|ORG_GRADLE_PROJECT)_\w+",
    r"GOOGLE_\w*(CRED|OAUTH)\w*",
    r"(SLACK|DISCORD|TEAMS|MS_TEAMS)_WEBHOOK\w*",
    r"(HTTPS?|ALL)_PROXY|GOPROXY|GOAUTH|IDENTITY_HEADER|ALL_INPUTS",
    r"(OVERRIDE_GITHUB|DEFAULT_WORKFLOW)_TOKEN",
)

CODEX_FROM_COMMANDS = any_of(
    r"NODE_REPL_AUTH_TOKEN|CODEX_EXEC_SERVER_\w+|OPENAI_(IDENTITY|FEDERATION|WORKLOAD)_\w+"
)
