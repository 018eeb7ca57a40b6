"""Invited people and agents, as a hosted broker's clients."""

from typing import NamedTuple

from intentd.client import Client


class Person(NamedTuple):
    client: Client
    registrar: Client | None
    broker: object

    def agent(self, name=None, *roles, **traits):
        return self.broker.client(self.registrar.register(name, roles=roles, **traits).token)


def use(broker, code):
    given = broker.http("POST", "/login", {"code": code})
    assert given.status == 201, given.json
    join_token = given.json["join_token"]
    return Person(
        broker.client(given.json["token"]), join_token and broker.client(join_token), broker
    )


def invited(broker, name, **terms):
    return use(broker, broker.owner.invite(name, **terms).code)
