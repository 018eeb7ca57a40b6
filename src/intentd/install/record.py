"""What `install` found and what it made, which `uninstall` cannot tell from the files."""

from pathlib import Path

import msgspec

from intentd.agent_shell import INSTALL_RECORD
from intentd.home import Home, write_private


class Record(msgspec.Struct):
    # Each client that is connected, for the user or for one project.
    sites: set[str] = set()
    # Files and folders that were not there before.
    created: set[str] = set()
    # File -> the keys whose array or object was there, empty, before.
    found_empty: dict[str, set[tuple[str, ...]]] = {}


def _path(home: Home) -> Path:
    return home.path / INSTALL_RECORD


def load(home: Home) -> Record:
    """Without a record, `uninstall` still removes our entries; it only leaves more empty files."""
    try:
        return msgspec.json.decode(_path(home).read_bytes(), type=Record)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return Record()


def save(home: Home, record: Record) -> None:
    record.found_empty = {file: keys for file, keys in record.found_empty.items() if keys}
    if record.sites or record.created or record.found_empty:
        write_private(_path(home), msgspec.json.encode(record, order="sorted").decode())
    else:
        _path(home).unlink(missing_ok=True)
