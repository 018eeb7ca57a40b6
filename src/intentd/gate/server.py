"""Serving what one provider has pinned, over stdio."""

import threading
from typing import NoReturn

from intentd.client import ClientError, Refusal
from intentd.gate import calls
from intentd.gate.caller import Caller
from intentd.gate.calls import Calls
from intentd.gate.listing import Listing
from intentd.mcp_wire import served_tasks
from intentd.mcp_wire.messages import Json
from intentd.mcp_wire.server import Server, ToolCall, refuse_to_start
from intentd.text.quoting import one_line


class _Gate(Server):
    def __init__(self, provider: str, client: str, name: str | None) -> None:
        about = {"name": provider, "title": f"{provider}, through intentd"}
        super().__init__(about, tools_may_change=True)
        self._listing = Listing(provider)
        self._calls = Calls(self._listing, Caller(client, name), self.announce)

    def instructions(self) -> str | None:
        return self._listing.pinned.instructions

    def tools(self) -> list[Json]:
        return list(self._listing.current().tools)

    def capabilities(self) -> Json:
        pinned = self._listing.pinned
        usual = {"taskSupport": "forbidden"}
        has_tasks = any(each.get("execution", usual) != usual for each in pinned.tools)
        tasks = {"tasks": served_tasks.CAPABILITY} if has_tasks else {}
        return super().capabilities() | pinned.capabilities | tasks

    def listed(self, key: str) -> list[Json]:
        pinned = self._listing.current()
        return pinned.prompts if key == "prompts" else pinned.resource_templates

    def call(self, call: ToolCall) -> Json:
        return self._calls.run(call)

    def announce_pins(self) -> None:
        for _ in self._listing.changes():
            for kind in self.capabilities().keys() & {"tools", "prompts", "resources"}:
                self.announce(f"notifications/{kind}/list_changed", {})


def serve(provider: str, client: str, name: str | None) -> NoReturn:
    """Serve until stdin closes or a signal comes. Calls that are under way are then withdrawn."""
    try:
        gate = _Gate(provider, client, name)
    except (ClientError, Refusal, OSError) as error:
        cause = f"{error.detail} {error.hint}" if isinstance(error, Refusal) else str(error)
        refuse_to_start(one_line(f"intentd gate {provider}: {cause}"))
    threading.Thread(target=gate.announce_pins, daemon=True).start()
    threading.Thread(target=calls.drop_old_records, daemon=True).start()
    gate.serve()
