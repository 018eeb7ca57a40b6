"""Relaying a thread's prompts and questions through the app-server, while their dialogs show."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from intentd.agents.codex import questions
from intentd.agents.codex.app_server import AppServer, AppServerError, Message
from intentd.agents.codex.prompts import read_prompt
from intentd.agents.window import request as window_request
from intentd.agents.window.records import Agent, Window
from intentd.agents.window.relay import Answer, relay, relay_dialog

_AT_A_DIALOG = {"waitingOnApproval", "waitingOnUserInput"}


class Approvals:
    def __init__(self, app: AppServer, thread_id: str, window: Callable[[], Window | None]) -> None:
        self._app, self._thread_id, self._window = app, thread_id, window
        self._subscribed, self._has_sandbox = False, True
        self._open: dict[object, threading.Event] = {}

    def notice(self, message: Message) -> None:
        """Take one of the thread's notifications or requests."""
        method, about = message["method"], message["params"]
        if method == "thread/status/changed":
            self.follow(about["status"])
        elif method == "serverRequest/resolved":
            self._open.pop(about["requestId"], threading.Event()).set()
        elif "id" in message and message["id"] not in self._open:
            settled = self._open[message["id"]] = threading.Event()
            threading.Thread(target=self._relay, args=(message, settled), daemon=True).start()

    def follow(self, status: Message) -> None:
        """Only subscribers get prompts, but a subscription keeps a closed window's thread alive."""
        is_waiting = not _AT_A_DIALOG.isdisjoint(status.get("activeFlags", ()))
        if is_waiting and not self._subscribed and self._window():
            resumed = self._app.call("thread/resume", threadId=self._thread_id, excludeTurns=True)
            self._has_sandbox = (resumed.get("sandbox") or {}).get("type") != "dangerFullAccess"
            self._subscribed = True
        elif not is_waiting and self._subscribed:
            self._subscribed = False
            while self._open:
                self._open.popitem()[1].set()
            self._app.call("thread/unsubscribe", threadId=self._thread_id)

    def _relay(self, request: Message, settled: threading.Event) -> None:
        def withdrawn() -> bool:
            return settled.is_set() or self._window() is None

        with suppress(AppServerError):
            window = self._window()
            agent = Agent.load(window.agent) if window else None
            if agent and agent.token and (decided := self._ask(agent.token, request, withdrawn)):
                answer, reply = decided
                if answer.note and not answer.allowed:
                    self._pass_on(answer.note, request["params"].get("turnId"))
                self._app.answer(request["id"], reply)
            while not (withdrawn() or settled.wait(1)):
                pass
            if agent and agent.token and self._window() is None:
                with suppress(
                    window_request.Down
                ):  # withdrawing the prompt counted as a sign of life
                    window_request.signal(agent.token, "session_ended")
            # Reading a file change subscribes again, perhaps after the prompt has gone.
            if self._window() is None or not self._subscribed:
                self._subscribed = False
                self._app.call("thread/unsubscribe", threadId=self._thread_id)

    def _ask(
        self, token: str, request: Message, withdrawn: Callable[[], bool]
    ) -> tuple[Answer, Message] | None:
        """The user's answer, and the reply that stands for it."""
        method, about = request["method"], request["params"]
        if method == questions.METHOD and (asked := questions.read_questions(about)):
            answer = relay_dialog(token, asked, withdrawn=withdrawn)
            return (answer, questions.reply_with(about, answer.answers)) if answer else None
        if (prompt := read_prompt(method, about, self._changes)) and (window := self._window()):
            answer = relay(
                token,
                prompt.tool,
                prompt.input,
                folder=window.folder,
                withdrawn=withdrawn,
                outside_sandbox=prompt.may_leave_sandbox and self._has_sandbox,
            )
            return (answer, prompt.yes if answer.allowed else prompt.no) if answer else None
        return None

    def _pass_on(self, note: str, turn_id: str | None) -> None:
        """A refusal has no place for a reason, so the reason joins the turn as input."""
        said = [{"type": "text", "text": note}]
        with suppress(AppServerError):
            self._app.call(
                "turn/steer", threadId=self._thread_id, expectedTurnId=turn_id, input=said
            )

    def _changes(self, about: Message) -> Any:
        """The request names no file. Its item does, which only resuming shows while unfinished."""
        last_turn = {"limit": 1, "sortDirection": "desc", "itemsView": "full"}
        resumed = self._app.call(
            "thread/resume", threadId=self._thread_id, excludeTurns=True, initialTurnsPage=last_turn
        )
        turns = (resumed.get("initialTurnsPage") or {}).get("data", [])
        items = (item for turn in turns for item in turn.get("items", []))
        return next((i.get("changes") for i in items if i.get("id") == about["itemId"]), None)
