"""The ways in which a provider fails."""

from typing import Literal

Code = Literal[
    "provider_unavailable",
    "provider_crashed",
    "provider_timeout",
    "provider_flooding",
    "provider_garbled",
    "result_too_large",
    "discovery_failed",
]

LONGEST_SAID = 2000

SIGN_IN = "a sign-in such as OAuth (HTTP status 401)"


class UpstreamError(Exception):
    """`detail` is our own words. `said` is the provider's, and so has yet to meet the firewall.

    `sent` is false only when the call certainly did not reach the provider. `need` is set
    when it failed for want of something that the gateway cannot give.
    """

    def __init__(
        self, code: Code, detail: str, sent: bool, said: str = "", need: str | None = None
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.sent = sent
        self.said = said[-LONGEST_SAID:]
        self.need = need

    def with_sent(self, sent: bool) -> "UpstreamError":
        return UpstreamError(self.code, self.detail, sent, self.said, self.need)


def too_large(max_bytes: int) -> UpstreamError:
    detail = f"The provider sent a message over the limit of {max_bytes:,} bytes."
    return UpstreamError("result_too_large", detail, True)


def garbled(said: bytes) -> UpstreamError:
    detail = "The provider sent something that is not an MCP message."
    return UpstreamError("provider_garbled", detail, True, excerpt(said))


def excerpt(said: bytes) -> str:
    return said[:LONGEST_SAID].decode(errors="replace").strip()
