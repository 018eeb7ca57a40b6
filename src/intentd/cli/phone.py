"""`intentd phone`, `phone setup` and `phone off`"""

import io
import sys
from urllib.parse import urlsplit

import click

from intentd.cli import parameters as p
from intentd.cli.context import Invocation, speaks
from intentd.cli.groups import Group
from intentd.client import Refusal
from intentd.protocol.phone import NewPhone, Phone, server_url
from intentd.remote import is_loopback
from intentd.text.phrases import ago

_HOW_TO_SET_UP = "`intentd phone setup` sends decisions to your phone."


@click.group(cls=Group, invoke_without_command=True)
@speaks
def phone(session: Invocation) -> None:
    """Decide from your phone, through the ntfy app. Alone, it says how that stands."""
    if click.get_current_context().invoked_subcommand is None:
        found = session.client().phone()
        session.emit(found, _standing(found.phone) if found.phone else f"Off. {_HOW_TO_SET_UP}")


def _standing(found: Phone) -> str:
    sent = f"The last notice went {ago(found.last_sent_at)}." if found.last_sent_at else ""
    lines = [f"On, through {found.server}. {sent}".strip(), _buttons(found)]
    if found.trouble:
        lines.append(f"Notices are waiting: {found.trouble}.")
    if not found.is_listening:
        lines.append("The broker cannot hear the buttons just now. It will catch up when it can.")
    return "\n".join(lines)


def _buttons(found: Phone) -> str:
    if found.may_approve:
        return "The buttons approve, reject and answer."
    return "The only button is Reject. To approve as well, set it up again with --trust-server."


@phone.command()
@click.option(
    "--server",
    metavar="URL",
    type=p.Typed("url", server_url),
    help="An ntfy server. Default: the first of `notifications.phone_servers`, https://ntfy.sh.",
)
@click.option("--token", help="An access token, for a server with access control.")
@click.option("--trust-server", is_flag=True, help="Let whoever can read the topic approve as you.")
@speaks
def setup(session: Invocation, server: str | None, token: str | None, trust_server: bool) -> None:
    """Connect a phone: send a test, and print a QR code for the ntfy app.

    It replaces any earlier one. Without a terminal, say whose phone it is: --as owner.
    """
    client = session.client(decides=True)
    if not (server := server or next(iter(client.phone().servers), None)):
        raise Refusal(
            "not_permitted",
            "`notifications.phone_servers` is empty, so there is no default server.",
            "The owner can add one there, or name one with --server.",
        )
    made = client.set_up_phone(server, token=token, trust_server=trust_server)
    session.emit(made, lambda: _instructions(made, has_token=bool(token)))


def _instructions(made: NewPhone, *, has_token: bool) -> str:
    found, place = made.phone, urlsplit(made.phone.server)
    readers = [f"whoever runs {place.hostname} and any push service that it uses"]
    readers.append("those whom it gives access" if found.is_private else "anyone who has the topic")
    if place.scheme == "http" and not is_loopback(place.hostname or ""):
        readers.append("anyone on the network, since http:// is not encrypted")
    lines = [
        _qr_code(made.link),
        "Install the ntfy app. On Android, scan this code. On an iPhone, subscribe by hand to:",
        f"  server  {found.server}",
        f"  topic   {made.topic}",
        "A test is waiting there. Keep the topic secret; it is not shown again.",
        "",
        "What leaves the broker: each decision that waits for you, with its command, arguments or "
        "question and the names of its agent and project; your reminders; and news of stopped "
        "agents, failed hooks and spent budgets. Known kinds of credential are masked.",
        f"Who could read it, and press the buttons: {'; '.join(readers)}.",
    ]
    if has_token and not found.is_private:
        lines.append("The server lets anyone read the topic, so your token does not protect it.")
    if found.buttons_carry_token:
        lines.append("The buttons carry your token, so those readers can see that too.")
    return "\n".join([*lines, _buttons(found), "`intentd phone off` ends it."])


def _qr_code(link: str) -> str:
    """White on black whatever the terminal's colours, since a scanner needs to know which."""
    import segno

    drawn = io.StringIO()
    segno.make(link, micro=False).terminal(drawn, compact=True, border=2)
    text = drawn.getvalue()
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        return f"This terminal cannot draw a QR code. Its link is {link}\n"
    return "".join(
        click.style(line, fg="bright_white", bg="black") + "\n" for line in text.splitlines()
    )


@phone.command()
@speaks
def off(session: Invocation) -> None:
    """Send nothing more, and make every button useless.

    Without a terminal, say whose phone it is: --as owner.
    """
    client = session.client(decides=True)
    was_on = client.phone().phone is not None
    words = (
        "Your phone is off. You can unsubscribe in the app." if was_on else "It was off already."
    )
    session.emit(client.turn_phone_off(), words)
