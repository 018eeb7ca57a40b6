"""Run a command until it ends or stdin closes, which happens however the broker dies."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

GRACE_SECONDS = 3


def main() -> int:
    try:
        child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot run {sys.argv[1]}: {error.strerror}.", file=sys.stderr)
        return 127

    def end_with_stdin() -> None:
        os.read(0, 1)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
            threading.Event().wait(GRACE_SECONDS)
            os.killpg(child.pid, signal.SIGKILL)

    threading.Thread(target=end_with_stdin, daemon=True).start()
    return child.wait()


if __name__ == "__main__":
    sys.exit(main())
