"""What a person comes back to after a day away, in Chromium: on a desk and on a phone."""

import pytest
from playwright.sync_api import expect

from intentd.client import every
from intentd.protocol.intents import AskQuestion
from tests.console.test_browser import address, click, decision, go
from tests.console.test_queue import QUESTIONS, prompt
from tests.subjects.waking.turns import open_window
from tests.support.gateway import Bench
from tests.support.scripted_runner import ScriptedRunner

pytestmark = pytest.mark.programs

WIDE = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def unfold(within, words):
    within.locator("summary", has_text=words).click()


def middle(locator):
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("screen", [WIDE, PHONE], ids=["wide", "phone"])
def test_coming_back_after_a_day(broker, open_console, tmp_path, screen):
    owner, server = broker.owner, Bench(broker, tmp_path).server()
    windows = [open_window(broker, f"claude-{number}", "shop") for number in range(1, 5)]
    *busy, gone = windows
    gone.accept_task(owner.request_task("Fix the cart", to="claude-4").task_id)
    gone.report_usage(input_tokens=1_234_567, output_tokens=8_900, cost_usd=4.56)
    gone.signal("session_ended")
    for number in range(194):
        prompt(busy[number % 2], f"make step-{number}")
    for command in ("git push", "make test", "make lint", "make test", "make docs", "make test"):
        prompt(busy[2], command)
    page = open_console(**screen)

    # One agent's decisions, all of them past the first pages.
    expect(page.locator("#tally")).to_contain_text("200 waiting")
    page.get_by_label("Agent", exact=True).select_option("claude-3")
    click(page, "Filter")
    page.wait_for_load_state()
    expect(page.locator(".decision")).to_have_count(4)
    click(decision(page, "git push"), "Reject")
    click(decision(page, "make test"), "Approve all 3")
    unfold(page, "Decide all 2 above")
    click(page, "Approve these 2")
    expect(decision(page, "make docs")).to_contain_text("Approved by you")
    statuses = [each.status for each in every(owner.approvals)]
    assert statuses == ["pending"] * 194 + ["rejected"] + ["approved"] * 5

    # Today's cost, and the task of an agent that has vanished.
    go(page, "Agents")
    expect(page.locator("#sum")).to_contain_text("$4.56 and 1,243,467 tokens today")
    expect(page.locator("#sum")).to_be_in_viewport()
    unfold(page.locator("#agent-claude-4"), "Hand to a worker")
    click(page, "Start a worker for t-1")
    expect(page.locator("#said")).to_have_text("t-1 is reassigned.")
    assert [each.task_id for each in ScriptedRunner(broker).obey()] == ["t-1"]

    # A server whose drift was rejected.
    server.change("echo", description="Echoes, louder.")
    owner.respond_approval(owner.discover_provider("tools").approval_id, "rejected")
    go(page, "Providers")
    page.get_by_role("link", name="See to it").click()
    click(page, "Read and pin…")
    expect(page.locator(".diff .good").last).to_contain_text("Echoes, louder.")
    page.get_by_label("Effect of send").select_option("")
    click(page, "Pin tools")
    expect(page).to_have_url(f"{broker.url}/console/providers/tools")
    expect(page.locator(".heading .badge")).to_have_text("ready")
    pinned = {each.name for each in owner.provider("tools").tools if each.pinned}
    assert "echo" in pinned and "send" not in pinned
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]


def test_a_double_tap_does_one_thing(broker, open_console, tmp_path):
    bench = Bench(broker, tmp_path)
    bench.server()
    bench.approved(bench.alice.call_tool("tools", "send", {}), grant="project")
    for text in ("One", "Two"):
        bench.alice.send_message(text, to="owner")
    page = open_console(**PHONE | {"viewport": {"width": 360, "height": 1200}})
    place = middle(page.get_by_role("button", name="Done", exact=True).first)
    # The second tap comes as soon as the next notice has moved up.
    page.evaluate(
        """([x, y]) => new MutationObserver(() => {
          if (document.querySelectorAll(".notice").length === 1)
            document.body.dataset.under ??= document.elementFromPoint(x, y).nodeName;
        }).observe(document.querySelector("main"), { childList: true, subtree: true })""",
        place,
    )
    page.touchscreen.tap(*place)
    expect(page.locator("body")).to_have_attribute("data-under", "FORM")
    page.goto(address(page, broker, "/providers/tools"))
    confirmed = {"Disable": "Disable tools", "Remove": "Remove tools", "Revoke": "Revoke them"}
    for words, label in confirmed.items():
        opener = page.locator("summary", has_text=words).first
        place = middle(opener)
        page.touchscreen.tap(*place)
        expect(page.get_by_role("button", name=label)).to_be_visible()
        assert middle(opener) == place
        page.touchscreen.tap(*place)
        expect(page.get_by_role("button", name=label)).to_be_hidden()
    assert broker.owner.provider("tools").grants
    opener.tap()
    place = middle(page.get_by_role("button", name="Revoke them"))
    page.touchscreen.tap(*place)
    expect(opener).to_have_count(0)
    page.touchscreen.tap(*place)
    provider = broker.owner.provider("tools")
    assert (provider.state, provider.grants) == ("READY", ())


def test_a_prompt_joins_a_card_only_where_nothing_can_shift(broker, open_console):
    ann, bob = open_window(broker, "ann"), open_window(broker, "bob")
    prompt(ann)
    page = open_console()
    prompt(bob)
    expect(page.locator(".decision")).to_contain_text(["2 identical prompts"])
    ann.request_approval("Deploy")
    below = decision(page, "Deploy").bounding_box()
    prompt(ann)
    broker.owner.respond_approval("a-1", "rejected")
    expect(page.locator(".decision")).to_contain_text(["a-1: Rejected by you", "Deploy", "a-4"])
    assert decision(page, "Deploy").bounding_box() == below
    click(page.locator(".decision").first, "Approve")
    assert bob.approval("a-2", wait=60).status == "approved"
    assert ann.approval("a-4").status == "pending"

    # With nobody near, the page arranges itself anew.
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    prompt(bob)
    expect(page.locator(".decision")).to_contain_text(["Deploy", "2 identical prompts"])
    expect(page.locator(".decision")).to_have_count(2)


def test_answers_that_are_half_chosen_outlast_an_update(broker, open_console):
    ann = broker.join("ann")
    ann.send(AskQuestion(questions=QUESTIONS))
    page = open_console(**PHONE)
    for choice in ("PostgreSQL", "Lint", "Tests"):
        page.get_by_label(choice, exact=True).check()
    page.get_by_label("Your answer").fill("shop")
    ann.send(AskQuestion(questions=QUESTIONS[:1]))
    click(page, "SQLite")
    click(decision(page, "3 questions"), "Answer")
    assert ann.approval("a-1", wait=60).answers == (("PostgreSQL",), ("Lint", "Tests"), ("shop",))
    assert ann.approval("a-2", wait=60).answers == (("SQLite",),)


@pytest.mark.parametrize("screen", [WIDE, PHONE], ids=["wide", "phone"])
def test_asking_less(broker, open_console, screen):
    owner, ann = broker.owner, open_window(broker, "ann", "shop")
    for command in ("git status", "git status -s", "git diff", "git diff --stat"):
        prompt(ann, command)
    page = open_console(**screen)
    card = page.locator(".decision").first
    place = middle(opener := card.locator("summary"))
    opener.click()
    assert middle(opener) == place
    expect(card.get_by_text("commands that begin")).to_contain_text("git status")
    click(card, "Always allow")
    expect(decision(page, "git status -s")).to_contain_text("Approved by the rule r-1")

    with page.expect_response("**/digest/seen"):
        go(page, "Digest")
    click(page, "Add this rule")
    expect(page.locator("#ruled")).to_contain_text("allowed 3")
    # The look is over, and the page that is open still has all that it had.
    broker.advance(3600)
    ann.request_approval("Deploy")
    expect(page.locator("#needs-you")).to_contain_text("Deploy")
    expect(page.locator("#ruled")).to_contain_text("allowed 3")
    assert owner.digest().allowed == 2

    go(page, "Rules")
    unfold(page, "New rule")
    page.get_by_label("Effect").select_option("deny")
    expect(page.get_by_label("Even outside the sandbox")).to_be_hidden()
    page.get_by_label("Leading words").fill("git push")
    page.get_by_label("What the agent is told").fill("Leave that to me")
    click(page, "Add rule")
    expect(page.locator("#r-3")).to_contain_text("Leave that to me")
    page.get_by_label("Command line").fill("git status && git push")
    click(page, "Test")
    expect(page.locator("#outcome")).to_contain_text("Denied.")
    expect(page.locator("#outcome")).to_be_in_viewport()
    unfold(page.locator("#r-1"), "Remove")
    click(page, "Remove r-1")
    expect(page.locator("#r-1")).to_have_count(0)
    assert [each.rule_id for each in owner.rules().items] == ["r-2", "r-3"]
