import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.subjects.hooks.scheduling import rejected, remind, steps

LONG = 200_000


def cron(line, **more):
    return {"cron": line, "max_runs": 3} | more


# A schedule, and a word that its rejection must hold.
BAD = [
    ({}, "no trigger"),
    ({"at": "2027-02-01T08:00", "after_seconds": 5}, "at and after_seconds"),
    ({"in": "2h"}, "`in`"),
    ({"x" * LONG: 1}, "unknown"),
    *(({"after_seconds": each}, "after_seconds") for each in (0, -1, "2h", True, [1])),
    *(({"after_seconds": each}, "horizon") for each in (367 * 86400, 1e308)),
    ({"after_seconds": 10**400}, "after_seconds"),
    ({"after_seconds": 5, "max_runs": 2}, "max_runs"),
    ({"after_seconds": 5, "until": "2027-02-01"}, "until"),
    ({"after_seconds": 5, "missed": "twice"}, "missed"),
    *(({"at": each}, "past") for each in ("2027-01-04T09:00", "1970-01-01T00:00Z")),
    *(
        ({"at": each}, "at`")
        for each in ("", " ", "tomorrow", "2027-02-01", "9" * LONG, 1799053200)
    ),
    *(({"at": each}, "at`") for each in ("2027-02-30T08:00", "2027-02-01T25:00", "\0" * 12)),
    ({"at": "9999-12-30T00:00Z"}, "horizon"),
    ({"at": "9999-12-31T23:59-23:00"}, "calendar"),
    ({"at": "0001-01-01T00:00", "timezone": "Asia/Tokyo"}, "calendar"),
    (cron("@daily", timezone="Shanghi"), "Asia/Shanghai"),
    *((cron("@daily", timezone=z), "zone") for z in ("", "+08:00", "../UTC", "Asia", "z" * LONG)),
    ({"cron": "@daily"}, "no end"),
    ({"cron": "@daily", "until": "2026-01-01"}, "past"),
    ({"cron": "@yearly", "until": "2027-06-01"}, "no run"),
    ({"cron": "* * * * *", "until": "9999-01-01"}, "horizon"),
    ({"cron": "* * * * *", "for_seconds": 1e300}, "calendar"),
    (cron("* * * * *", max_runs=10**18), "horizon"),
    (cron("* * * * *", max_runs=0), "max_runs"),
    (cron("0 0 29 2 *"), "horizon"),
    *(
        (cron(line), "cron")
        for line in (
            *("", " ", "* * * *", "* * * * * *", "@reboot", "61 * * * *", "*/0 * * * *"),
            *("0 0 31 2 *", "5-1 * * * *", "0 0 * * 5L/2", "0 0 * * 1#9", "0 0 L/2 * x"),
            *("² * * * *", ", * * * *", "- * * * *", "1," * (LONG // 2) + "1 * * * *"),
        )
    ),
    ({"when": {"idle": "ann", "seconds": 5}}, "no end"),
    ({"when": {"idle": "ann", "seconds": 5}, "until": "2030-01-01"}, "horizon"),
    *(
        ({"when": condition, "for_seconds": 60}, "when")
        for condition in (
            *({}, "soon", {"idle": "ann"}, {"seconds": 5}, {"idle": "@", "seconds": 5}),
            *({"idle": "nobody", "seconds": 5}, {"task_id": "t-9"}, {"approval_id": "a-9"}),
            *({"thread_ended": "th-9"}, {"task_id": "t-1", "approval_id": "a-1"}),
            {"task_id": "t-1", "status": "done"},
        )
    ),
]


def test_a_bad_schedule_is_rejected_on_record_naming_its_cause(broker, ann, held):
    unnamed = []
    for schedule, cause in BAD:
        with rejected("invalid_schedule") as caught:
            remind(ann, schedule)
        assert steps(broker, caught.value.extra["hook_id"]) == ["rejected"]
        if cause not in caught.value.detail:
            unnamed.append((str(schedule)[:80], caught.value.detail))
    assert unnamed == []


@pytest.mark.parametrize(
    "start", ["0001-01-01T00:00:00Z", "1850-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
)
def test_no_preview_is_an_internal_error(broker, ann, start):
    odd = [None, "soon", [], {"cron": "* * * * *", "timezone": "Asia/Tokyo"}, {"after_seconds": 1}]
    for schedule in [*odd, *(each for each, _ in BAD)]:
        asked = {"schedule": schedule, "from": start, "count": 1000}
        reply = broker.http("POST", "/hooks/preview", asked, token=ann.token)
        assert reply.status == 200 or reply.json["code"] == "invalid_schedule", str(schedule)[:80]


def test_half_a_million_runs_are_rejected_for_their_first_day(ann):
    with rejected("over_budget") as caught:
        remind(ann, {"cron": "* * * * *", "until": "2028-01-01"}, target="ann")
    assert "2027-01-04" in caught.value.detail


PIECES = [*"*/-,#?LW0157", "31", "MON", "jan"]
FIELD = st.just("*") | st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@settings(
    max_examples=200,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(field=FIELD, place=st.integers(0, 4))
def test_any_cron_field_is_admitted_or_named(broker, field, place):
    line = " ".join(field if number == place else "*" for number in range(5))
    params = {"target": "owner", "subject": "x"}
    body = {"kind": "remind", "params": params, "schedule": cron(line)}
    intent = {"kind": "schedule_hook", "body": body}
    reply = broker.http("POST", "/intents", intent, token=broker.owner.token)
    assert reply.status == 201 or reply.json["code"] == "invalid_schedule", reply.json
