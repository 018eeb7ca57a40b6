"""Calls that a client has asked to have run as tasks, as revision 2025-11-25 allows."""

import os
import threading
import time
from dataclasses import dataclass, field

from intentd.mcp_wire import messages
from intentd.mcp_wire.messages import Json
from intentd.mcp_wire.served_call import Peer, ToolCall
from intentd.mcp_wire.stdio_peer import Message

CAPABILITY: Json = {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}
METHODS = ("tasks/get", "tasks/result", "tasks/cancel", "tasks/list")

_POLL_MS = 500
_MOST_ENDED = 100


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass
class _Task:
    task_id: str
    call: ToolCall
    created_at: str = field(default_factory=_now)
    ended_at: str | None = None

    @property
    def status(self) -> str:
        if self.call.is_cancelled:
            return "cancelled"
        if self.call.result is None:
            return "working"
        return "failed" if self.call.result.get("isError") else "completed"

    def shown(self) -> Json:
        if self.status != "working":
            self.ended_at = self.ended_at or _now()
        return {
            "taskId": self.task_id,
            "status": self.status,
            "createdAt": self.created_at,
            "lastUpdatedAt": self.ended_at or self.created_at,
            "ttl": None,
            "pollInterval": _POLL_MS,
        }


class Tasks:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._tasks: dict[str, _Task] = {}

    @property
    def calls(self) -> list[ToolCall]:
        return [each.call for each in list(self._tasks.values()) if each.status == "working"]

    def begin(self, message: Message, call: ToolCall) -> None:
        ended = [key for key, each in self._tasks.items() if each.status != "working"]
        for key in ended[:-_MOST_ENDED]:
            del self._tasks[key]
        task = _Task(os.urandom(16).hex(), call)
        self._tasks[task.task_id] = task
        call.detach()
        call.related = {messages.RELATED_TASK: {"taskId": task.task_id}}
        message.answer({"task": task.shown()})

    def take(self, message: Message) -> None:
        if message.method == "tasks/list":
            message.answer({"tasks": [each.shown() for each in self._tasks.values()]})
        elif (task := self._tasks.get(str(message.given("taskId")))) is None:
            message.refuse(messages.INVALID_PARAMS, "There is no such task.")
        elif message.method == "tasks/result":
            threading.Thread(target=self._give_result, args=(message, task), daemon=True).start()
        elif message.method == "tasks/get":
            message.answer(task.shown())
        elif task.status == "working":
            task.call.cancel()
            message.answer(task.shown())
        else:
            message.refuse(messages.INVALID_PARAMS, f"That task is already {task.status}.")

    def _give_result(self, message: Message, task: _Task) -> None:
        with self._peer.changed:
            self._peer.changed.wait_for(lambda: task.status != "working")
        if task.call.is_cancelled:
            message.refuse(messages.INVALID_PARAMS, "That task was cancelled.")
        else:
            task.call.answer(message, task.call.related)
