"""A confined participant can neither read, change nor detect what lies in other projects."""

import json
import re
from string import Template
from urllib.parse import urlencode

import pytest

from intentd.client import Audience, every
from intentd.console.forms.table import FORMS
from intentd.console.sitemap import PAGES
from intentd.protocol.intents import SubmitResult, new_intent_id
from intentd.protocol.rules import Rule
from tests.console.visitor import Visitor
from tests.scanning.samples import POISON
from tests.server.team.people import invited
from tests.server.team.route_table import CONSOLE, NOTHING, TABLE, ask
from tests.support.gateway import Bench
from tests.support.observing import last_event_id, unread_kinds
from tests.support.refusals import refused
from tests.support.scripted_runner import ScriptedRunner

SECRETS = re.compile("shop|alice|bob|carol|loner|hush|scout|toolbox|auditor|gemini-w1")


@pytest.fixture
def elsewhere(broker, tmp_path):
    """One of everything in the project `shop`, by the table's placeholders."""
    bench = Bench(broker, tmp_path)
    alice, bob, owner = bench.alice, bench.bob, broker.owner
    broker.join("carol", "auditor", "approver", project="shop")
    loner = broker.join("loner", "auditor")
    invited(broker, "finn", projects=["app", "shop"]).agent("bob", project="shop")
    asked = alice.request_task("hush", to="bob")
    bob.accept_task(asked.task_id)
    bob.reserve_paths(["src/**"], task_id=asked.task_id)
    loner.reserve_paths(["src/**"])
    loner.request_task("hush", to="owner")
    loner.request_approval("hush")
    bob.report_usage(input_tokens=5, output_tokens=5)
    owner.pause("bob")
    bench.server("toolbox")
    held = alice.call_tool("toolbox", "echo", {"text": POISON})
    later = {"after_seconds": 600}
    hook = bob.schedule_hook("follow_up", {"prompt": "hush"}, later, task_id=asked.task_id)
    owner.request_task("hush", to=Audience(workers=("gemini",), project="shop"))
    runner = ScriptedRunner(broker)
    [worker] = runner.obey()
    owner.set_project("shop", checks=["hush"])
    bob.send(SubmitResult(commit="c" * 40), task_id=asked.task_id)
    runner.step(asked.task_id).inspect(diff="diff --git a/a.py b/a.py\n@@ -0,0 +1 @@\n+hush\n")
    worker.report("activity", lines=("hush",))
    [rule] = owner.add_rule(
        Rule(effect="deny", command="git push"), text="hush", project="shop"
    ).rules
    return NOTHING | {
        "worker_id": worker.name,
        "key": f"{asked.task_id}-{owner.replay(task_id=asked.task_id).items[0].hash[:6]}",
        "task_id": asked.task_id,
        "thread_id": asked.thread_id,
        "approval_id": bob.request_approval("hush", task_id=asked.task_id).approval_id,
        "hook_id": hook.hook_id,
        "rule_id": rule.rule_id,
        "request_id": held.delegation_id,
        "evidence_id": held.evidence_id,
        "session_id": bench.host().open_session().session_id,
        "event_id": str(asked.event_id),
        "participant": "bob",
        "role": "auditor",
        "project": "shop",
        "provider_id": "toolbox",
        "word": "hush",
        "token": bob.token,
    }


@pytest.fixture
def confined(broker):
    """Their tokens. They come first, so that a selection could take them in."""
    dana = invited(broker, "dana", projects=["app"], roles=["approver", "coder"])
    erin = invited(broker, "erin", projects=["app", "site"], roles=["approver"])
    builder = invited(broker, "builder", kind="agent", projects=["app", "site"], roles=["coder"])
    return {
        "a person": dana.client.token,
        "a person's join token": dana.registrar.token,
        "a person's agent": dana.agent(client="codex").token,
        "a person of two projects": erin.client.token,
        "their agent, outside any repository": erin.agent(client="codex").token,
        "a person's runner": dana.client.issue_runner_token(),
        "an invited agent": builder.client.token,
    }


def shape(answer, names):
    """A refusal with the names that were asked about taken out; else whether it was empty."""
    status, text = answer
    if status < 400:
        return status, json.loads(text).get("items") == []
    problem = json.loads(text)
    words = f"{problem['code']} {problem['detail']} {problem['hint']}"
    # The longest go first, since a work's key begins with its task's id.
    for placeholder, name in sorted(names.items(), key=lambda pair: -len(pair[1])):
        words = re.sub(rf"(?<![\w-]){name}\b", f"${placeholder}", words)
    return status, words


def test_every_route_answers_as_if_other_projects_did_not_exist(broker, confined, elsewhere):
    before, wrong = last_event_id(broker), []
    # Reads go first: a rejected hook is on record, with the words that its author chose.
    for route in sorted(TABLE, key=lambda route: not route.startswith("GET")):
        if route in ("GET /openapi.json", "POST /login"):
            continue  # these take no token
        for request in TABLE[route].requests:
            for who, token in confined.items():
                real = ask(broker, route, request, elsewhere, token)
                missing = ask(broker, route, request, NOTHING, token)
                typed = f"{route} {request}"
                named = {name for key, name in elsewhere.items() if re.search(f"[${{]{key}", typed)}
                echoes = named if real[0] >= 400 else set()
                if set(SECRETS.findall(real[1])) - echoes or real[0] >= 500:
                    wrong.append(("shows", who, typed, real))
                if shape(real, elsewhere) != shape(missing, NOTHING):
                    wrong.append(("differs", who, typed, real, missing))
    assert wrong == []
    since = list(every(broker.owner.replay, after=before))
    assert since
    assert [e for e in since if e.project == "shop" or SECRETS.search(str(e.recipients))] == []
    assert broker.client(elsewhere["token"]).me().participant_id == "bob"


def test_the_same_reads_do_show_it_to_the_owner(broker, elsewhere):
    silent = [
        route
        for route, row in TABLE.items()
        if route.startswith("GET")
        and not SECRETS.search(
            ask(broker, route, row.requests[0], elsewhere, broker.owner.token)[1]
        )
    ]
    assert sorted(silent) == [
        "GET /health",
        "GET /me",
        "GET /me/phone",
        "GET /metrics",
        "GET /openapi.json",
        "GET /providers/{provider_id}/messages",
        "GET /ready",
        "GET /store-size",
        "GET /tasks/{task_id}/artifacts/{sha256}",
    ]


def test_inside_its_projects_it_works_as_anyone_does(broker):
    ann, sam = broker.join("ann", project="app"), broker.join("sam", "coder", project="Site")
    erin = invited(broker, "erin", projects=["APP", "site"], roles=["approver"])
    helper = erin.agent(client="codex", project="app")
    task = ann.request_task("Fix it", to="role:coder").task_id
    helper.accept_task(task)
    asked = helper.request_approval("May I?", task_id=task)
    erin.client.respond_approval(asked.approval_id, "approved")
    theirs = erin.client.request_task("Paint it", to="sam").task_id

    assert asked.recipients == ("erin", "owner")
    assert erin.client.me().confined_to == ("app", "Site")
    assert [each.task_id for each in erin.client.tasks().items] == [task, theirs]
    assert [each.task_id for each in helper.tasks().items] == [task]
    assert sam.task(theirs).project == "Site"


def test_nothing_of_another_project_reaches_it_by_name_selection_or_adoption(broker):
    bob, loner = broker.join("bob", "coder", project="shop"), broker.join("loner")
    dana = invited(broker, "dana", projects=["app", "site"], roles=["coder"])
    helper = dana.agent("helper", "coder", project="app")

    for outsider in (bob, loner):
        with refused("unknown_recipient"):
            outsider.send_message("Psst", to="dana.helper")
    everyone = Audience(broadcast=True, project="app")
    assert bob.send_message("Psst", to=everyone).recipients == ("loner", "owner")
    assert broker.owner.request_task("Anyone", to="role:coder").recipients == ("bob",)
    with refused("invalid_intent"):
        broker.owner.adopt("bob", into="dana.helper")
    assert unread_kinds(dana.client) == unread_kinds(helper) == []
    assert broker.owner.send_message("Hello", to="dana.helper").recipients == ("dana.helper",)


def test_a_hook_cannot_open_a_task_elsewhere_when_it_fires(broker):
    bob = broker.join("bob", project="shop")
    dana = invited(broker, "dana", projects=["app"]).client
    order = {"title": "Later", "to": {"broadcast": True, "project": "shop", "queue": True}}
    hook = dana.schedule_hook("request_task", order, {"after_seconds": 60}).hook_id
    broker.advance(61)
    assert dana.hook(hook).status == "failed"
    assert bob.tasks().items == []


def console_answers(visitor, route, fields, names):
    """A reply, and its words without the names that were typed."""
    method, path = route.split(" ")
    typed = {field: Template(value).substitute(names) for field, value in fields.items()}
    path = path.format_map(names | {"question": names["event_id"]})
    if method == "GET":
        reply = visitor.get(f"{path}?{urlencode(typed)}")
    else:
        reply = visitor.post(path, intent_id=new_intent_id(), **typed)
    words = reply.words
    for placeholder, name in names.items():
        if re.search(f"[${{]{placeholder}", f"{route} {fields}"):
            words = re.sub(rf"(?<![\w-]){name}\b", f"${placeholder}", words)
    return reply, sorted(words.split())  # a typed name is listed in its alphabetical place


def test_every_page_and_form_of_the_console_is_in_the_table():
    assert set(CONSOLE) == {f"GET {path}" for path in PAGES} | {f"POST {path}" for path in FORMS}


def test_the_console_answers_as_if_other_projects_did_not_exist(broker, confined, elsewhere):
    before, wrong = last_event_id(broker), []
    # A near miss must not be corrected to a name that is hidden.
    misspelt = {"project": "SHOP", "provider_id": "toolbax", "participant": "bub"}
    for who in ("a person", "a person of two projects"):
        visitor = Visitor(broker, broker.client(confined[who]))
        for route, requests in CONSOLE.items():
            for fields in requests:
                missing, nothing = console_answers(visitor, route, fields, NOTHING)
                for names in (elsewhere, elsewhere | misspelt):
                    real, words = console_answers(visitor, route, fields, names)
                    echoes = SECRETS.findall(
                        Template(f"{route.replace('{', '${')} {fields}").safe_substitute(names)
                    )
                    if set(SECRETS.findall(real.text)) - set(echoes) or real.status >= 500:
                        wrong.append(("shows", who, route, fields, words))
                    if (real.status, words) != (missing.status, nothing):
                        wrong.append(("differs", who, route, fields, words, nothing))
    assert wrong == []
    since = list(every(broker.owner.replay, after=before))
    assert {e.kind for e in since} == {"away_changed", "wakes_paused"}
    assert {e.body.get("participant_id") for e in since} == {None, "dana", "erin"}


def test_the_same_pages_and_forms_do_reach_it_for_the_owner(broker, elsewhere):
    visitor = Visitor(broker, broker.owner)
    replies = {
        route: console_answers(visitor, route, requests[0], elsewhere)[0]
        for route, requests in CONSOLE.items()
    }
    assert {
        route: reply.status
        for route, reply in replies.items()
        if reply.status != 303 and not (reply.status == 200 and SECRETS.search(reply.text))
    } == {
        "GET /tasks/{task_id}/artifacts/{sha256}": 404,
        "POST /approvals/{approval_id}/decide": 409,  # the digest is not its own
        "POST /approvals/{approval_id}/answer": 409,
        "POST /digest/seen": 422,  # it names no event
        "POST /adopt": 422,  # into itself
        "POST /reminders": 422,  # it has no time
        "POST /tasks/{task_id}/drop-dependency": 409,
        "POST /providers/{provider_id}/pin": 409,
        "POST /providers/{provider_id}/sign-in": 409,  # it is not reached by a URL
        "POST /providers/{provider_id}/signed-in": 409,
        "POST /hooks/{hook_id}/move": 422,  # the time has passed
        "POST /tasks/{task_id}/questions/{question}/answer": 409,  # none is open
    }
