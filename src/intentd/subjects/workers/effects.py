"""Starting the dispatcher with the broker."""

from intentd.kernel.broker import Lifecycle
from intentd.subjects.workers.dispatch import Dispatcher

lifecycle = Lifecycle(set_up=lambda broker: broker.add_part(Dispatcher(broker)))
