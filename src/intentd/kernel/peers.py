"""What brokers tell each other of who is there. Like all presence, it is never stored."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec

from intentd.kernel.presence import Attendance, LastSeen

# A broker that has said nothing for this long has gone.
_SILENCE_SECONDS = 3.0
# With the longest names, this many stay under the 8,000 bytes of a NOTIFY.
_NAMES_PER_REPORT = 10


class _Report(msgspec.Struct, omit_defaults=True):
    broker: str
    awake_since: datetime
    seen: list[LastSeen] = []
    # The brokers from which it needs news of everyone, since it has only just heard of them.
    meets: list[str] = []
    # The number of its latest roll call, and of each other's that this report answers.
    calls: int = 0
    answers: dict[str, int] = {}
    leaves: bool = False


@dataclass
class _Peer:
    heard_at: float
    calls: int = 0
    answered: int = 0


class Peers:
    def __init__(self, attendance: Attendance) -> None:
        self._attendance = attendance
        self._name = secrets.token_hex(4)
        self._peers: dict[str, _Peer] = {}
        self._meets: list[str] = []
        self._calls = 0
        self.owes_report = True

    def __len__(self) -> int:
        return len(self._peers)

    def call_roll(self) -> int:
        self._calls += 1
        self.owes_report = True
        return self._calls

    def have_answered(self, call: int) -> bool:
        return all(peer.answered >= call for peer in self._peers.values())

    def reports(self, *, leaving: bool = False) -> Iterator[str]:
        """The last one bears the answers, which say that all before it has been told."""
        news, awake_since = self._attendance.take_untold(), self._attendance.own_awake_since()
        meets, self._meets, self.owes_report = self._meets, [], False
        answers = {name: peer.calls for name, peer in self._peers.items() if peer.calls}
        reports = [
            _Report(self._name, awake_since, news[at : at + _NAMES_PER_REPORT])
            for at in range(0, len(news), _NAMES_PER_REPORT)
        ]
        reports.append(_Report(self._name, awake_since, [], meets, self._calls, answers, leaving))
        return (msgspec.json.encode(report).decode() for report in reports)

    def hear(self, text: str) -> bool:
        """Whether some window may now be woken that could not be before."""
        report = msgspec.json.decode(text, type=_Report)
        if report.broker == self._name:
            return False
        if (peer := self._peers.get(report.broker)) is None:
            peer = self._peers[report.broker] = _Peer(0.0)
            self._meets.append(report.broker)
            self.owes_report = True
        peer.heard_at = time.monotonic()
        peer.answered = max(peer.answered, report.answers.get(self._name, 0))
        if report.calls > peer.calls:
            peer.calls, self.owes_report = report.calls, True
        if self._name in report.meets:
            self._attendance.tell_all_again()
            self.owes_report = True
        came_to_rest = self._attendance.hear(report.broker, report.awake_since, report.seen)
        if report.leaves:
            self._part_from(report.broker)
        return came_to_rest

    def drop_the_silent(self) -> None:
        for name, peer in list(self._peers.items()):
            if time.monotonic() - peer.heard_at > _SILENCE_SECONDS:
                self._part_from(name)

    def start_afresh(self) -> None:
        """After a lost connection, on which reports in both directions may have been lost too."""
        self._meets = list(self._peers)
        for peer in self._peers.values():
            peer.heard_at = time.monotonic()
        self._attendance.tell_all_again()
        self.owes_report = True

    def _part_from(self, name: str) -> None:
        del self._peers[name]
        self._attendance.part_from(name)
