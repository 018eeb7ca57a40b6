"""A client's real window, in a tmux server of its own."""

import os
import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from tests.agents.harness.conversation import PATIENCE_SECONDS, Conversation
from tests.agents.harness.workspace import Workspace
from tests.isolation import require_program
from tests.support.process_handles import ends_within, handle_on

SCREEN_POLL_SECONDS = 0.05
KEY_SECONDS = 2
BUSY_HINT = re.compile(r"esc (to )?interrupt|\(esc to cancel, ")


class Window:
    def __init__(
        self,
        workspace: Workspace,
        command: list[str],
        env: dict[str, str],
        conversation: Conversation,
    ) -> None:
        self.conversation = conversation
        self.before_keys: Callable[[], None] = lambda: None
        self._workspace = workspace
        socket = workspace.root / f"tmux-{uuid4().hex[:8]}"
        self._tmux = [str(require_program("tmux")), "-u", "-f", os.devnull, "-S", str(socket)]
        # The screen outlives the client, so that a failure can show its last words.
        keep_screen = ["set-option", "-g", "remain-on-exit", "on", ";"]
        session = ["new-session", "-d", "-x", "160", "-y", "60", "-P", "-F", "#{pane_pid}"]
        self.pid = int(
            subprocess.check_output(
                [*self._tmux, *keep_screen, *session, "env", *command],
                cwd=workspace.project,
                env=env,
                stdin=subprocess.DEVNULL,
            )
        )

    def screen(self) -> str:
        return self._workspace.run(*self._tmux, "capture-pane", "-p", "-J")

    def press(self, *keys: str) -> None:
        """Keys have tmux's names: Enter, Escape, Down, C-c."""
        self.before_keys()
        self._workspace.run(*self._tmux, "send-keys", *keys)

    def type(self, text: str) -> None:
        """Put one short line in the prompt box, and leave it there as a draft."""
        before = self.screen()
        # As a marked paste: after fast keystrokes, clients take Enter for a pasted line break.
        self._workspace.run(*self._tmux, "set-buffer", "--", text)
        self._workspace.run(*self._tmux, "paste-buffer", "-p")
        self.wait_until(lambda now: text in now and now != before, f"the draft {text!r}")

    def submit(self, text: str) -> None:
        self.type(text)
        self.press("Enter")

    def answer(self, dialog: str, key: str) -> None:
        """Dialogs drop the keys that come in their first moments."""
        for _ in range(PATIENCE_SECONDS // KEY_SECONDS):
            self.press(key)
            with suppress(TimeoutError):
                self.wait_until(lambda screen: dialog not in screen, "no dialog", KEY_SECONDS)
                return
        raise TimeoutError(f"the dialog did not take {key}:\n{self.screen().rstrip()}")

    def interrupt(self) -> None:
        """Stop the turn in hand. OpenCode asks to be told twice."""
        self.press("Escape")
        screen = self.wait_until(
            lambda now: "again to" in now or not BUSY_HINT.search(now), "a stop"
        )
        if "again to interrupt" in screen:
            self.press("Escape")

    def wait_for_text(self, text: str, timeout_seconds: float = PATIENCE_SECONDS) -> str:
        return self.wait_until(lambda screen: text in screen, repr(text), timeout_seconds)

    def wait_until_idle(self) -> None:
        """A turn outlasts its answer by a moment. Call this after the answer is on the screen."""
        self.wait_until(lambda screen: not BUSY_HINT.search(screen), "the end of the turn")

    def wait_until(
        self, shows: Callable[[str], object], what: str, timeout_seconds: float = PATIENCE_SECONDS
    ) -> str:
        """Returns the first screen that satisfies `shows`."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            screen = self.screen()
            self.conversation.raise_failure()
            if shows(screen):
                return screen
            if time.monotonic() > deadline or "Pane is dead" in screen:
                raise TimeoutError(f"the window did not show {what}:\n{screen.rstrip()}")
            # tmux has no signal for a change of the screen.
            time.sleep(SCREEN_POLL_SECONDS)

    def close(self) -> None:
        """Hang up, as closing the terminal does, and wait for the client to exit."""
        try:
            client = handle_on(self.pid)
        except ProcessLookupError:
            return
        with client:
            self._workspace.run(*self._tmux, "kill-server")
            assert ends_within(client, PATIENCE_SECONDS), "the client outlived its terminal"
