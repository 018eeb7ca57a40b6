"""One-way notices to chat services, through Apprise."""

import asyncio
import logging
import re

from intentd.server.notifying.news import Notice
from intentd.text.notices import fitted
from intentd.text.quoting import one_line

# How a text calls on everyone: `@everyone` and `<@&1>` in Discord, `<at ...>` in Lark, `<!here>`
# in Slack. A joiner, which has no width, makes each of them plain text.
_MENTION = re.compile(r"@(?=everyone|here|all\b|channel)|<(?=[@!#]|at\b)", re.IGNORECASE)
_JOINER = "\u2060"

logger = logging.getLogger(__name__)


async def send(url: str, notice: Notice) -> None:
    await asyncio.to_thread(_send, url, notice)


def _send(url: str, notice: Notice) -> None:
    """The URL is its own password, so only its scheme is ever logged."""
    import apprise

    logging.getLogger("apprise").disabled = True  # its warnings quote URLs and replies
    service, scheme = apprise.Apprise(), url.partition(":")[0]
    text = f"{one_line(notice.title, 200)}\n{fitted(notice.body).text}".strip()
    plain = _MENTION.sub(rf"\g<0>{_JOINER}", text)
    if not service.add(url):
        logger.warning("Apprise cannot read the %s:// URL in `notifications.apprise`.", scheme)
    # With no title, since Apprise escapes only the body for some services.
    elif not service.notify(plain, body_format=apprise.NotifyFormat.TEXT):
        logger.warning("A notice to the %s:// URL in `notifications.apprise` failed.", scheme)
