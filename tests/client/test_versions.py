import pytest

from intentd.client import ClientError
from intentd.protocol.intents import Body
from tests.support.refusals import refused


class Teleport(Body):
    """An intent of a newer client."""


Teleport.KIND = "teleport"  # set afterwards, or the broker in this process would know it too


def test_what_a_newer_broker_adds_is_ignored(broker, proxy):
    broker.owner.send_message("Hi", to="owner")

    def newer(_, reply):
        items = [item | {"kind": "teleported", "colour": 1} for item in reply.get("items", [])]
        return reply | {"items": items, "weather": "fine"}

    proxy.on_reply = newer
    assert [(i.kind, i.body["text"]) for i in proxy.client().inbox().items] == [
        ("teleported", "Hi")
    ]


def test_a_broker_that_is_too_old_is_said_to_be(proxy):
    with refused("invalid_intent"):
        proxy.client().send(Teleport())
    proxy.on_reply = lambda _, reply: reply | {"version": "0.0.0"}
    with pytest.raises(ClientError, match=r"version 0\.0\.0, too old"):
        proxy.client().send(Teleport())


def test_a_server_that_is_no_broker_is_said_to_be_none(proxy):
    proxy.on_reply = lambda *_: {"hello": "world"}
    with pytest.raises(ClientError, match="not an intentd broker"):
        proxy.client().me()
