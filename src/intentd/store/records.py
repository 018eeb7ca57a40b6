"""What folding the log leaves behind.

Records hold no content, only the ids of the events that do. That is why redaction has one place
to erase.
"""

from typing import TypeVar

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True):
    pass


R = TypeVar("R", bound=Record)
