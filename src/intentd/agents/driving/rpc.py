"""The part of a driver that speaks JSON-RPC."""

from abc import abstractmethod

from intentd.agents.driving.driver import Driver, Json, Lines, as_text, part, words

_NO_SUCH_METHOD = -32601


class RpcError(Exception):
    def __init__(self, error: Json) -> None:
        super().__init__(words(error, "message"))
        self.code, self.data = error.get("code"), part(error, "data")
        self.said = f"{self} {as_text(error.get('data') or '')}".strip()


class RpcDriver(Driver):
    _calls = 0

    def call(self, lines: Lines, method: str, **params: object) -> Json:
        """Serve what the client sends meanwhile, and give the result."""
        self._calls += 1
        lines.send({"jsonrpc": "2.0", "id": self._calls, "method": method, "params": params})
        while True:
            message = lines.receive()
            if "method" in message:
                self.serve(lines, message)
            elif message.get("id") == self._calls:
                if "error" in message:
                    raise RpcError(part(message, "error"))
                return part(message, "result")

    def serve(self, lines: Lines, message: Json) -> None:
        method, params = words(message, "method"), part(message, "params")
        if "id" not in message:
            self.note(method, params)
            return
        result = self.answer(method, params)
        refusal = {"error": {"code": _NO_SUCH_METHOD, "message": "A worker does not serve this."}}
        reply = refusal if result is None else {"result": result}
        lines.send({"jsonrpc": "2.0", "id": message["id"], **reply})

    @abstractmethod
    def note(self, method: str, params: Json) -> None: ...

    @abstractmethod
    def answer(self, method: str, params: Json) -> Json | None:
        """None for a request that we do not serve."""
