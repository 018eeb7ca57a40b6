"""Every route, declared once. Dispatch, validation and OpenAPI all read these declarations."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar, get_type_hints

from msgspec import Struct

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
Access = Literal[
    "public", "join", "participant", "host", "session", "participant or session", "runner"
]


class Route(Struct, frozen=True, kw_only=True):
    """A handler asks for what it needs by the names of its parameters: `broker`, `gateway`,
    `site`, `peer`, `caller`, `seen_hash`, the path's own, and `query` and `body`, which are
    validated against their annotations.

    A `passive` route does not count as the caller being at work, so it renews no lease. A
    `bulky` one takes a body up to the gateway's limit, and not that of an intent.
    """

    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    access: Access
    status: int
    passive: bool
    bulky: bool
    parameters: dict[str, Any]
    reply: Any

    @property
    def needs_body(self) -> bool:
        """Not if the handler has a default for it."""
        return not self.handler.__defaults__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""


class Routes(list[Route]):
    def on(
        self,
        method: str,
        path: str,
        *,
        access: Access = "participant",
        status: int = 200,
        passive: bool = False,
        bulky: bool = False,
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            parameters = get_type_hints(handler, include_extras=True)
            reply = parameters.pop("return")
            self.append(
                Route(
                    method=method,
                    path=path,
                    handler=handler,
                    access=access,
                    status=status,
                    passive=passive,
                    bulky=bulky,
                    parameters=parameters,
                    reply=reply,
                )
            )
            return handler

        return declare
