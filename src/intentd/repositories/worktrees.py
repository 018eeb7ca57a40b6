"""A worktree of ours. It has no branch, so nothing in it needs to write to the user's branches."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from intentd.repositories.git import Repository


class Worktree:
    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository, self.folder = repository, folder
        # Its `.git` file is never followed, since an agent can rewrite that.
        self.own_folder = repository.git_folder / "worktrees" / folder.name

    @property
    def exists(self) -> bool:
        return self.folder.is_dir()

    def make(self, trusted: str) -> None:
        """Check out a commit of the user's, through the user's filters."""
        self.remove()
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._listing_lock():
            self.repository.run(
                "worktree", "add", "--quiet", "--detach", "--no-checkout", self.folder, trusted
            )
        self._git("read-tree", "--reset", "-u", trusted, filters=True)

    def move_to(self, commit: str, *, head: str, trusted: str, index: Path | None = None) -> None:
        """Make its files those of a commit that an agent may have made, and its HEAD `head`.

        `index` says what its files now are, if its own index may not.
        """
        repository = self.repository
        files = repository.files_in(commit) if repository.configured_filters else {}
        with repository.attributes_of(trusted) as attributes:
            plain = [path for path, (mode, _) in files.items() if mode.startswith("100")]
            filtered = attributes.filters_of(plain)
            # git writes these unfiltered, and also rewrites any that it cannot tell are unchanged.
            before = {path: _identity(self.folder / path) for path in filtered}
            self._git("read-tree", "--reset", "-u", commit, index=index)
            for path in filtered:
                if _identity(self.folder / path) not in (before[path], None):
                    (self.folder / path).write_bytes(attributes.smudge(path, files[path][1]))
        if index:
            shutil.copy2(index, self.own_folder / "index")
        repository.run("update-ref", "--no-deref", f"worktrees/{self.folder.name}/HEAD", head)

    def fill_submodules(self, commit: str) -> None:
        """Put in the files of each submodule whose commit the user's clone has, with no fetch."""
        if not (self.folder / ".gitmodules").exists():
            return
        modules = self.repository.git_folder / "modules"
        clones = [Repository(each.parent) for each in modules.glob("**/objects") if each.is_dir()]
        for path, (mode, wanted) in self.repository.files_in(commit).items():
            having = (each for each in clones if mode == "160000" and each.commit_of(wanted))
            if clone := next(having, None):
                index = self.own_folder / "submodule-index"
                index.unlink(missing_ok=True)
                clone.run(
                    "read-tree", "--reset", "-u", wanted, tree=self.folder / path, index=index
                )

    def remove(self) -> None:
        """Not `git worktree remove`, which would run git inside it."""
        remove_folder(self.folder)
        with self._listing_lock():
            remove_folder(self.own_folder)

    def _git(self, *arguments: str, index: Path | None = None, filters: bool = False) -> None:
        index = index or self.own_folder / "index"
        self.repository.run(*arguments, tree=self.folder, index=index, filters=filters)

    @contextlib.contextmanager
    def _listing_lock(self) -> Iterator[None]:
        """git fails if it meets a worktree that is half made."""
        with filelock.FileLock(self.repository.git_folder / "intentd-worktrees.lock"):
            yield


def _identity(file: Path) -> tuple[int, int, int] | None:
    """It changes whenever the file is written anew."""
    try:
        about = file.lstat()
    except OSError:
        return None
    return about.st_ino, about.st_ctime_ns, about.st_size


def remove_folder(folder: Path) -> None:
    """Some tools leave read-only folders, which nobody but root can empty."""
    if not folder.exists():
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:
        for parent, inner, _ in os.walk(folder):
            for each in (Path(parent, name) for name in inner):
                if not each.is_symlink():
                    each.chmod(0o700)
        shutil.rmtree(folder)
