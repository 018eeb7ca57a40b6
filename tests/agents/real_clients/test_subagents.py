"""A subagent acts as its window's agent, and takes nothing from the window."""

from tests.agents.harness.opencode import OpenCode2
from tests.agents.harness.request import INPUT_TOKENS
from tests.agents.harness.steps import Say, Shell, Tool
from tests.agents.harness.team import CODEX_AWAITS_BRIDGE, INTENTD, NOTICE, tool

ERRAND = "Run this errand"
SPAWN = {
    "claude": Tool(
        "Agent", {"description": "Errand", "prompt": ERRAND, "run_in_background": False}
    ),
    "codex": Tool("spawn_agent", {"message": ERRAND}, namespace="multi_agent_v1"),
    "opencode": Tool(
        "task", {"description": "Errand", "prompt": ERRAND, "subagent_type": "general"}
    ),
}
OPTIONS = {
    "claude": ["--allowedTools", "Bash,Agent"],
    "codex": [*CODEX_AWAITS_BRIDGE, "--dangerously-bypass-hook-trust"],
    "opencode": [],
}


def test_its_inbox_its_shell_and_its_tokens(team, client):
    name = f"{client.program}-1"
    team.install(client)
    if client.program == "codex":  # its sandbox forbids connecting
        table = "[sandbox_workspace_write]\n"
        allowed = f'{table}network_access = true\nwritable_roots = ["{team.home.path}"]\n'
        client.config_file.write_text(client.config_file.read_text().replace(table, allowed))
    told, results = [], []

    def subagent():
        team.owner.send_message("Do not push", to=name)
        results.append((yield tool("inbox")).result)
        yield Shell(f"{INTENTD} send @owner 'From the subagent'")
        yield Shell(f"{INTENTD} inbox --ack")
        yield tool("status")
        (team.workspace.project / "done").touch()
        yield Say("The errand is done.")

    spawn = SPAWN[client.program]
    if isinstance(client, OpenCode2):
        spawn = Tool("subagent", {"description": "Errand", "prompt": ERRAND, "agent": "general"})

    def window():
        yield tool("status")
        told.append((yield spawn).new_text)
        if client.program == "codex":  # its subagents run beside it
            told.append((yield Shell("until [ -e done ]; do sleep 0.1; done")).new_text)
        results.append((yield tool("inbox")).result)
        while True:
            yield Say("Done")

    scripts = {}

    def script(request):
        is_subagent = any(m.role == "user" and ERRAND in m.text for m in request.messages)
        if is_subagent in scripts:
            return scripts[is_subagent].send(request)
        scripts[is_subagent] = subagent() if is_subagent else window()
        return next(scripts[is_subagent])

    run = client.run("Go", script, arguments=OPTIONS[client.program])

    assert ["Do not push" in each for each in results] == [True, True]
    assert NOTICE in "".join(told)
    assert [note.sender for note in team.owner.inbox().items] == [name]
    assert team.tokens_of(name) == INPUT_TOKENS * len(run.conversation.requests)
    assert len(team.owner.usage().items) == 1
