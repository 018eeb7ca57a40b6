"""Always allow on a card, and the Rules page."""

import re
from urllib.parse import urlencode

import pytest

from intentd.protocol.rules import Rule
from tests.console.test_queue import prompt, statuses
from tests.console.visitor import Visitor, submit
from tests.scanning.samples import github_token
from tests.server.team.people import invited
from tests.support.gateway import PROJECT, Bench
from tests.support.git import new_repository


@pytest.fixture
def ann(broker):
    return broker.join("ann", project="shop")


def rules_of(broker):
    return [each.rule for each in broker.owner.rules().items]


def allow(**fields):
    return Rule(effect="allow", **fields)


def always(visitor, button="Always allow", approval="a-1", **typed):
    return submit(visitor, "", f"/approvals/{approval}/decide", button=button, **typed)


def listed(page):
    return re.findall(r'<li class="rule[^>]* id="(r-\d+)"', page.text)


def test_a_card_shows_the_rule_that_it_then_makes(broker, visitor, ann):
    prompt(ann, "git status -s && npm run lint")
    prompt(ann, "git status")
    prompt(ann, "git push")
    shown = "Allow commands that begin git status Allow commands that begin npm run lint"
    assert shown in visitor.get().words and "Allow exactly git push" in visitor.get().words
    said = always(visitor, text="Fine")
    assert "r-1" in said and "r-2" in said and "That settles a-2" in said
    assert rules_of(broker) == [allow(command="git status"), allow(command="npm run lint")]
    assert statuses(broker) == ["approved", "approved", "pending"]
    assert broker.owner.approval("a-1").text == "Fine"
    assert {(x.project, x.expires_at) for x in broker.owner.rules().items} == {("shop", None)}
    assert "Approved by the rule r-1" in visitor.get("/approvals/a-2").words


def test_a_card_can_widen_its_rule_and_end_it(broker, visitor, ann):
    prompt(ann, "git status")
    always(visitor, outside_sandbox="true", where="*", seconds="3600")
    [made] = broker.owner.rules().items
    assert made.everywhere and made.rule == allow(command="git status", outside_sandbox=True)
    broker.advance(3600)
    assert rules_of(broker) == []


def test_a_request_to_leave_the_sandbox_says_so_in_its_rule(broker, visitor, ann):
    prompt(ann, "git fetch", dangerouslyDisableSandbox=True)
    assert "git fetch even outside the sandbox" in visitor.get().words
    always(visitor)
    assert rules_of(broker)[0].outside_sandbox


def test_a_shared_card_approves_once_what_its_rule_does_not_cover(broker, visitor, ann):
    for window in (ann, broker.join("bob", project="blog"), ann):
        prompt(window, "git status")
    always(visitor, where="blog", status=409)
    always(visitor)
    assert statuses(broker) == ["approved"] * 3
    assert [each.project for each in broker.owner.rules().items] == ["shop"]


def test_a_rule_holds_despite_taint_only_if_the_card_said_so(broker, visitor, tmp_path):
    bench, folder = Bench(broker, tmp_path), new_repository(tmp_path / "checkout")
    bench.server(echo={"labels": ["untrusted"]})
    edit = {"file_path": str(folder / "docs/a.md")}
    bench.alice.request_permission("Edit", tool="Edit", input=edit, folder=str(folder))
    before = visitor.get()
    assert "even if tainted" not in before.words
    bench.alice.call_tool("tools", "echo", {})
    stale = {"intent_id": "one", "digest": before.field("digest"), "decision": "always"}
    assert "untrusted output" in visitor.post("/approvals/a-1/decide", where=PROJECT, **stale).words
    assert rules_of(broker) == [] and statuses(broker) == ["pending"]
    assert "Allow edits to docs/** even if tainted" in visitor.get().words
    always(visitor, "Always allow, even if tainted")
    assert rules_of(broker) == [allow(edit="docs/**", even_if_tainted=True)]


def test_no_rule_is_offered_that_cannot_be_made(broker, visitor, ann):
    prompt(ann, "echo $(date)")
    prompt(invited(broker, "dana").agent("cat", project="shop"), "git status")
    page = visitor.get()
    assert page.text.count("data-covers") == 2 and "Always allow" not in page.words


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        ({"command": " git  log * ", "edit": "left over"}, allow(command="git log")),
        ({"command": "make", "exact": "true"}, allow(command="make", exact=True)),
        (
            {"effect": "deny", "command": "git push", "outside_sandbox": "true", "text": "No"},
            Rule(effect="deny", command="git push"),
        ),
        (
            {"kind": "edit", "edit": "docs/**", "exact": "true", "even_if_tainted": "true"},
            allow(edit="docs/**", even_if_tainted=True),
        ),
        (
            {"kind": "tool", "tool": "Tools.Write", "within": "to, path"},
            allow(tool="tools.write", within=("path", "to")),
        ),
        ({"kind": "workers", "command": "ls"}, allow(workers=True)),
    ],
)
def test_a_rule_is_added_and_removed(broker, visitor, tmp_path, typed, rule):
    Bench(broker, tmp_path).server()
    submit(visitor, "/rules", "/rules", **typed)
    [made] = broker.owner.rules().items
    assert (made.rule, made.project, made.text) == (rule, PROJECT, typed.get("text"))
    submit(visitor, "/rules", "/rules/r-1/remove")
    assert rules_of(broker) == []


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({}, "The command is missing"),
        ({"command": "echo $HOME"}, "not plain"),
        ({"command": "ls", "seconds": "soon"}, "seconds"),
        ({"kind": "edit", "edit": ".git/**"}, ".git"),
        ({"kind": "other"}, "other"),
        ({"command": f"login {github_token()}"}, "credential"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(broker, visitor, typed, cause):
    assert cause in submit(visitor, "/rules", "/rules", status=422, **typed)
    assert rules_of(broker) == []


def test_rules_are_paged_and_narrowed_and_show_their_uses(broker, visitor, ann):
    broker.join("bob", project="blog")
    for number in range(1, 53):
        project = "blog" if number == 7 else "shop"
        broker.owner.add_rule(allow(command=f"step{number}x"), project=project)
    for _ in range(3):
        prompt(ann, "step2x")
    broker.advance(600)
    first = visitor.get("/rules")
    second = visitor.get(first.link("Older rules"))
    assert listed(first) + listed(second) == [f"r-{number}" for number in range(52, 0, -1)]
    assert re.search(
        "step2x .* 3 uses , the last 10 min ago .* step1x .* Not used yet", second.words
    )
    assert listed(visitor.get("/rules?project=Blog")) == ["r-7"]
    assert listed(visitor.get("/rules?q=STEP41")) == ["r-41"]


def test_a_line_is_tested_and_what_it_lacks_is_added(broker, visitor, ann):
    broker.owner.add_rule(Rule(effect="deny", command="git push"), text="Mine", project="shop")

    def path(line, **more):
        return "/rules?" + urlencode({"command": line, "tried_in": "shop", **more})

    assert re.search("Denied. r-1 .* Mine", visitor.get(path("ls && git push")).words)
    line = "./build 'é\u200b<\"'"
    assert "You would be asked. No rule allows" in visitor.get(path(line)).words
    submit(visitor, path(line), "/rules/proposed")
    assert "Allowed. r-2" in visitor.get(path(line)).words
    assert "Taint suspends" in visitor.get(path(line, tainted="true")).words
    assert ann.approval(prompt(ann, line).approval_id).status == "approved"


def test_an_invited_approver_lists_and_revokes_her_own_grants(broker, visitor, tmp_path):
    bench, dana = Bench(broker, tmp_path), invited(broker, "dana", roles=["approver"]).client
    bench.server()
    asked = bench.alice.call_tool("tools", "send", {})
    dana.respond_approval(asked.approval_id, "approved", grant="project")
    broker.owner.add_rule(allow(tool="tools.write"), project=PROJECT)
    hers = Visitor(broker, dana)
    assert listed(visitor.get("/providers/tools")) == ["r-2", "r-1"]
    assert listed(hers.get("/providers/tools")) == listed(hers.get("/rules")) == ["r-1"]
    assert hers.post("/rules/r-2/remove").status == 404
    submit(hers, "/providers/tools", "/rules/r-1/remove")
    assert rules_of(broker) == [allow(tool="tools.write")]
