"""Following the log for `status`."""

from intentd.kernel.broker import Broker, Lifecycle
from intentd.subjects.overview.windows import LeftWork


def _follow_left_work(broker: Broker) -> None:
    left_work = LeftWork()
    broker.add_part(left_work)
    broker.after_commit.append(left_work.after_commit)


lifecycle = Lifecycle(set_up=_follow_left_work)
