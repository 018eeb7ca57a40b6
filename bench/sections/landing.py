"""from the approval of a change to its landing"""

import os
import time
from functools import partial
from itertools import count
from pathlib import Path

from bench.report import Report, interleaved, ratios
from bench.sections.workers import FILES, PATIENCE_SECONDS, Site, site_with
from intentd.client import Client
from intentd.client.project import project_of
from intentd.home import Home

ROUNDS = 7


class _Landings:
    """A window commits in a worktree of its own, and main is checked out in the user's."""

    def __init__(self, site: Site) -> None:
        self._site, self._owner, self._numbers = site, site.broker.owner, count()
        self._own = site.folder / "own"
        site.call("git", "config", "user.name", "Bench")
        site.call("git", "config", "user.email", "bench@example.com")
        site.call("git", "worktree", "add", "--quiet", "--detach", self._own)
        self._branch = site.call("git", "branch", "--show-current").strip()
        self._project = str(project_of(site.project, Home(site.broker.home)))
        token = self._owner.register("ann", project=self._project).token
        self._ann = Client(token, home=site.broker.home)
        self._ann.folder = self._own

    def _commit(self, folder: Path) -> str:
        git = partial(self._site.call, "git", "-C", folder)
        name = f"package-7/module-{700 + next(self._numbers)}.py"
        (folder / name).write_text("changed = True\n")
        git("commit", "--quiet", "--message", "Edit", "--", name)
        return git("rev-parse", "HEAD").strip()

    def _new_change(self) -> str:
        self._site.call("git", "-C", self._own, "checkout", "--quiet", "--detach", self._branch)
        return self._commit(self._own)

    def by_intentd(self, *, target_moves: bool) -> float:
        """A target that moves means checking again. With no checks, all the time is our own."""
        owner = self._owner
        owner.set_project(self._project, checks=[] if target_moves else ["true"], sandbox=False)
        task_id = str(owner.request_task("Edit", to="ann").task_id)
        self._ann.accept_task(task_id)
        self._ann.submit_result(task_id, commit=self._new_change())
        task = owner.await_task(task_id, PATIENCE_SECONDS, lambda it: bool(it.waiting_on))
        if target_moves:
            self._commit(self._site.project)
        os.sync()
        began = time.perf_counter()
        approval = owner.respond_approval(str(task.waiting_on[0].approval_id), "approved")
        after, kind = approval.event_id, "change_landed"
        assert owner.replay(after=after, kind=kind, wait=60).items
        return time.perf_counter() - began

    def by_git(self) -> float:
        git, commit = partial(self._site.call, "git"), self._new_change()
        self._commit(self._site.project)
        os.sync()
        began = time.perf_counter()
        tree = git("merge-tree", "--write-tree", "HEAD", commit).strip()
        squashed = git("commit-tree", "-p", "HEAD", "-m", "Edit", tree).strip()
        git("merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", squashed)
        return time.perf_counter() - began


def run(folder: Path, report: Report) -> None:
    with site_with(folder / "large", FILES) as site:
        landings = _Landings(site)
        still, moved, bare = interleaved(
            ROUNDS,
            partial(landings.by_intentd, target_moves=False),
            partial(landings.by_intentd, target_moves=True),
            landings.by_git,
        )
    report.figure(f"merge-tree, commit-tree and merge, {FILES:,} files", bare, "s")
    for label, ours in (("with the target as it was", still), ("with the target moved", moved)):
        report.figure(label, ours, "s")
        report.figure("ratio", ratios(ours, bare), at_most=3)
