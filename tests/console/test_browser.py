"""A day at the console, in Chromium."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from intentd.client import Audience
from tests.console import scene
from tests.isolation import TOOLS
from tests.support import hosted
from tests.support.gateway import Bench
from tests.support.scripted_runner import ScriptedRunner

pytestmark = pytest.mark.programs

MARKUP = " <x-live onclick=x>\"'</textarea></title><script>x</script><img src=x>"


def expect_arrival(page, heading):
    # A page on the way may have the same heading, but its script hides it before it has loaded.
    page.wait_for_load_state()
    expect(page.get_by_role("heading", level=1)).to_have_text(heading)
    page.wait_for_load_state()  # until then its forms work as they do without scripts


def go(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
    expect_arrival(page, name)


def address(page, broker, path):
    return broker.url + page.locator("html").get_attribute("data-home") + path


def decision(page, words):
    return page.locator(".decision", has_text=words)


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


@pytest.mark.parametrize("scripts", [True, False])
def test_create_a_task_answer_its_question_and_cancel_it(broker, open_console, scripts):
    alice, page = broker.join("alice", "coder"), open_console(java_script_enabled=scripts)
    go(page, "Board")
    page.get_by_text("New task").click()
    page.get_by_label("Title").fill("Fix the cart")
    page.get_by_label("Offer to").fill("role:coder")
    click(page, "Create task")
    expect_arrival(page, "t-1 Fix the cart")
    alice.accept_task("t-1")
    alice.ask_clarification("t-1", "Which cart?")
    go(page, "Decisions")
    expect(page).to_have_title("(1) Decisions · intentd")
    page.get_by_label("Your answer").fill("The new one.\n新的")
    click(page, "Answer")
    expect(page).to_have_title("Decisions · intentd")
    assert alice.inbox().items[-1].body["text"] == "The new one.\n新的"
    page.goto(address(page, broker, "/tasks/t-1"))
    page.get_by_text("Cancel…").click()
    click(page, "Cancel t-1")
    expect(page.locator(".heading .badge")).to_have_text("cancelled")


def test_approve_a_tool_call_grant_it_and_review_a_drift(broker, open_console, tmp_path):
    bench, page = Bench(broker, tmp_path), open_console()
    server = bench.server()
    for to, button in (("ann", "Approve"), ("ben", "Allow for project")):
        asked = bench.alice.call_tool("tools", "send", {"to": f"{to}@example.com"})
        card = decision(page, f"{to}@example.com")
        card.get_by_text("Always allow…").click()
        click(card, button)
        assert bench.alice.request(asked.delegation_id, wait=60).outcome == "succeeded"
    assert bench.alice.call_tool("tools", "send", {}).executed
    server.change("echo", description="Echoes, louder.")
    broker.owner.discover_provider("tools")
    drift = decision(page, "tools is quarantined")
    expect(drift.locator(".diff .good").last).to_contain_text("Echoes, louder.")
    click(drift, "Approve")
    expect(drift).to_contain_text("Approved")
    assert broker.owner.provider("tools").state == "READY"


def test_start_a_worker_watch_it_and_stop_it(broker, open_console):
    broker.join("alice", project="shop")
    runner, page = ScriptedRunner(broker), open_console()
    go(page, "Workers")
    page.get_by_label("Task", exact=True).fill("Fix the cart")
    page.get_by_label("With").select_option("new:codex")
    click(page, "Start")
    expect(page.locator("#worker")).to_contain_text("It waits for a runner.")
    go(page, "Workers")
    [worker], card = runner.obey(), page.locator("#worker-codex-w1")
    assert worker.order.assignment.project == "shop"
    for line in ("says: Reading the cart.", "does: make test"):
        worker.report("activity", lines=(line,))
        expect(card.locator(".activity li")).to_have_text([line])
    card.locator("summary", has_text="Stop").click()
    click(card, "Stop codex-w1")
    expect(card.locator(".badge")).to_have_text("stopped")
    assert [each.wanted for each in runner.check_in().orders] == [False]


@pytest.mark.parametrize("scripts", [True, False])
def test_hand_a_task_to_a_worker(broker, open_console, scripts):
    broker.join("alice", project="shop").accept_task(
        broker.owner.request_task("Fix the cart", to="alice").task_id
    )
    page = open_console(java_script_enabled=scripts)
    page.goto(address(page, broker, "/tasks/t-1"))
    page.get_by_text("Hand to a worker…").click()
    page.get_by_label("With").select_option("new:claude-code")
    click(page, "Start a worker for t-1")
    expect(page.locator("#worker")).to_contain_text("claude-w1")
    [worker] = ScriptedRunner(broker).obey()
    assert (worker.task_id, worker.order.assignment.project) == ("t-1", "shop")


def test_allow_an_agents_worker_and_let_it_go_on_past_its_cap(broker, open_console):
    alice, runner = broker.join("alice", project="shop"), ScriptedRunner(broker)
    page = open_console()
    alice.request_task("Review it", to="new:codex", tokens=5000, constraints=["Read", "Be brief"])
    card = decision(page, "Start codex for: Review it")
    expect(card).to_contain_text("Read; Be brief")
    card.get_by_text("Always allow…").click()
    expect(card).to_contain_text("Allow starting workers")
    click(card, "Always allow")
    expect(card).to_contain_text("Approved")
    runner.obey()[0].agent.report_usage(input_tokens=5000)
    click(card := decision(page, "Go on with: Review it"), "Approve")
    expect(card).to_contain_text("Approved")
    alice.request_task("Another", to="new:codex")
    assert {each.task_id for each in runner.obey()} == {"t-1", "t-2"}


def test_move_and_cancel_a_hook_in_the_browsers_zone(broker, open_console):
    broker.join("alice").schedule_hook("follow_up", {"prompt": "Look"}, {"after_seconds": 3600})
    page = open_console()
    go(page, "Schedule")
    expect(page.locator("#h-1")).to_contain_text("today 19:00")
    page.get_by_role("link", name="Move h-1").click()
    page.get_by_label("New time").fill("2027-01-01T08:30")
    click(page, "Preview")
    expect(page.locator("#move")).to_contain_text("in the past")
    page.get_by_label("New time").fill("2027-01-05T08:30")
    click(page, "Preview")
    click(page, "Move h-1")
    expect(page.locator("#h-1")).to_contain_text("tomorrow 08:30")
    assert broker.owner.hook("h-1").next_run_at == datetime(2027, 1, 4, 23, 30, tzinfo=UTC)
    page.get_by_text("Cancel…").click()
    click(page, "Cancel h-1")
    expect(page.get_by_text("Nothing is scheduled.")).to_be_visible()


def test_move_a_recurring_hook_and_clear_notices(broker, open_console):
    alice = broker.join("alice")
    alice.schedule_hook("follow_up", {"prompt": "Look"}, {"cron": "0 6 * * 1", "max_runs": 3})
    for number in range(25):
        alice.send_message(f"Note {number}.", to="owner")
    page = open_console()
    click(page.locator(".notice", has_text="Note 24."), "Done up to here")
    expect(page.locator(".notice .prose")).to_have_text([f"Note {n}." for n in range(5)])
    go(page, "Schedule")
    page.get_by_role("link", name="Move h-1").click()
    page.get_by_label("Time of day").fill("08:00")
    page.get_by_label("Thu").check()
    click(page, "Preview")
    expect(page.locator("#preview")).to_contain_text("every Mon, Thu at 08:00")
    click(page, "Move h-1")
    expect(page).to_have_url(f"{broker.url}/console/schedule")
    expect(page.locator("#said")).to_have_text("h-1 is moved.")
    broker.advance(30 * 86400)
    assert alice.hook("h-1").reason == "late, for 3 due times"


def test_search_in_chinese_and_follow_the_lineage(broker, open_console):
    alice, page = broker.join("alice"), open_console()
    broker.owner.request_task("修复购物车的折扣", to="alice")
    alice.accept_task("t-1")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.insert_text("购物车")
    page.keyboard.press("Enter")
    expect(page.locator(".hit mark")).to_contain_text("购物")
    page.locator(".hit").get_by_role("link", name="#").click()
    expect(page.locator(".lineage li")).to_contain_text(["owner offers t-1", "alice accepts t-1"])
    expect(page.locator(".lineage path")).to_have_count(1)


def test_decide_by_keyboard(broker, open_console):
    alice = broker.join("alice")
    for title in ("First", "Second", "Third"):
        alice.request_approval(title)
    page = open_console()
    page.keyboard.type("a?")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("jjna rather bad idea")
    page.keyboard.press("Escape")
    page.keyboard.type("r")
    expect(decision(page, "Second")).to_contain_text("Rejected")
    page.keyboard.type("aja")
    expect(decision(page, "Third")).to_contain_text("Approved")
    page.keyboard.type("kga")
    expect_arrival(page, "Agents")
    assert [(each.status, each.text) for each in broker.owner.approvals().items] == [
        ("pending", None),
        ("rejected", "a rather bad idea"),
        ("approved", None),
    ]


def test_no_other_decision_moves_under_the_finger_or_the_key(broker, open_console):
    alice = broker.join("alice")
    for title in ("First", "Second", "Third"):
        alice.request_approval(title)
    page = open_console()
    places = [decision(page, title).bounding_box() for title in ("Second", "Third")]
    page.keyboard.press("j")
    broker.owner.respond_approval("a-1", "rejected")
    alice.request_approval("Fourth")
    expect(decision(page, "First")).to_contain_text("Rejected by you")
    expect(decision(page, "Fourth")).to_be_visible()
    page.keyboard.press("a")
    decision(page, "Second").get_by_role("button", name="Approve").dblclick(delay=100)
    expect(page).to_have_title("(2) Decisions · intentd")
    assert [decision(page, title).bounding_box() for title in ("Second", "Third")] == places
    click(page, "Clear settled")
    expect(page.locator(".decision h2")).to_have_text(["Third", "Fourth"])


def test_an_update_keeps_text_focus_scrolling_and_open_details(broker, open_console):
    broker.join("alice")
    for number in range(15):
        broker.owner.request_task(f"Task {number}", to="alice")
    page = open_console()
    go(page, "Board")
    page.get_by_text("New task").click()
    page.get_by_label("Priority").select_option("high")
    page.get_by_label("Details").fill("Half a thought")
    page.keyboard.press("ArrowLeft")
    page.evaluate("scrollTo(0, 60)")
    broker.join("bob", project="blog")
    broker.owner.request_task("Newest", to="bob")
    expect(page.get_by_text("Newest")).to_be_visible()
    assert page.evaluate("scrollY") == 60
    page.keyboard.type("!")
    expect(page.get_by_label("Details")).to_have_value("Half a though!t")
    expect(page.get_by_label("Priority")).to_have_value("high")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(broker, open_console):
    alice, first = broker.join("alice"), open_console()
    tabs = [first.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(f"{broker.url}/console/agents")
    alice.request_approval("Deploy")
    for tab in tabs:
        expect(tab).to_have_title("(1) Agents · intentd")


def test_a_new_decision_raises_a_notification_without_its_text(broker, open_console):
    alice, page = broker.join("alice"), open_console()
    # A headless browser has no desktop, and always has the focus.
    page.add_init_script(
        """
        document.hasFocus = () => false;
        window.notified = [];
        window.Notification = class {
          static permission = "granted";
          constructor(title, { body }) { notified.push(body); }
        };"""
    )

    def ask_before_the_page_listens(route):
        if not broker.owner.approvals().items:
            alice.request_approval("Deploy")
        route.continue_()

    page.route("**/console.js", ask_before_the_page_listens)
    page.goto(address(page, broker, ""))
    expect(page).to_have_title("(1) Decisions · intentd")
    assert page.evaluate("notified") == ["1 thing waits for you."]
    # What waited when a page was drawn is not new to it.
    agents = address(page, broker, "/agents")
    with page.expect_request(lambda sent: (sent.resource_type, sent.url) == ("fetch", agents)):
        page.goto(agents)
    alice.request_approval("Roll back")
    expect(page).to_have_title("(2) Agents · intentd")
    assert page.evaluate("notified") == ["2 things wait for you."]


def test_a_restart_is_announced_and_loses_nothing(broker, open_console, monkeypatch):
    alice = broker.join("alice")
    alice.request_approval("Deploy")
    page = open_console()
    page.get_by_label("Note on a-1").fill("After lunch")
    serving, port = hosted.serving, int(broker.url.rpartition(":")[2])
    monkeypatch.setattr(hosted, "serving", lambda home, _, clock: serving(home, port, clock))
    broker.stop()
    expect(page.get_by_text("The connection to the broker is lost")).to_be_visible()
    click(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    broker.start()
    alice.request_approval("Roll back")
    expect(decision(page, "Roll back")).to_be_visible()
    expect(page.locator("#connection")).to_be_empty()
    click(decision(page, "Deploy"), "Approve")
    assert alice.approval("a-1", wait=60).text == "After lunch"


def test_markup_in_every_field_stays_text(broker, open_console, tmp_path):
    scene.fill(broker, tmp_path, mark=MARKUP)
    page = open_console()
    for path in scene.PAGES:
        assert page.goto(address(page, broker, path)).ok
        assert page.locator("x-live, [onclick], main img, body script").count() == 0, path
        if path not in ("/providers", "/providers/scout"):  # which show only names
            assert "<x-live" in page.locator("main").text_content(), path


@pytest.mark.timeout(400)  # axe reads every page, which takes minutes on busy cores
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_page_fits_and_axe_finds_nothing(broker, open_console, tmp_path, width, scheme):
    scene.fill(broker, tmp_path)
    axe = (TOOLS / "npm/node_modules/axe-core/axe.min.js").read_text()
    page = open_console(viewport={"width": width, "height": 800}, color_scheme=scheme)
    faults = []
    for path in (*scene.PAGES, "/nowhere"):
        page.goto(address(page, broker, path))
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        page.evaluate(axe)
        for found in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]:
            faults.append((path, found["id"], found["impact"], found["nodes"][0]["html"][:120]))
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "too wide"))
        for link in page.get_by_role("navigation", name="Pages").get_by_role("link").all():
            if (box := link.bounding_box())["x"] + box["width"] > width:
                faults.append((path, "out of sight", link.text_content()))
    assert faults == []


def test_a_diff_of_5000_lines_is_whole_and_fits_a_phone(broker, open_console):
    runner = ScriptedRunner(broker)
    broker.owner.request_task("Generate it", to=Audience(workers=("codex",), project="app"))
    runner.obey()[0].submit(files=["a.py"])
    runner.obey()
    lines = "".join(f"+line_{number} = '{'x' * (number % 150)}'\n" for number in range(1, 5001))
    runner.step("t-1").inspect(
        diff=f"diff --git a/a.py b/a.py\n@@ -0,0 +1,5000 @@\n{lines}"
    ).check()
    page = open_console(viewport={"width": 360, "height": 800})
    card = decision(page, "Generate it")
    expect(card).to_contain_text("Not checked")
    expect(card).to_contain_text("This is only the start of it.")
    card.get_by_role("link", name="Read the whole diff").click()
    last = page.locator(".diff .good").nth(4999)
    last.scroll_into_view_if_needed()
    expect(last).to_be_in_viewport()
    expect(last).to_have_attribute("data-n", "5000")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
