import subprocess

import pytest

from tests.subjects.waking.turns import HOUR, MINUTE
from tests.support.refusals import refused


def held(reader):
    return {path: each.holder for each in reader.reservations().items for path in each.paths}


def warning(window, *paths):
    return window.signal("edit_planned", paths=paths).warning


def test_an_overlap_is_refused_whole_naming_the_holder(story, ann, bob):
    ann.reserve_paths(["./src\\api/"])
    with refused("path_reserved") as caught:
        bob.reserve_paths(["docs/**", "src/**/*.{py,sql}"])
    assert caught.value.extra["holder"] == "ann"
    assert "src/api/**" in caught.value.detail
    ann.reserve_paths(["src/api/a.py"])
    bob.reserve_paths(["src/api2/**"])
    assert held(bob) == {"src/api/**": "ann", "src/api/a.py": "ann", "src/api2/**": "bob"}


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize(
    ("taken", "wanted"),
    [("src/App.tsx", "src/app.tsx"), ("SRC/*.TSX", "src/"), ("Caf\u00e9/?", "cafe\u0301/\u00df")],
)
def test_names_overlap_in_any_case_if_either_disk_ignores_it(
    story, ann, bob, first, second, taken, wanted
):
    ann.reserve_paths([taken], ignore_case=first)
    with refused("path_reserved") as caught:
        bob.reserve_paths([wanted], ignore_case=second)
    assert taken in caught.value.detail


@pytest.mark.parametrize("setting", ["true", "false"])
def test_git_says_whether_case_counts(broker, ann, bob, tmp_path, monkeypatch, setting):
    subprocess.run(["git", "init", "--quiet", tmp_path / "app"], check=True)
    monkeypatch.chdir(tmp_path / "app")
    subprocess.run(["git", "config", "core.ignoreCase", setting], check=True)
    ann.reserve_paths(["src/App.tsx"])
    if setting == "false":
        assert warning(bob, "src/app.tsx") is None
        bob.reserve_paths(["src/app.tsx"])
        assert held(bob) == {"src/App.tsx": "ann", "src/app.tsx": "bob"}
        return
    assert "ann has reserved it" in warning(bob, "src/app.tsx")
    with refused("path_reserved"):
        bob.reserve_paths(["src/app.tsx"])
    ann.release_paths(["SRC/app.tsx"])
    assert held(bob) == {}


ENDS = {
    "cancelled": lambda story, ann, bob, task: ann.cancel_task(task),
    "handed back": lambda story, ann, bob, task: bob.decline_task(task),
    "reassigned": lambda story, ann, bob, task: ann.reassign_task(task, to="owner"),
    "lease lapsed": lambda story, ann, bob, task: story.advance(3 * HOUR),
    "completed": lambda story, ann, bob, task: ann.respond_approval(
        bob.submit_result(task).approval_id, "approved"
    ),
}


@pytest.mark.parametrize("end", ENDS)
def test_a_tasks_paths_are_held_as_long_as_the_task_is(story, ann, bob, end):
    task = ann.request_task("Fix it", to="bob", lease_seconds=3 * HOUR).task_id
    with refused("not_assignee"):
        bob.reserve_paths(["src"], task_id=task)
    bob.accept_task(task)
    bob.reserve_paths(["src"], task_id=task)
    story.advance(2 * HOUR)
    assert held(bob) == {"src": "bob"}
    ENDS[end](story, ann, bob, task)
    assert held(ann) == {}


def test_timed_paths_lapse_unless_they_are_reserved_again(broker, ann):
    ann.reserve_paths(["a", "b"], ttl_seconds=MINUTE)
    broker.restart(down_seconds=MINUTE - 1)
    ann.reserve_paths(["b"])
    assert held(ann) == {"a": "ann", "b": "ann"}
    broker.advance(1)
    assert held(ann) == {"b": "ann"}
    broker.advance(HOUR)
    assert held(ann) == {}


def test_paths_are_released_by_their_holder_or_the_owner(story, ann, bob):
    ann.reserve_paths(["src/a.py", "src/b/*.py", "docs", "README"])
    ann.release_paths(["src"])
    assert held(ann) == {"docs": "ann", "README": "ann"}
    with refused("wrong_state"):
        ann.release_paths(["src"])
    with refused("not_permitted"):
        bob.release_paths(holder="ann")
    story.owner.release_paths(["docs"], holder="ann")
    assert held(ann) == {"README": "ann"}
    ann.release_paths()
    assert held(ann) == {}


def test_projects_do_not_meet(story, ann, eve):
    ann.reserve_paths(["**"])
    assert (held(eve), warning(eve, "a.py")) == ({}, None)
    eve.reserve_paths(["a.py"])
    assert held(story.owner) == {"**": "ann", "a.py": "eve"}


def test_an_heir_holds_the_paths_of_the_adopted(story, ann, bob):
    ann.reserve_paths(["src"])
    story.owner.adopt("ann", into="bob")
    assert held(bob) == {"src": "bob"}


def test_an_edit_to_anothers_path_is_warned_of_once(story, ann, bob):
    ann.reserve_paths(["src"])
    assert warning(ann, "src/a.py") is warning(bob, "src2/a.py") is None
    said = warning(bob, "README", "src/a.py")
    assert "src/a.py: ann has reserved it" in said
    assert "README" not in said
    assert warning(bob, "src/a.py") is None
    assert warning(bob, "src/b.py")
    bob.signal("session_started")
    assert warning(bob, "src/a.py")


def test_a_path_outside_the_project_or_without_bound_is_refused(story, ann):
    for path in ("/src", "~/src", "C:\\src", "../x", "{a,../b}", " ", "{a,b}" * 30, "a/" * 40):
        with refused("invalid_intent"):
            ann.reserve_paths([path])
    for batch in range(4):
        ann.reserve_paths([f"{batch}/{number}" for number in range(50)])
    with refused("wrong_state"):
        ann.reserve_paths(["one more"])


def test_many_plain_paths_fit_and_costly_wildcards_are_refused(story, ann, bob):
    def deep(start, name):
        return [f"{start}/{'d/' * 25}{name}{number}{{a,b,c,d}}" for number in range(50)]

    ann.reserve_paths(deep("src", "x"))
    bob.reserve_paths(deep("src", "y"))
    bob.release_paths()
    with refused("too_large"):
        bob.reserve_paths(deep("*", "y"))


def test_only_one_without_a_project_reserves_in_another(story, ann, eve):
    story.owner.reserve_paths(["a.py"], project="APP")
    assert "owner" in ann.signal("edit_planned", paths=("a.py",)).warning
    assert eve.signal("edit_planned", paths=("a.py",)).warning is None
    with refused("not_permitted"):
        eve.reserve_paths(["b.py"], project="app")
