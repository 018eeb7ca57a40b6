"""What makes the broker look again at who should be woken."""

from intentd.kernel.broker import Lifecycle
from intentd.kernel.waiters import WAKES
from intentd.protocol import facts as f
from intentd.subjects.waking import signals

# After one of these, a wake that was held back may be due.
_RELEASES_WAKES = f.kinds(
    f.TaskAccepted, f.TaskDeclined, f.WakesResumed, f.ChainBroken, f.WindowRecovered
)

lifecycle = Lifecycle(
    set_up=lambda broker: broker.waiters.announce_as(WAKES, _RELEASES_WAKES),
    after_joining=signals.offer_stranded_tasks,
)
