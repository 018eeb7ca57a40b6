"""What a page or a form's handler is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol.decoding import validate
from intentd.subjects.gateway.gateway import Gateway

T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    """`fields` has the path's values, and those of the query or the form that are not blank.

    `asked` has only the latter. A form comes with the console's own `origin`.
    """

    gateway: Gateway
    reader: Participant
    now: datetime
    zone: ZoneInfo
    fields: Mapping[str, str]
    path: str
    asked: Mapping[str, str]
    origin: str | None

    @property
    def broker(self) -> Broker:
        return self.gateway.broker

    def given(self, *names: str) -> dict[str, str]:
        return {name: self.fields[name] for name in names if name in self.fields}

    def query(self, shape: type[T], *names: str, **fixed: Any) -> T:
        return validate(self.given(*names) | fixed, shape, from_text=True)


class Page(NamedTuple):
    template: str
    values: dict[str, Any]


class Done(NamedTuple):
    """What a form did, and the page to go on to, such as `/board`, if not back to its own.

    `elsewhere` is the whole address of another site to go on to.
    """

    said: str
    page: str | None = None
    elsewhere: str | None = None
