"""A worker's log, and its latest lines, with credentials masked."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from intentd.protocol.workers import MOST_ACTIVITY_LINES, MOST_TEXT
from intentd.scanning.scan import mask_credentials
from intentd.text.quoting import one_line

_LARGEST_LOG_BYTES = 10 * 1024 * 1024


def fit_to_store(text: str) -> str:
    """It is cut only after masking, since half of a credential would not be recognised."""
    valid = text[: 4 * MOST_TEXT].replace("\0", "").encode(errors="replace").decode()
    masked: str = mask_credentials(valid)[0]
    return masked if len(masked) <= MOST_TEXT else f"{masked[: MOST_TEXT - 1]}…"


class Activity:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._latest: deque[str] = deque(maxlen=MOST_ACTIVITY_LINES)
        self._unwritten: deque[tuple[float, str, str]] = deque(maxlen=200)

    def add(self, kind: str, text: str) -> None:
        self._unwritten.append((time.time(), kind, text[: 4 * MOST_TEXT]))

    def flush(self) -> tuple[str, ...] | None:
        """The latest lines, if there are new ones."""
        if not self._unwritten:
            return None
        lines = []
        while self._unwritten:
            at, kind, text = self._unwritten.popleft()
            shown = fit_to_store(text)
            stamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
            lines.append(f"{stamp} {kind}: " + shown.replace("\n", "\n    ") + "\n")
            self._latest.append(one_line(f"{kind}: {shown}", 300))
        with suppress(OSError):  # a full disk must not stop the work that could still be saved
            if self._log.exists() and self._log.stat().st_size > _LARGEST_LOG_BYTES:
                self._log.replace(self._log.with_suffix(".log.old"))
            with self._log.open("a", encoding="utf-8") as file:
                file.writelines(lines)
        return tuple(self._latest)
