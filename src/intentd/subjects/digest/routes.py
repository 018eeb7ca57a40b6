"""The routes of the digest."""

from functools import partial

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.submit import anyone, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import digest as wire
from intentd.protocol.problems import Refusal
from intentd.subjects.digest import reads, rules
from intentd.web.routes import Routes

routes = Routes()


def _require_human(caller: Participant) -> None:
    if caller.kind != "human":
        raise Refusal("not_permitted", "The digest is for people.", "An agent reads its status.")


@routes.on("GET", "/digest")
async def read_digest(broker: Broker, caller: Participant, query: wire.DigestQuery) -> wire.Digest:
    """What has happened since `since`, or since you last looked. For a person."""
    _require_human(caller)
    return await broker.readers.scan(partial(reads.read, broker, caller, query.since))


@routes.on("POST", "/digest/seen")
async def mark_digest_seen(broker: Broker, caller: Participant, body: wire.Seen) -> wire.Seen:
    """Say that you have looked at a digest, so that your next one starts after it."""
    _require_human(caller)

    def job(transaction: Transaction) -> wire.Seen:
        head, now = transaction.head.event_id, transaction.world.now
        if entries := rules.mark_read(transaction.state, caller.name, body.through, head, now):
            transaction.append(entries)
        return body

    return await submit(broker, caller, "read the digest", job, may=anyone)
