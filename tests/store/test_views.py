import pytest

from intentd.server.subjects import fold
from intentd.store import verify
from intentd.store.errors import StoreDamaged
from intentd.store.views import VIEWS
from tests.support.refusals import refused

READS = ("/tasks", "/approvals", "/inbox/ann", "/inbox/bob", "/threads/th-1", "/events/replay")


def everything_read(broker):
    responses = [broker.http("GET", path, token=broker.owner.token) for path in READS]
    assert {each.status for each in responses} == {200}
    return [each.json for each in responses]


def rebuild(broker):
    verify.rebuild(broker.home.store, fold, lambda *_: None)


def test_dropped_views_are_rebuilt_with_the_same_ids_unread_items_acks_and_tasks(used, sql):
    before = everything_read(used)
    used.stop()
    sql(used, ";".join(f"DROP TABLE {view.table}" for view in VIEWS.values()))
    assert len(used.verify().view_faults) == len(VIEWS)
    with pytest.raises(StoreDamaged, match="intentd rebuild"):
        used.start()
    rebuild(used)
    used.start()
    assert everything_read(used) == before
    assert used.owner.request_task("Next", to="bob").task_id == "t-2"
    used.advance(24 * 3600)
    assert used.owner.approval("a-1").status == "expired"
    assert used.verify().ok


def test_verify_names_the_view_that_differs_and_rebuild_repairs_it_under_a_running_broker(
    used, sql
):
    before = everything_read(used)
    for view, damage in (
        ("tasks", "UPDATE tasks SET status = 'completed'"),
        ("tasks", "UPDATE tasks SET record = replace(record, 'bob', 'ann')"),
        ("approvals", "UPDATE approvals SET record = 'junk'"),
        ("participants", "UPDATE participants SET record = replace(record, 'coder', 'approver')"),
        ("inbox", "INSERT INTO inbox VALUES ('bob', 1, 1, 0)"),
        ("inbox_cursors", "DELETE FROM inbox_cursors"),
        *((each, f"DELETE FROM {each}") for each in ("threads", "stakes", "timers", "counters")),
    ):
        sql(used, damage)
        found = used.verify()
        assert (found.ok, found.log_faults) == (False, []), damage
        assert f"`{view}`" in found.view_faults[0]
        rebuild(used)
        assert used.verify().ok
    assert everything_read(used) == before


def test_a_damaged_view_gives_503_rather_than_a_crash(used, sql):
    sql(used, "UPDATE tasks SET record = 'junk'; DROP TABLE approvals")
    for attempt in (used.owner.tasks, used.owner.approvals, lambda: used.owner.cancel_task("t-1")):
        with refused("store_unavailable"):
            attempt()
