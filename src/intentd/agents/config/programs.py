"""Running a program under examination, which may hang, crash or babble."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from intentd.text.quoting import one_line

ANSWER_SECONDS = 30
_EXIT_SECONDS = 3


class Misbehaved(Exception):
    """The message completes a sentence that starts with the program's name."""


class Program:
    def __init__(
        self, process: "subprocess.Popen[bytes]", errors: IO[bytes], seconds: float
    ) -> None:
        assert process.stdin and process.stdout
        self._process, self._stdin, self._stdout = process, process.stdin, process.stdout
        self._errors, self._seconds = errors, seconds
        self._deadline = time.monotonic() + seconds
        self._unread = b""
        self._requests = 0

    def send(self, message: Any) -> None:
        with suppress(BrokenPipeError):  # reading the answer will say why
            self._stdin.write(json.dumps(message).encode() + b"\n")

    def call(self, method: str, **params: Any) -> dict[str, Any]:
        """One JSON-RPC request, a line each way."""
        self._requests += 1
        self.send({"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params})
        while True:
            message = self.next_object(f"before it answered {method}")
            if message.get("id") == self._requests and "method" not in message:
                if not isinstance(result := message.get("result"), dict):
                    raise Misbehaved(
                        f"refused {method}: {one_line(str(message.get('error')), 200)}"
                    )
                return result

    def next_object(self, when: str = "") -> dict[str, Any]:
        """The next line that it prints. `when` is for the error if it ends instead."""
        while b"\n" not in self._unread:
            if not self._read():
                raise self._ended(when)
        line, _, self._unread = self._unread.partition(b"\n")
        return as_object(line)

    def output(self) -> bytes:
        """All that it prints, if it then succeeds."""
        self._stdin.close()
        while self._read():
            pass
        with suppress(subprocess.TimeoutExpired):
            if self._process.wait(_EXIT_SECONDS) == 0:
                return self._unread
        raise self._ended("")

    def errors(self) -> bytes:
        self._errors.seek(0)
        return self._errors.read()

    def _read(self) -> bool:
        seconds_left = self._deadline - time.monotonic()
        if seconds_left <= 0 or not select.select([self._stdout], [], [], seconds_left)[0]:
            raise Misbehaved(f"did not answer within {self._seconds} s")
        chunk = self._stdout.read(65536)
        self._unread += chunk
        return bool(chunk)

    def _ended(self, when: str) -> Misbehaved:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        said = self.errors().decode(errors="replace").strip().rpartition("\n")[2]
        ended = f"ended with status {self._process.returncode} {when}".strip()
        return Misbehaved(f"{ended}: {one_line(said, 200)}" if said else ended)


def as_object(text: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(text), dict):
            return found
    raise Misbehaved("printed something that is not a JSON object")


@contextmanager
def started(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str] | None = None,
    *,
    seconds: float | None = None,
) -> Iterator[Program]:
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise Misbehaved(f"cannot be started ({error.strerror})") from None
        with process:
            try:
                yield Program(process, errors, seconds or ANSWER_SECONDS)
            finally:
                assert process.stdin
                process.stdin.close()
                try:
                    process.wait(_EXIT_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
