"""Sending a reply's head and body in one packet.

Through ASGI's two messages uvicorn writes them apart, which costs a second system call and wakes
the client twice.
"""

from starlette.types import Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

_JSON_REPLY = b"%bcontent-length: %d\r\ncontent-type: application/json\r\n\r\n%b"


def send_json_at_once(send: Send, status: int, body: bytes) -> bool:
    """False, with nothing sent, in each of the rare cases that uvicorn treats specially."""
    cycle = getattr(send, "__self__", None)
    if (
        type(cycle) is not RequestResponseCycle
        or cycle.disconnected
        or cycle.flow.write_paused
        or not cycle.keep_alive
        or cycle.scope["method"] == "HEAD"
    ):
        return False
    cycle.response_started = cycle.response_complete = True
    cycle.waiting_for_100_continue = False
    cycle.transport.write(_JSON_REPLY % (STATUS_LINE[status], len(body), body))
    cycle.message_event.set()
    cycle.on_response()
    return True
