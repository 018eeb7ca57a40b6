"""What the digest says, and where it starts."""

from datetime import timedelta

import pytest

from intentd.protocol.rules import Rule
from intentd.subjects.digest import reads
from intentd.text.digest import commands_for
from tests.subjects.standing_rules.prompting import Desk
from tests.support.git import new_repository
from tests.support.refusals import refused

HOUR = 3600


@pytest.fixture
def desk(story, tmp_path):
    return Desk(story, new_repository(tmp_path / "shop"))


def held(desk, title, by=None, **terms):
    by = by or desk.ann
    task = desk.owner.request_task(title, to=by.name, **terms).task_id
    by.accept_task(task)
    return task


def complete(desk, title):
    task = held(desk, title)
    desk.owner.respond_approval(desk.ann.submit_result(task, "Done").approval_id, "approved")
    return task


def look(desk):
    found = desk.owner.digest()
    desk.owner.mark_digest_seen(found.through)
    return found


def lines(section):
    return [(each.id, each.title, each.state) for each in section.items]


def test_each_thing_is_told_once_under_its_heading(desk, story):
    ann, bob = desk.ann, story.join("bob", project="shop")
    complete(desk, "Fix the cart")
    ann.decline_task(held(desk, "Port to Rust"), "There is no compiler", failed=True)
    doomed = desk.owner.request_task("Ship the port", to="ann", depends_on=["t-2"]).task_id
    asking = held(desk, "Pick a logo", by=bob)
    bob.ask_clarification(asking, "Round or square?")
    desk.owner.request_task("Print the logo", to="bob", depends_on=[asking])
    bob.request_approval("Drop the old table?", ttl_seconds=60)
    story.advance(61)
    desk.run("make")

    found = desk.owner.digest()
    assert lines(found.needs_you) == [
        ("a-3", "A title", "ann's permission prompt"),
        (asking, "Round or square?", "bob's question"),
    ]
    assert lines(found.done) == [("t-1", "Fix the cart", "completed, by ann")]
    assert [(each.id, each.said) for each in found.trouble.items] == [
        ("t-2", "There is no compiler"),
        (doomed, None),
        ("a-2", None),
    ]
    assert "never" in found.trouble.items[1].state
    assert found.trouble.items[2].state == "bob's request expired with no decision"


def test_it_starts_where_the_last_visit_ended_and_a_second_glance_shows_the_same(desk, story):
    first = complete(desk, "First")
    for _ in range(3):
        assert [each.id for each in look(desk).done.items] == [first]
    assert [each.facts.KIND for each in story.log].count("digest_read") == 1
    looked_at = story.clock.now()
    story.advance(8 * HOUR)
    second = complete(desk, "Second")
    for _ in range(2):
        found = look(desk)
        assert (found.since, [each.id for each in found.done.items]) == (looked_at, [second])
    story.advance(HOUR)
    assert desk.owner.digest().done.count == 0
    hours_back = (story.clock.now() - timedelta(hours=each) for each in (0.5, 2, 10))
    assert [desk.owner.digest(since=each).done.count for each in hours_back] == [0, 1, 2]
    story.check_replay()


def test_what_happens_between_reading_and_marking_is_in_the_next(desk, story):
    found = desk.owner.digest()
    complete(desk, "Just now")
    desk.owner.mark_digest_seen(found.through)
    story.advance(HOUR)
    assert desk.owner.digest().done.count == 1


def test_tokens_and_money_add_up_by_agent_and_by_task(desk, story):
    desk.ann.report_usage(input_tokens=999)
    look(desk)
    story.advance(HOUR)
    for number in range(1, 8):
        agent = story.join(f"agent-{number}", project="shop")
        task = held(desk, f"Task {number}", by=agent)
        for _ in range(2):
            agent.report_usage(input_tokens=50 * number, cost_usd=0.25, task_id=task)
    found = desk.owner.digest()
    assert (found.spent.tokens, found.spent.cost_usd) == (2800, 3.5)
    assert [(each.id, each.spent.tokens) for each in found.by_agent] == [
        *((f"agent-{number}", 100 * number) for number in (7, 6, 5, 4, 3)),
        (None, 300),
    ]
    assert (found.by_task[0].id, found.by_task[0].title) == ("t-7", "Task 7")


def test_it_counts_what_rules_decided_and_suggests_only_what_would_have_helped(desk):
    desk.rule("allow", command="tail")
    desk.rule("deny", command="sudo")
    for line, decision, times in [
        *(("tail x", None, 3), ("sudo ls", None, 1), ("npm test", "approved", 2)),
        *(("npm test | tail", "approved", 2), ("git status", "approved", 2), ("ls", "approved", 1)),
        *(("git push", "approved", 5), ("cat a", "approved", 5), ("cat ../b", "rejected", 1)),
    ]:
        for _ in range(times):
            asked = desk.run(line)
            if decision:
                desk.owner.respond_approval(asked.approval_id, decision)
    found = desk.owner.digest()
    assert (found.allowed, found.denied) == (3, 1)
    assert [(each.rule_id, each.count) for each in found.rules] == [("r-1", 3), ("r-2", 1)]
    assert [(each.count, *commands_for(each)) for each in found.suggestions] == [
        (4, "intentd rule add allow --command 'npm test' --project shop"),
        (2, "intentd rule add allow --command 'git status' --project shop"),
    ]
    desk.rule("allow", command="npm")
    [left] = desk.owner.digest().suggestions
    assert left.rules == (Rule(effect="allow", command="git status"),)


def test_a_long_list_is_cut_and_says_so(desk, monkeypatch):
    monkeypatch.setattr(reads, "MOST_COUNTED", 8)
    for number in range(9):
        complete(desk, f"Task {number}")
    done = desk.owner.digest().done
    assert (len(done.items), done.items[0].id, done.count, done.or_more) == (6, "t-9", 8, True)


def test_it_is_for_people(desk):
    with refused("not_permitted"):
        desk.ann.digest()


def decide(desk, asked, decision):
    desk.owner.respond_approval(asked.approval_id, decision)


def test_no_wider_rule_is_suggested_that_covers_what_was_rejected(desk):
    for _ in range(2):
        decide(desk, desk.edit("src/a.py"), "approved")
        decide(desk, desk.run("npm test", dangerouslyDisableSandbox=True), "approved")
        decide(desk, desk.edit("docs/a.md"), "approved")
    decide(desk, desk.edit("src/billing/rates.py"), "rejected")
    decide(desk, desk.run("npm test -- --update"), "rejected")
    [left] = desk.owner.digest().suggestions
    assert left.rules == (Rule(effect="allow", edit="docs/**"),)


@pytest.mark.parametrize(
    "line", ["vercel --prod", "sudo reboot", "curl -X POST https://example.com", "ssh web ./go.sh"]
)
def test_nothing_that_reaches_out_is_suggested(desk, line):
    for _ in range(2):
        decide(desk, desk.run(line), "approved")
        decide(desk, desk.prompt("mcp__github__merge_pull_request", {}), "approved")
    assert desk.owner.digest().suggestions == []
