"""What befalls a broker: clocks that jump, restarts, repeated requests and erased content."""

from tests.proof.simulation.ledger import ONCE, require
from tests.proof.simulation.moves import move


@move(5)
def time_passes(stage):
    seconds = stage.pick([25] * 4 + [310, 700, 2000, 4000] * 3 + [20_000, 90_000])
    way = stage.pick([stage.broker.advance] * 3 + [stage.broker.sleep])
    stage.trail.append(f"{way.__name__} {seconds} s")
    way(seconds)


@move(0.7)
def clock_is_set_back(stage):
    seconds = stage.pick([1, 900, 90_000])
    stage.trail.append(f"back {seconds} s")
    stage.broker.sleep(-seconds)


@move(0.3)
def clock_is_ahead_for_a_moment(stage):
    stage.trail.append("60 days ahead, and back")
    stage.broker.sleep(60 * 86400)
    stage.settle()
    stage.broker.sleep(-60 * 86400)


@move(0.5)
def restart(stage):
    seconds = stage.pick([0, 700, 5000])
    stage.trail.append(f"restart after {seconds} s")
    stage.broker.restart(down_seconds=seconds)
    stage.broker.advance(0)


@move(5)
def retry(stage):
    """As a client does that never got its answer, however long ago that was."""
    if not stage.repeatable:
        return
    first = stage.pick(stage.repeatable[stage.pick([0, -3]) :])
    if first.status >= 400:
        stage.repeatable.remove(first)
        stage.post(first.actor, first.path, first.body)
        return
    again = stage.http(first.actor, "POST", first.path, first.body)
    if first.path == "/intents":
        # Which windows are closed is told as of now.
        closed = {"closed_windows": again.json.get("closed_windows")}
        expected = (200, first.reply | closed | {"duplicate": True})
        require((again.status, again.json) == expected, ONCE, (first, again.json))


@move(1)
def reuse_an_id(stage):
    """The same key for other content gets nothing done."""
    if taken := [each for each in stage.repeatable[-20:] if each.status in (200, 201)]:
        first = stage.pick(taken)
        if first.path == "/intents":
            again = stage.http(first.actor, "POST", first.path, first.body | {"priority": "high"})
            require(again.status == 409, ONCE, (first, again.json))
        elif first.path.endswith("/calls"):
            other = first.body | {"arguments": first.body["arguments"] | {"more": 1}}
            stage.http(first.actor, "POST", first.path, other)


@move(1)
def redact(stage):
    has_content = ("request_task", "schedule_hook", "delegation_requested", "provider_discovered")
    recent = stage.ledger.events[-40:]
    event = stage.pick([each for each in recent if each.kind in has_content] or recent)
    stage.http("owner", "POST", f"/events/{event.event_id}/redact")


@move(0.3)
def prune(stage):
    step = {"through": 0, "last": 1}
    while step.get("through") != step.get("last"):
        body = {"before": stage.broker.clock.now().isoformat(), "after": step["through"]}
        step = stage.http("owner", "POST", "/prunings", body).json
