"""A call runs in the checkout of whoever made it, and its approval shows that folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from intentd.client.project import project_of
from tests.console.visitor import Visitor
from tests.gate.process import IMPATIENT
from tests.mcp_wire.connection import alive
from tests.server.team.people import invited
from tests.support.observing import eventually
from tests.support.programs import program
from tests.support.tool_server import ToolServer

REPORT = {"do": {"report": True}}


def git(folder, *words):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run([program("git"), *who, "-C", folder, *words], check=True, capture_output=True)


def repository(folder):
    folder.mkdir()
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.fixture
def blog(tmp_path):
    return repository(tmp_path / "my blog")


@pytest.fixture
def gem_in(open_gate):
    return lambda cwd, name="tools": open_gate(name, "--name", "gem", program=IMPATIENT, cwd=cwd)


def reported(gate):
    return gate.begin("echo", **REPORT).outcome()["structuredContent"]


def ran_in(reply):
    return Path(reply.result["structuredContent"]["cwd"])


@pytest.mark.programs
def test_two_repositories_with_one_name_each_write_their_own_file(bench, shop, blog, gem_in, shell):
    command = [str(program("mcp-server-filesystem")), "."]
    bench.owner.add_provider(
        "files",
        tier="CONTROLLED_LOCAL",
        command=command,
        env={"PATH": f"{Path(program('node')).parent}{os.pathsep}{os.environ['PATH']}"},
        folder=shop,
    )
    bench.owner.pin_provider("files", {"write_file": "LOCAL_SIDE_EFFECT"}, accept_warnings=True)
    gates = {each: gem_in(each, "files") for each in (shop, blog)}

    for each in (shop, blog, shop):
        gates[each]("write_file", path="README.md", content=each.name)
    typed = ("files", "write_file", "path=typed.md", "content=x")
    shell("request", "call", *typed, "--as", "owner", cwd=blog)

    assert [(each / "README.md").read_text() for each in gates] == ["shop", "my blog"]
    assert [(each / "typed.md").exists() for each in gates] == [False, True]


def test_each_folder_keeps_its_own_server(server, shop, blog, gem_in):
    gates = gem_in(shop), gem_in(blog)

    first, second = ([reported(gate) for gate in gates] for _ in range(2))

    assert [each["cwd"] for each in first] == [str(shop), str(blog)]
    assert first == second


def test_a_command_or_a_program_runs_it_at_the_root_of_its_worktree(
    bench, server, shop, shell, monkeypatch
):
    tree = shop.with_name("tree")
    git(shop, "worktree", "add", tree)
    (tree / "src").mkdir()
    typed = ("request", "call", "tools", "echo", 'do={"report": true}', "--as", "alice")
    monkeypatch.chdir(tree / "src")

    assert ran_in(bench.alice.call_tool("tools", "echo", REPORT)) == tree
    assert shell.json(*typed, cwd=tree / "src")["result"]["structuredContent"]["cwd"] == str(tree)
    assert f"Folder: {tree}\n" in shell(*typed, cwd=tree / "src")
    assert ran_in(bench.alice.call_tool("tools", "echo", REPORT, folder=shop)) == shop


def test_an_approval_shows_the_folder_and_runs_there_after_a_restart(
    bench, server, shop, blog, gem_in, shell, open_bridge
):
    gem_in(blog).refused("send", **REPORT)
    bridge = open_bridge("--name", "gem", cwd=shop)
    faces = [
        bridge("show", id="a-1"),
        shell("show", "a-1"),
        shell("approvals"),
        shell("why", "a-1"),
        Visitor(bench.broker, bench.owner).get().words,
    ]
    assert [str(blog) in each for each in faces] == [True] * 5
    assert bench.owner.approval("a-1").shown["folder"] == str(blog)
    bench.broker.restart()

    bench.owner.respond_approval("a-1", "approved")

    assert ran_in(bench.owner.request("d-1", wait=60)) == blog


def test_a_pending_call_is_no_answer_to_the_same_call_elsewhere(bench, server, shop, blog, gem_in):
    gem_in(shop).refused("send")
    bench.owner.respond_approval("a-1", "approved")
    bench.owner.request("d-1", wait=60)

    assert "pending as a-2" in gem_in(blog).refused("send")


def test_a_request_id_is_no_answer_to_the_same_call_elsewhere(
    bench, server, shop, blog, monkeypatch
):
    replies = []
    for each in (shop, blog):
        monkeypatch.chdir(each)
        replies.append(bench.alice.call_tool("tools", "write", request_id="once"))

    assert [each.code for each in replies] == ["accepted", "request_id_reused"]


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_grant_covers_its_repositorys_worktrees_and_no_other_repository(
    bench, server, shop, blog, gem_in, scope
):
    git(shop, "worktree", "add", shop.with_name("tree"))
    gem_in(shop).refused("send")
    bench.owner.respond_approval("a-1", "approved", grant=scope)
    bench.owner.request("d-1", wait=60)

    assert gem_in(shop.with_name("tree"))("send", to="ann")
    assert "pending as a-2" in gem_in(blog).refused("send", to="bob")


def test_the_owners_grant_stays_in_its_repository(bench, server, shop, blog, monkeypatch):
    monkeypatch.chdir(shop)
    bench.approved(bench.owner.call_tool("tools", "send"), grant="project")
    assert bench.owner.call_tool("tools", "send").status == "done"

    monkeypatch.chdir(blog)

    assert bench.owner.call_tool("tools", "send").status == "awaiting_approval"
    [grant] = bench.owner.provider("tools").grants
    assert (grant.scope, grant.repository) == ("project:", str(shop))


@pytest.mark.parametrize("way", ["bridge", "shell"])
def test_a_hook_runs_where_it_was_scheduled(
    bench, server, shop, blog, gem_in, open_bridge, shell, way
):
    bridge = open_bridge("--name", "gem", cwd=blog)
    bridge("status")
    if way == "bridge":
        params = {"provider": "tools", "tool": "send", "arguments": REPORT}
        bridge("hook", kind="call_tool", params=params, schedule={"after_seconds": 60})
    else:
        typed = ("call_tool", "tools", "send", 'do={"report": true}', "--in", "1m")
        shell.run("hook", "add", *typed, "--as", "gem", cwd=blog)
    gem_in(shop)("echo")
    assert str(blog) in shell("show", "a-1")
    bench.owner.respond_approval("a-1", "approved")

    bench.broker.advance(60)

    server.wait_for("call", 2)
    assert ran_in(bench.owner.request("d-2", wait=60)) == blog


def test_a_folder_that_is_gone_refuses_the_call_and_harms_no_other(bench, server, shop, gem_in):
    tree = shop.with_name("tree")
    git(shop, "worktree", "add", tree)
    gate = gem_in(tree)
    gate.refused("send")
    shutil.rmtree(tree)

    bench.owner.respond_approval("a-1", "approved")

    assert bench.owner.request("d-1", wait=60).code == "folder_missing"
    assert f"{tree} is gone" in gate.refused("echo")
    assert server.calls() == []
    assert bench.owner.provider("tools").state == "READY"


def test_an_approved_call_does_not_follow_its_provider_to_another_folder(bench, server, shop, blog):
    asked = bench.alice.call_tool("tools", "send", folder=shop)
    launch_file = bench.broker.home.launch_file("tools")
    saved = json.loads(launch_file.read_text())
    saved["launch"]["folder"] = str(blog)
    launch_file.write_text(json.dumps(saved))

    assert bench.approved(asked).code == "folder_changed"
    assert server.calls() == []


def test_a_caller_with_many_folders_loses_the_server_that_it_used_least_lately(bench, server):
    for number in range(9):
        (folder := bench.folder / str(number)).mkdir()
        bench.alice.call_tool("tools", "echo", folder=folder)
        bench.broker.advance(1)

    oldest, *others = (each["pid"] for each in server.calls())
    eventually(lambda: not alive(oldest))
    assert all(map(alive, others))


def test_a_server_does_not_stay_in_a_folder_that_was_moved_away(bench, server, shop, gem_in):
    reported(gem_in(shop))
    shop.rename(shop.with_name("old shop"))
    repository(shop)

    assert reported(gem_in(shop))["cwd"] == str(shop)


def test_a_folder_whose_name_is_not_utf8_works(server, tmp_path, gem_in):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    gate = gem_in(folder)

    assert gate("write", text="Hi") == '{"text": "Hi"}'
    assert Path(f"/proc/{server.calls()[0]['pid']}/cwd").resolve() == folder


def test_a_host_works_in_its_projects_main_checkout(bench, server, shop, blog):
    assert project_of(shop, bench.broker.home) == "shop"
    bench.broker.home.note_folder("bob", blog)
    wanted = {"provider": "tools", "tool": "echo", "arguments": REPORT}

    assert ran_in(bench.host().open_session().send("SUGGEST_TOOL_REQUEST", wanted)) == shop


def test_someone_on_another_machine_never_works_in_a_checkout_of_the_brokers(
    bench, shop, blog, monkeypatch
):
    server = ToolServer(bench.folder / "server")
    places = {"git": {"folder": shop}, "fixed": {"cwd": shop}, "plain": {"folder": bench.folder}}
    for name, place in places.items():
        bench.owner.add_provider(name, command=server.command, **place)
        bench.owner.pin_provider(name, {"echo": "READ_ONLY"})
    ann = invited(bench.broker, "ann").client
    monkeypatch.chdir(blog)

    refused = ann.call_tool("git", "echo", REPORT)

    assert (refused.code, refused.executed) == ("folder_missing", False)
    assert "--cwd" in refused.reason
    assert ran_in(ann.call_tool("fixed", "echo", REPORT)) == shop
    assert ran_in(ann.call_tool("plain", "echo", REPORT)) == bench.folder


@pytest.mark.parametrize("folder", ["", "relative/path", "/a\0b", 7])
def test_a_folder_must_be_a_whole_path(bench, server, folder):
    body = {"tool": "echo", "folder": folder}

    reply = bench.broker.http("POST", "/providers/tools/calls", body, token=bench.alice.token)

    assert 400 <= reply.status < 500
    assert "folder" in reply.json["detail"]
