"""One repository, and a way to run git in it that trusts nothing in a worktree.

A worktree can make git run code: through a relative hooks path, a rewritten `.git` file, or
attributes that choose a filter. So every command names the repository's own git folder, and has
hooks, the file monitor and filters switched off.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from intentd import checkouts

# `merge-tree --write-tree` came with it.
OLDEST_VERSION = (2, 38)

_FULL_BELOW_BYTES = 64 * 1024

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "core.fsync": "committed",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_SSH")
_OWN_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "intentd"), ("EMAIL", "intentd@localhost"))
}


class GitError(Exception):
    """`said` is git's own complaint, which may quote the name of a file."""

    def __init__(self, reason: str, said: str = "") -> None:
        super().__init__(f"{reason}: {said}" if said else reason)
        self.reason, self.said = reason, said


def names(listed: bytes) -> list[str]:
    return [os.fsdecode(each) for each in listed.split(b"\0") if each]


def listing(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(each) + b"\0" for each in paths)


def _is_full(folder: Path | None) -> bool:
    try:
        return folder is not None and shutil.disk_usage(folder).free < _FULL_BELOW_BYTES
    except OSError:
        return False


class Repository:
    """`held` are descriptors of locks, which git keeps if the caller is killed meanwhile."""

    def __init__(
        self, git_folder: Path, search_path: str | None = None, held: Sequence[int] = ()
    ) -> None:
        self.git_folder, self.held = git_folder, held
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GIT_", "INTENTD_")) or name in _KEPT_VARIABLES
        } | {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
        self._environment |= {"PATH": search_path} if search_path else {}

    @staticmethod
    def git_folder_of(folder: str | os.PathLike[str]) -> Path | None:
        root = checkouts.worktree(os.path.realpath(folder)) if Path(folder).is_dir() else None
        return Path(checkouts.repository(root)) if root else None

    def run(
        self,
        *arguments: str | Path,
        tree: Path | None = None,
        index: Path | None = None,
        own_folder: Path | None = None,
        stdin: bytes = b"",
        filters: bool = False,
        variables: Mapping[str, str] = {},
        allowed: Sequence[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        """`own_folder` is a worktree's git folder, for a command that needs its HEAD.

        Pass `filters` only for a `tree` whose attributes and scripts are the user's own.
        """
        settings = _SETTINGS | ({} if filters else self._filters_off)
        environment = self._environment | {"GIT_CONFIG_COUNT": str(len(settings)), **variables}
        for number, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        places = {
            "GIT_WORK_TREE": tree,
            "GIT_INDEX_FILE": index,
            "GIT_DIR": own_folder or self.git_folder,
        }
        places["GIT_COMMON_DIR"] = own_folder and self.git_folder
        environment |= {name: str(path) for name, path in places.items() if path}
        try:
            done = subprocess.run(
                ["git", "--no-replace-objects", "--literal-pathspecs", *arguments],
                cwd=tree or self.git_folder,
                env=environment,
                input=stdin,
                capture_output=True,
                pass_fds=self.held,
                start_new_session=True,  # so that a key's passphrase is not asked for
            )
        except FileNotFoundError as error:
            missing = "git is not installed" if error.filename == "git" else "a folder has gone"
            raise GitError(
                missing, "" if error.filename == "git" else str(error.filename)
            ) from None
        if done.returncode not in allowed:
            said = done.stderr.decode(errors="replace").strip()[-2000:]
            if done.returncode < 0:
                raise GitError(f"`git {arguments[0]}` was killed by signal {-done.returncode}")
            # A checkout says only that it is "unable to write" a file.
            is_full = "No space left" in said or "quota exceeded" in said
            is_full = is_full or any(map(_is_full, (tree, index and index.parent, self.git_folder)))
            raise GitError("the disk is full" if is_full else f"`git {arguments[0]}` failed", said)
        return done

    def text(self, *arguments: str | Path, **options: Any) -> str:
        return os.fsdecode(self.run(*arguments, **options).stdout).strip()

    def require_version(self) -> None:
        found = re.search(r"(\d+)\.(\d+)", self.text("version", filters=True))
        if found and (int(found[1]), int(found[2])) < OLDEST_VERSION:
            needed = ".".join(map(str, OLDEST_VERSION))
            raise GitError(f"git {found[0]} is too old. Install git {needed} or later")

    @cached_property
    def configured_filters(self) -> frozenset[str]:
        query = (
            "config",
            "-z",
            "--name-only",
            "--get-regexp",
            r"^filter\..*\.(clean|smudge|process)$",
        )
        keys = names(self.run(*query, filters=True, allowed=(0, 1)).stdout)
        return frozenset(key.removeprefix("filter.").rpartition(".")[0] for key in keys)

    @cached_property
    def _filters_off(self) -> dict[str, str]:
        off = {"clean": "", "smudge": "", "process": "", "required": "false"}
        return {f"filter.{name}.{k}": v for name in self.configured_filters for k, v in off.items()}

    # --- Commits and branches ---

    def commit_of(self, revision: str) -> str | None:
        query = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return self.text(*query, allowed=(0, 1)) or None

    def tip_of(self, branch: str) -> str | None:
        return self.commit_of(f"refs/heads/{branch}")

    def head_in(self, own_folder: Path) -> str | None:
        """The commit that a worktree has checked out."""
        query = ("rev-parse", "--quiet", "--verify", "HEAD^{commit}")
        return self.text(*query, own_folder=own_folder, allowed=(0, 1, 128)) or None

    def branch_in(self, own_folder: Path) -> str | None:
        head = self.text("symbolic-ref", "--quiet", "HEAD", own_folder=own_folder, allowed=(0, 1))
        return head.removeprefix("refs/heads/") or None

    def tree_of(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return not self.run(
            "merge-base", "--is-ancestor", earlier, later, allowed=(0, 1)
        ).returncode

    def merge_base(self, one: str, other: str) -> str | None:
        return self.text("merge-base", one, other, allowed=(0, 1)) or None

    def changed_files(self, before: str, after: str) -> list[str]:
        return names(self.run("diff-tree", "-r", "-z", "--name-only", before, after).stdout)

    def files_in(self, commit: str, *paths: str) -> dict[str, tuple[str, str]]:
        """The mode and the object of each file."""
        rows = (
            each.partition("\t")
            for each in names(self.run("ls-tree", "-r", "-z", "--full-tree", commit, *paths).stdout)
        )
        return {path: (about.split()[0], about.split()[2]) for about, _, path in rows}

    def own_commit(self, tree: str, parents: Iterable[str], message: str) -> str:
        """A commit of intentd's own, which needs no identity of the user's and no signature."""
        options = (word for each in dict.fromkeys(parents) for word in ("-p", each))
        command = ("commit-tree", "--no-gpg-sign", *options, tree)
        return self.text(*command, stdin=message.encode(), variables=_OWN_IDENTITY)

    # --- Filters ---

    @contextmanager
    def attributes_of(self, commit: str) -> Iterator["Attributes"]:
        with tempfile.TemporaryDirectory(prefix="intentd-") as scratch:
            yield Attributes(self, commit, Path(scratch))


class Attributes:
    """The user's filters, such as LFS or git-crypt, as one commit's attributes apply them.

    They run in a folder that holds those attributes and nothing else, so they find no script that
    an agent wrote.
    """

    def __init__(self, repository: Repository, commit: str, scratch: Path) -> None:
        self._repository, self._commit = repository, commit
        self._tree, self._index = scratch / "tree", scratch / "index"

    def filters_of(self, paths: Sequence[str]) -> dict[str, str]:
        repository = self._repository
        if not (paths and repository.configured_filters):
            return {}
        if not self._tree.exists():
            self._tree.mkdir()
            self._run("read-tree", self._commit)
            listed = names(self._run("ls-files", "-z"))
            wanted = (each for each in listed if each.rpartition("/")[2] == ".gitattributes")
            self._run("checkout-index", "-z", "--stdin", stdin=listing(wanted))
        found = self._run("check-attr", "-z", "--stdin", "filter", stdin=listing(paths)).split(
            b"\0"
        )
        pairs = zip(map(os.fsdecode, found[::3]), map(os.fsdecode, found[2::3]), strict=False)
        return {path: name for path, name in pairs if name in repository.configured_filters}

    def clean(self, path: str, name: str, file: Path) -> str:
        """Store a file as its filter makes it. A filter that fails is an error."""
        required = {"GIT_CONFIG_PARAMETERS": _required(name)}
        command = ("hash-object", "-w", f"--path={path}", "--", str(file))
        return self._run(*command, filters=True, variables=required).decode().strip()

    def made(self, path: str, name: str, blob: str) -> bool:
        """Whether a blob is what the filter makes of its own content. Call `filters_of` first."""
        content = self._tree.with_name("content")
        try:
            content.write_bytes(self.smudge(path, blob))
            return self.clean(path, name, content) == blob
        except GitError:
            return False

    def smudge(self, path: str, blob: str) -> bytes:
        return self._run("cat-file", "--filters", f"--path={path}", blob, filters=True)

    def _run(self, *arguments: str, **options: Any) -> bytes:
        return self._repository.run(
            *arguments, tree=self._tree, index=self._index, **options
        ).stdout


def _required(name: str) -> str:
    return "'" + f"filter.{name}.required".replace("'", "'\\''") + "'='true'"
