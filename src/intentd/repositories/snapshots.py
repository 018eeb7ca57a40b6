"""Saving a checkout's files, new ones included, without touching its index or its HEAD."""

import os
import stat
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from intentd import checkouts
from intentd.repositories.git import GitError, Repository, listing, names

# Hashing takes about a second for each 10 MB, and the object would stay in the repository.
LARGEST_FILE_BYTES = 50 * 1024 * 1024

FILTER_FAILED = "the filter that the repository has for it failed"
_NESTED = "it is a repository of its own"


class Snapshot(NamedTuple):
    """`unsaved` has each path that the tree lacks, with the reason."""

    tree: str
    unsaved: dict[str, str]


def take(
    repository: Repository, folder: Path, own_folder: Path, index: Path, trusted: str
) -> Snapshot:
    """Bring our private `index` up to date with `folder`, whose git folder is `own_folder`.

    The attributes of the commit `trusted` say which files go through a filter.
    """

    run = partial(repository.run, tree=folder, index=index)

    def git(*arguments: str, stdin: bytes = b"", allowed: tuple[int, ...] = (0,)) -> bytes:
        return run(*arguments, stdin=stdin, allowed=allowed).stdout

    index.with_name(f"{index.name}.lock").unlink(missing_ok=True)  # a killed git leaves one
    refresh = ("update-index", "-q", "--ignore-submodules", "--refresh")
    if not index.exists() or run(*refresh, allowed=(0, 1, 128)).returncode == 128:  # damaged
        index.unlink(missing_ok=True)
        git("read-tree", repository.head_in(own_folder) or trusted)
        git(*refresh, allowed=(0, 1))
    ignored_now = set(names(git("ls-files", "-z", "-c", "-i", "--exclude-standard")))
    forced = _tracked_though_ignored(repository, folder, own_folder)
    if ignored_now - forced:
        ignored_now -= repository.files_in(trusted).keys()
    changed = names(git("diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))
    if missing := {each for each in changed if not os.path.lexists(folder / each)}:
        left_out = missing & _outside_sparse_checkout(repository, folder, own_folder)
        changed = [each for each in changed if each not in left_out]
    new = names(git("ls-files", "-z", "-o", "--exclude-standard"))
    unsaved: dict[str, str] = {}
    gone, present = list(ignored_now - forced), []
    candidates = [
        *changed,
        *(each for each in new if not _is_placeholder(folder / each)),
        *(forced - ignored_now),
    ]
    with repository.attributes_of(trusted) as attributes:
        filters = attributes.filters_of(candidates)
        for path in dict.fromkeys(candidates).keys() - set(gone):
            fault = _fault(folder, path, is_filtered=path in filters)
            if fault is not None:
                unsaved |= {path: fault} if fault else {}
                gone += [] if fault else [path]
            elif path in filters and not (folder / path).is_symlink():
                try:
                    blob = attributes.clean(path, filters[path], folder / path)
                except GitError:
                    unsaved[path] = FILTER_FAILED
                    continue
                mode = "100755" if os.access(folder / path, os.X_OK) else "100644"
                git("update-index", "--add", "--replace", "--cacheinfo", f"{mode},{blob},{path}")
            else:
                present.append(path)
    if gone:
        git("update-index", "-z", "--force-remove", "--stdin", stdin=listing(gone))
    if present:
        git(
            "update-index",
            "-z",
            "--add",
            "--remove",
            "--replace",
            "--stdin",
            stdin=listing(present),
        )
    entries = names(git("ls-files", "-z", "--stage"))
    for path, reason in _inner_repositories(folder, entries).items():
        commit = repository.files_in(trusted, path).get(path, ("", ""))[1]
        is_unmoved = f"160000 {commit} 0\t{path}" in entries
        if not (is_unmoved and _has_only(repository, folder / path, own_folder, commit)):
            unsaved[path] = reason
    return Snapshot(git("write-tree").decode().strip(), unsaved)


def _has_only(repository: Repository, inner: Path, own_folder: Path, commit: str) -> bool:
    """Whether a submodule's files are those of this commit. Of its git folder, only objects are
    read.
    """
    stores = os.pathsep.join(map(str, (own_folder / "modules").glob("**/objects")))
    with tempfile.TemporaryDirectory(prefix="intentd-") as scratch:
        borrowed = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": stores}
        git = partial(repository.text, tree=inner, index=Path(scratch, "index"), variables=borrowed)
        try:
            git("read-tree", commit)
            git("update-index", "--ignore-submodules", "--refresh")  # it fails if a file differs
        except GitError:
            return False
        entries = git("ls-files", "-z", "--stage").split("\0")
        deeper = _inner_repositories(inner, list(filter(None, entries)))
        return not (deeper or git("ls-files", "-o", "--exclude-standard"))


def _inner_repositories(folder: Path, entries: list[str]) -> dict[str, str]:
    """git says nothing of a repository in a folder of which it tracks a file."""
    found, parents = {}, {""}
    for about, _, path in (each.partition("\t") for each in entries):
        inner = folder / path if about.startswith("160000") else None
        if inner and inner.is_dir() and any(inner.iterdir()):
            found[path] = (
                "it is a submodule that has changed, and its own files and commits are not saved"
            )
        parent = path
        while (parent := parent.rpartition("/")[0]) not in parents:
            parents.add(parent)
            if os.path.lexists(folder / parent / ".git"):
                found[f"{parent}/"] = _NESTED
    return found


def _outside_sparse_checkout(repository: Repository, folder: Path, own_folder: Path) -> set[str]:
    query = ("ls-files", "-z", "-t")
    listed = repository.run(*query, tree=folder, index=own_folder / "index", allowed=(0, 128))
    return {each[2:] for each in names(listed.stdout) if each.startswith("S ")}


def _tracked_though_ignored(repository: Repository, folder: Path, own_folder: Path) -> set[str]:
    """Those that were added by force. The checkout's own index is only read, and may be damaged."""
    query = ("ls-files", "-z", "-c", "-i", "--exclude-standard")
    return set(
        names(
            repository.run(*query, tree=folder, index=own_folder / "index", allowed=(0, 128)).stdout
        )
    )


def _is_placeholder(path: Path) -> bool:
    """A client's sandbox puts empty, read-only files where none may be made. A kill leaves them."""
    try:
        about = path.lstat()
    except OSError:
        return False
    return stat.S_ISREG(about.st_mode) and not about.st_size and not about.st_mode & 0o222


def _fault(folder: Path, path: str, *, is_filtered: bool) -> str | None:
    """Why a path cannot be saved. It is empty if no file is there, and None if all is well."""
    file = folder / path
    if path.endswith("/"):
        return _NESTED
    try:
        about = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    if file.parent.resolve() != folder.resolve() / Path(path).parent:  # it lies beyond a link
        return ""
    if stat.S_ISLNK(about.st_mode) or (stat.S_ISDIR(about.st_mode) and (file / ".git").exists()):
        return None
    if not stat.S_ISREG(about.st_mode):
        return ""
    if about.st_size > LARGEST_FILE_BYTES and not is_filtered:
        return f"it is over {LARGEST_FILE_BYTES >> 20} MB"
    return None if os.access(file, os.R_OK) else "it cannot be read"


def of_checkout(
    repository: Repository, folder: Path, trusted: str | None = None
) -> tuple[str, dict[str, str]]:
    """A commit of someone's checkout as it stands, on top of its HEAD; and what that lacks."""
    root = Path(checkouts.worktree(str(folder.resolve())) or folder)
    own_folder = Path(checkouts.git_folder(str(root)))
    if (head := repository.head_in(own_folder)) is None:
        raise GitError("the repository has no commit yet. Make one, and reassign the task")
    with tempfile.TemporaryDirectory(prefix="intentd-") as scratch:
        tree, unsaved = take(repository, root, own_folder, Path(scratch, "index"), trusted or head)
    return repository.own_commit(tree, [head], "Uncommitted work"), unsaved


def described(unsaved: dict[str, str], most: int = 20) -> str:
    lines = [f"{path}: {reason}" for path, reason in sorted(unsaved.items())]
    return "\n".join(lines[:most] + [f"and {len(lines) - most} more"] * (len(lines) > most))
