"""What the gateway does at the broker's own moments."""

from intentd.kernel.broker import Lifecycle
from intentd.kernel.waiters import PINS
from intentd.protocol import facts as f
from intentd.protocol import gateway_facts as g
from intentd.subjects.gateway import hearing

_CHANGES_PINS = f.kinds(g.ProviderPinned, g.ProviderMoved, f.EventRedacted)

lifecycle = Lifecycle(
    set_up=lambda broker: broker.waiters.announce_as(PINS, _CHANGES_PINS),
    after_reading_inbox=hearing.note_items,
)
