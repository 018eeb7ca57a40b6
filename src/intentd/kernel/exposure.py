"""Noticing which tainted content goes into a reply, whichever route it leaves by."""

from contextvars import ContextVar

from intentd.protocol.taint import Taint

Exposure = list[tuple[Taint, int]]

_exposure: ContextVar[Exposure | None] = ContextVar("exposure", default=None)


class Watch:
    """Gives each taint that is shown within the block, with the event that carries it."""

    def __enter__(self) -> Exposure:
        shown: Exposure = []
        self._outer = _exposure.set(shown)
        return shown

    def __exit__(self, *_: object) -> None:
        _exposure.reset(self._outer)


def note(taint: Taint, event_id: int) -> None:
    if (shown := _exposure.get()) is not None:
        shown.append((taint, event_id))
