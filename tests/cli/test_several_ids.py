import pytest


@pytest.fixture
def asked(bob):
    return [bob.request_approval(f"Step {n}").approval_id for n in range(4)]


def decisions(broker):
    return [
        (each.approval_id, each.text) for each in broker.owner.approvals(status="approved").items
    ]


@pytest.mark.parametrize(
    ("typed", "ids", "note"),
    [
        (["a-3", "a-4"], "a-3 a-4", None),
        (["A3,", "a-4", "looks", "good"], "a-3 a-4", "looks good"),
        (["a-2,a-3", "and", "a-4"], "a-2 a-3 a-4", None),
        (["3", "4", "both are fine"], "a-3 a-4", "both are fine"),
        (["a-3", "a-3"], "a-3", None),
        (["3", "2", "typos", "remain"], "a-3", "2 typos remain"),
        (["a-3", "a-4 comes next"], "a-3", "a-4 comes next"),
        (["a-3", "and", "thanks"], "a-3", "and thanks"),
    ],
)
def test_every_id_before_the_note_is_decided(broker, asked, owner, typed, ids, note):
    owner("approve", *typed)
    assert decisions(broker) == [(each, note) for each in ids.split()]


def test_one_that_is_refused_fails_the_command_but_not_the_others(broker, asked, intentd):
    out, err = intentd.run("--as", "owner", "approve", "a-1", "a-9", "a-2", code=1)
    assert "a-9" in err
    assert ("a-1 is approved" in out, "a-2 is approved" in out) == (True, True)


def test_other_commands_take_several_ids_or_refuse_them(broker, bob, asked, owner, intentd):
    tasks = [broker.owner.request_task("Fix it", to="bob").task_id for _ in range(2)]
    intentd("--as", "bob", "task", "accept", *tasks)
    assert "one task" in intentd.fails("--as", "bob", "task", "submit", *tasks, code=2)
    owner("task", "cancel", *tasks)
    owner("reject", *asked[:2])
    owner("approval", "cancel", *asked[2:])
    assert [broker.owner.task(each).status for each in tasks] == ["cancelled"] * 2
    statuses = [broker.owner.approval(each).status for each in asked]
    assert statuses == ["rejected", "rejected", "cancelled", "cancelled"]
