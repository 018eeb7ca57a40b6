"""Screening every intent for credentials, and noting which outcomes an inbox has shown."""

from intentd.kernel.broker import Broker, Lifecycle
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.subjects.gateway import requests
from intentd.subjects.gateway.inspection import Inspector, screen
from intentd.subjects.gateway.provider_reading import PINS

_CHANGES_PINS = f.kinds(g.ProviderPinned, g.ProviderMoved, f.EventRedacted)


def _set_up(broker: Broker) -> None:
    broker.add_part(Inspector(broker.settings.gateway.check_seconds))
    broker.waiters.announce_as(PINS, _CHANGES_PINS)


lifecycle = Lifecycle(
    set_up=_set_up, screen=screen, after_reading_inbox=requests.note_heard_in_inbox
)
