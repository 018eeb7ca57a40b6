"""The Digest page."""

import html
import re
from urllib.parse import quote

import pytest

from intentd.protocol.rules import Rule
from tests.console import scene
from tests.console.test_queue import prompt
from tests.console.visitor import submit


@pytest.fixture
def ann(broker):
    ann = broker.join("ann", project="shop")
    ann.accept_task(broker.owner.request_task("Fix the cart", to="ann").task_id)
    ann.report_usage(input_tokens=1_234_567, cost_usd=4.56)
    broker.owner.respond_approval(ann.submit_result("t-1", "Done").approval_id, "approved")
    return ann


def test_only_its_form_marks_it_as_seen_and_an_open_page_keeps_its_start(broker, visitor, ann):
    page = visitor.get("/digest")
    assert "t-1 Fix the cart completed, by ann" in page.words
    assert "$4.56" in page.words and "1,234,567 tokens" in page.words
    assert "/digest/seen" not in visitor.get("/digest?period=today").text
    broker.advance(3600)
    assert broker.owner.digest().done.count == 1
    submit(visitor, "/digest", "/digest/seen")
    broker.advance(3600)
    assert broker.owner.digest().done.count == 0
    assert "Nothing was completed" in visitor.get("/digest").words
    kept = quote(re.search('data-kept="([^"]*)"', page.text)[1])
    for query in (f"kept={kept}", "period=today", "period=24+hours", "period=week"):
        assert "Fix the cart" in visitor.get(f"/digest?{query}").words
    for query in ("kept=1", "kept=x+y", "period=ever"):
        assert visitor.get(f"/digest?{query}").status == 422


def test_a_suggested_rule_is_added_there(broker, visitor, ann):
    for _ in range(3):
        prompt(ann, "git diff --stat")
    assert "Allow commands that begin git diff 3 prompts in shop" in visitor.get("/digest").words
    assert "That settles a-2" in submit(visitor, "/digest", "/rules/proposed")
    [made] = broker.owner.rules().items
    assert (made.rule, made.project) == (Rule(effect="allow", command="git diff"), "shop")
    words = visitor.get("/digest").words
    assert "allowed 3, denied 0" in words and "would have saved" not in words


def test_every_link_of_a_busy_day_leads_to_a_page(broker, visitor, tmp_path):
    scene.fill(broker, tmp_path)
    links = set(re.findall(f'href="{visitor.home}([^"#]*)', visitor.get("/digest").text))
    assert {each.split("/")[1] for each in links if each} >= {"approvals", "tasks"}
    assert {visitor.get(html.unescape(each)).status for each in links} == {200}
