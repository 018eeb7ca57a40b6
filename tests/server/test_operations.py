"""Metrics, logs, readiness and a graceful stop."""

import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

from prometheus_client.parser import text_string_to_metric_families

from intentd.client import Client
from intentd.server import logs
from intentd.store import log
from intentd.store.errors import StoreError
from tests.support.hosted import request
from tests.support.observing import eventually, is_waiting_on, last_event_id
from tests.support.refusals import problem_code


def scrape(broker):
    asked = Request(
        f"{broker.url}/metrics", headers={"Authorization": f"Bearer {broker.owner.token}"}
    )
    with urlopen(asked) as response:
        families = text_string_to_metric_families(response.read().decode())
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


def test_metrics_count_by_declared_route(broker):
    bob = broker.join("bob")
    bob.request_task("Fix it", to="owner")
    bob.request_approval("May I?")
    bob.inbox(wait=0.01)
    for number in range(3):
        broker.http("GET", f"/tasks/t-9{number}", token=bob.token)
        broker.http("GET", f"/made-up-{number}")

    found = scrape(broker)

    assert found["intentd_requests_total", "POST /intents", "201"] == 2
    assert found["intentd_requests_total", "GET /tasks/{task_id}", "404"] == 3
    assert found["intentd_requests_total", "other", "401"] == 3
    assert found["intentd_request_seconds_count", "POST /intents"] == 2
    assert ("intentd_request_seconds_count", "GET /inbox/{participant}") not in found
    assert found["intentd_events_total",] == last_event_id(broker)
    assert (found["intentd_tasks", "open"], found["intentd_approvals_pending",]) == (1, 1)
    assert not any("bob" in label or "made-up" in label for key in found for label in key)


def test_a_broker_that_is_not_scraped_and_a_local_command_load_nothing_for_it():
    def loaded(modules):
        script = f"import sys, {modules}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())

    assert "prometheus_client" not in loaded("intentd.server.daemon")
    assert not {"ssl", "email", "http.client"} & loaded("intentd.cli.main, intentd.cli.messages")


def test_it_is_not_ready_while_the_store_is_away(broker, monkeypatch):
    def away(db):
        raise StoreError("db.internal does not answer")

    assert broker.http("GET", "/ready").status == 200
    with monkeypatch.context() as patched:
        patched.setattr(log, "head", away)
        refusal = broker.http("GET", "/ready")
        assert scrape(broker)["intentd_store_up",] == 0
    assert problem_code(refusal) == "store_unavailable"
    assert "db.internal" not in refusal.json["detail"]
    assert scrape(broker)["intentd_store_up",] == 1


def test_a_stopping_broker_says_so_first_and_then_ends_its_long_polls(start_broker):
    broker = start_broker("[server]\ndrain_seconds = 3")
    bob = broker.join("bob")
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(broker.http, "GET", "/inbox/bob?wait=600", token=bob.token)
        eventually(lambda: is_waiting_on(broker, "inbox:bob"))
        broker.owner.shut_down()
        assert broker.http("GET", "/ready").status == 503
        with Client(bob.token, url=broker.url, retry_seconds=0) as late:
            assert late.send_message("Still stored", to="owner").event_id
        assert poll.result(60).json["items"] == []


def test_json_logs_have_a_line_for_each_request_and_no_secret_or_content(spawned):
    process = spawned.command("serve", "--port", "0", "--log-format", "json")
    assert "http://" in process.stdout.readline()
    owner, url = spawned.client(), spawned.home.address().url
    code = owner.invite("dana").code
    token = request(url, "POST", "/login", {"code": code}).json["token"]
    owner.send_message("Hush", to="dana")
    request(url, "GET", "/search?q=Hush", token=token)
    request(url, "GET", f"/tasks/{token}", token=token)
    process.terminate()
    written = process.communicate(timeout=60)[1]

    lines = [json.loads(line) for line in written.splitlines()]
    seen = {(each["route"], each["status"], each["participant"]) for each in lines}
    assert {("POST /intents", 201, "owner"), ("GET /search", 200, "dana")} <= seen
    assert not any(secret in written for secret in (code, token, owner.token, "Hush", "[secret]"))


def test_a_bugs_line_names_the_place_and_quotes_nothing():
    try:
        raise KeyError("Hush")
    except KeyError:
        record = logging.LogRecord("a", logging.ERROR, "", 0, "itd_" + "x" * 43, (), sys.exc_info())
    line = json.loads(logs._JsonLines().format(record))
    assert (line["message"], line["error"]) == ("[secret]", "KeyError")
    assert __file__ in line["stack"][0]
    assert "Hush" not in str(line)
