"""The requests whose outcome a model has yet to hear, found again by what it asked.

They are kept in the home, so that a gate which starts again does not repeat a side effect.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from intentd.agents.window.records import Lock, Record

_KEPT_SECONDS = 7 * 24 * 3600
_MOST_HELD = 3


def key_of(*asked: object) -> str:
    return sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


class Unfinished(Record):
    """The earlier requests of one call: the same agent, folder, provider, tool and arguments."""

    FOLDER = "calls"

    # Its outcome has not been returned.
    open: str = ""
    # Each ended with something held, which may yet be released.
    held: list[str] = []  # noqa: RUF012 (replaced, never changed)


def keep(key: str, request_id: str) -> None:
    with _changing(key) as record:
        record.open = request_id


def end(key: str, request_id: str, *, may_be_released: bool = False) -> None:
    if not (may_be_released or Unfinished.load(key)):
        return
    with _changing(key) as record:
        if record.open == request_id:
            record.open = ""
        others = [each for each in record.held if each != request_id]
        record.held = [*others, request_id][-_MOST_HELD:] if may_be_released else others


def drop_old() -> None:
    with suppress(OSError):
        for record in Unfinished.every():
            if time.time() - record.saved_at() > _KEPT_SECONDS:
                record.drop()


@contextmanager
def _changing(key: str) -> Iterator[Unfinished]:
    with Lock("calls"):
        record = Unfinished.load(key) or Unfinished(key)
        yield record
        if record.open or record.held:
            record.save()
        else:
            record.drop()
