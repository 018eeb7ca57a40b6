"""Running a project's set-up and checks, on a checkout of their own or in a worker's worktree."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from intentd.home import Home
from intentd.process import build_sandbox
from intentd.protocol.changes import MOST_OUTPUT, CheckResult, ProjectSettings
from intentd.repositories.git import Repository
from intentd.repositories.landing import InTheWay
from intentd.repositories.worktrees import Worktree, remove_folder
from intentd.runner import protected
from intentd.runner.activity import fit_to_store
from intentd.runner.environment import persons_places

# What git needs of the repository's own folder. Its config may hold a remote's password.
_OF_GIT = ("objects", "refs", "packed-refs", "reftable", "HEAD", "shallow")


class NeedsNetwork(Exception):
    def __init__(self, digest: str, failed: CheckResult) -> None:
        super().__init__(digest)
        self.digest, self.failed = digest, failed


def scratch_folder(home: Home) -> Path:
    """Nothing in it outlasts a runner."""
    return home.worktrees_folder / "checks"


class Checker:
    """`trusted` is the target's own commit: the only one whose set-up has the network unasked."""

    def __init__(
        self,
        home: Home,
        repository: Repository,
        settings: ProjectSettings,
        key: str,
        trusted: str,
        check: Callable[[], None],
    ) -> None:
        self._home, self._repository, self._settings = home, repository, settings
        self._trusted, self._check = trusted, check
        self._setup_label = f"set-up: {settings.setup}"[:4000]
        self._folder, self._scratch = (
            scratch_folder(home) / f"{key}-{it}" for it in ("check", "tmp")
        )
        name = hashlib.sha256(os.fsencode(repository.git_folder)).hexdigest()[:16]
        self._cache = home.worktrees_folder / "caches" / name

    def set_up(self, worktree: Worktree, *, is_targets_own: bool) -> CheckResult:
        assert self._settings.setup
        with self._own_scratch():
            setup = self._settings.setup
            return self._run(setup, worktree, network=is_targets_own, keeps_cache=is_targets_own)

    def check(self, commit: str, networked: Sequence[str]) -> list[CheckResult]:
        """Up to the first that fails. A set-up that fails with the network counts as one."""
        if not self._settings.checks:
            return []
        digest = self._manifests(commit) if networked else None
        network = digest in networked
        results = self._on(commit, self._settings.checks, network=network)
        if network or not self._is_of_setup(results):
            return results
        with self._checkout(self._trusted) as worktree:  # the cache may only be cold
            self._run(str(self._settings.setup), worktree, network=True, keeps_cache=True)
        if self._is_of_setup(results := self._on(commit, self._settings.checks)):
            raise NeedsNetwork(digest or self._manifests(commit), results[0])
        return results

    def failure_on(self, commit: str, command: str) -> str | None:
        """What a check prints there, if it fails."""
        results = self._on(commit, [command])
        return None if results[-1].passed or self._is_of_setup(results) else results[-1].output

    def _is_of_setup(self, results: list[CheckResult]) -> bool:
        return results[-1].command == self._setup_label

    def _on(
        self, commit: str, checks: Sequence[str], *, network: bool = False
    ) -> list[CheckResult]:
        results = []
        with self._checkout(commit) as worktree:
            setup = self._settings.setup
            if setup and not (result := self._run(setup, worktree, network=network)).passed:
                result.command = self._setup_label
                return [result]
            for command in checks:
                results.append(self._run(command, worktree))
                if not results[-1].passed:
                    break
        return results

    def _manifests(self, commit: str) -> str:
        setup = self._settings.setup or ""
        is_manifest, named = protected.matcher(protected.MANIFESTS), protected.named_by([setup])
        files = self._repository.files_in(commit).items()
        found = [each for each in files if each[0] in named or is_manifest(each[0])]
        return hashlib.sha256(ascii((setup, found)).encode()).hexdigest()

    @contextmanager
    def _checkout(self, commit: str) -> Iterator[Worktree]:
        self._require_sandbox()
        worktree = Worktree(self._repository, self._folder)
        try:
            with self._own_scratch():
                worktree.make(self._trusted)
                if commit != self._trusted:
                    worktree.move_to(commit, head=commit, trusted=self._trusted)
                worktree.fill_submodules(commit)
                yield worktree
        finally:
            with suppress(OSError):
                worktree.remove()

    @contextmanager
    def _own_scratch(self) -> Iterator[None]:
        remove_folder(self._scratch)
        self._scratch.mkdir(mode=0o700, parents=True)
        try:
            yield
        finally:
            with suppress(OSError):
                remove_folder(self._scratch)

    def _require_sandbox(self) -> None:
        if self._settings.sandbox and (fault := build_sandbox.fault()):
            raise InTheWay(
                f"{fault} Checks run code that an agent wrote, so none runs until that is mended, "
                "or until you say `intentd project set --no-sandbox`."
            )

    def _run(
        self, command: str, worktree: Worktree, *, network: bool = False, keeps_cache: bool = False
    ) -> CheckResult:
        self._require_sandbox()
        git = self._repository.git_folder
        room = build_sandbox.Room(
            folder=worktree.folder,
            scratch=self._scratch,
            cache=self._cache,
            search_path=persons_places(self._home)["PATH"],
            shown=self._git_for(worktree),
            hidden=[self._home.path, git.parent if git.name == ".git" else git],
            network=network,
            keeps_cache=keeps_cache,
            is_sandboxed=self._settings.sandbox,
        )
        began, seconds = time.monotonic(), self._settings.check_seconds
        done = build_sandbox.run(
            ["/bin/sh", "-c", command], room, seconds, self._check, self._repository.held
        )
        return CheckResult(
            command=command,
            exit_code=done.exit_code,
            seconds=round(time.monotonic() - began, 3),
            timed_out=done.timed_out,
            # It is cut after masking, since half of a credential would not be recognised.
            output=fit_to_store(done.output.strip()[-2 * MOST_OUTPUT :])[-MOST_OUTPUT:],
        )

    def _git_for(self, worktree: Worktree) -> dict[Path, Path]:
        git, config = self._repository.git_folder, self._scratch / "config"
        query = (
            "config",
            "--local",
            "--get-regexp",
            r"^(core.repositoryformatversion|extensions\.)",
        )
        lines = self._repository.text(*query, filters=True, allowed=(0, 1)).splitlines()
        settings = (line.replace(".", "]\n", 1).replace(" ", " = ", 1) for line in lines)
        config.write_text("".join(f"[{each}\n" for each in settings), encoding="utf-8")
        paths = [*(git / name for name in _OF_GIT), worktree.own_folder]
        paths += [each for each in [worktree.folder / ".git"] if not each.is_symlink()]
        return {each: each for each in paths if each.exists()} | {git / "config": config}
