"""The routes by which a person sets up their own phone. No agent can use them."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from intentd.kernel.broker import Broker
from intentd.kernel.identity import require_unrevoked
from intentd.kernel.records import Participant
from intentd.kernel.rights import require_user
from intentd.kernel.submit import a_user, submit
from intentd.kernel.transaction import Transaction
from intentd.protocol import phone as views
from intentd.protocol.phone_facts import PhoneSetUp, PhoneTurnedOff
from intentd.protocol.problems import Refusal
from intentd.remote import is_loopback
from intentd.server.notifying.phone import messages, ntfy, records
from intentd.server.notifying.phone.quota import Quota
from intentd.server.notifying.phone.records import Phone, Progress
from intentd.server.notifying.phone.service import Phones, may_use
from intentd.store import tokens
from intentd.store.entries import Entry
from intentd.web.routes import Routes

routes = Routes()

_ACTION = "use a phone"
_NOT_LISTED = "its server is no longer in `notifications.phone_servers`"


@routes.on("GET", "/me/phone")
async def read_phone(broker: Broker, caller: Participant) -> views.PhoneStatus:
    """How your phone stands. For the owner or an invited person."""
    require_user(caller, _ACTION)
    phone = await broker.readers.lookup(lambda state: records.of(state.db, caller.name))
    servers = broker.settings.notifications.phone_servers
    return views.PhoneStatus(phone=_present(broker, phone) if phone else None, servers=servers)


@routes.on("PUT", "/me/phone")
async def set_up_phone(
    broker: Broker, caller: Participant, body: views.PhoneSetup
) -> views.NewPhone:
    """Make new topics on an ntfy server, and send a test. For the owner or an invited person."""
    require_user(caller, _ACTION)
    settings = broker.settings.notifications
    if not may_use(settings, caller.name, body.server):
        raise Refusal(
            "not_permitted",
            f"This broker sends only through: {', '.join(settings.phone_servers) or 'no server'}.",
            "The owner can add a server to `notifications.phone_servers`.",
        )
    broker.rate_limit.charge(caller.name, 1)
    try:
        async with ntfy.connected(body.server, body.token) as server:
            phone = await _tried(broker, caller.name, body, server)
    except ntfy.NtfyError as error:
        detail = f"The phone was not set up through {body.server}: {error}."
        raise Refusal("ntfy_unavailable", detail, "Mend that, and set it up again.") from None

    def job(transaction: Transaction) -> None:
        require_unrevoked(transaction.state, caller)
        facts = PhoneSetUp(may_approve=phone.may_approve)
        event = transaction.append([Entry(facts=facts, sender=caller.name, private=True)])
        progress = replace(phone.progress, alerted_through=event.event_id)
        records.put_progress(transaction.db, phone, progress)

    await submit(broker, caller, _ACTION, job, may=a_user, cost=0)
    scheme, _, place = phone.server.partition("://")
    link = f"ntfy://{place}/{phone.topic}?display=intentd" + "&secure=false" * (scheme == "http")
    return views.NewPhone(phone=_present(broker, phone), topic=phone.topic, link=link)


async def _tried(broker: Broker, person: str, asked: views.PhoneSetup, server: ntfy.Ntfy) -> Phone:
    """A token alone proves nothing: the public server takes one, and still lets anyone read."""
    # In the form of a token, so that they are masked wherever someone pastes them.
    topic, answer_topic = tokens.mint(), tokens.mint()
    await server.require_read(answer_topic)
    is_private = needs_token = False
    if asked.token:
        is_private = not await server.lets_strangers_read(topic)
        needs_token = not await server.lets_strangers_write(answer_topic)
    if needs_token and not is_private:
        raise ntfy.NtfyError("the buttons would carry your token, on a topic that anyone can read")
    place = urlsplit(asked.server)
    is_unseen = place.scheme == "https" or is_loopback(place.hostname or "")
    daily_messages, now = await server.daily_messages(), broker.clock.now()
    phone = Phone(
        person=person,
        server=asked.server,
        token=asked.token,
        topic=topic,
        answer_topic=answer_topic,
        is_private=is_private,
        may_approve=asked.trust_server or (is_private and is_unseen),
        buttons_carry_token=needs_token,
        daily_messages=daily_messages,
        set_up_at=now,
        progress=Progress(
            alerted_through=0, allowance=Quota.of(daily_messages).burst, counted_at=now, sent_at=now
        ),
    )
    await server.publish(messages.test(phone))
    return phone


@routes.on("DELETE", "/me/phone")
async def turn_phone_off(broker: Broker, caller: Participant) -> views.PhoneStatus:
    """Forget your phone's topics, token and codes. For the owner or an invited person."""

    def job(transaction: Transaction) -> None:
        if records.of(transaction.db, caller.name):
            records.drop(transaction.db, caller.name)
            transaction.append([Entry(facts=PhoneTurnedOff(), sender=caller.name, private=True)])

    await submit(broker, caller, _ACTION, job, may=a_user, cost=0)
    return views.PhoneStatus(phone=None, servers=broker.settings.notifications.phone_servers)


def _present(broker: Broker, phone: Phone) -> views.Phone:
    is_allowed = may_use(broker.settings.notifications, phone.person, phone.server)
    return views.Phone(
        server=phone.server,
        may_approve=phone.may_approve,
        is_private=phone.is_private,
        buttons_carry_token=phone.buttons_carry_token,
        set_up_at=phone.set_up_at,
        last_sent_at=phone.progress.sent_at,
        is_listening=is_allowed and broker.part(Phones).is_listening(phone),
        trouble=phone.progress.trouble if is_allowed else _NOT_LISTED,
    )
