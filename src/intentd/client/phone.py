"""A person's own phone."""

from intentd.client.base import BaseClient
from intentd.protocol.phone import NewPhone, PhoneStatus

# The broker makes a few requests to the ntfy server before it answers.
_SETUP_SECONDS = 60


class PhoneClient(BaseClient):
    def phone(self) -> PhoneStatus:
        return self._get("/me/phone", PhoneStatus)

    def set_up_phone(
        self, server: str, *, token: str | None = None, trust_server: bool = False
    ) -> NewPhone:
        """Make new topics on this ntfy server, and send a test. An earlier phone is replaced."""
        body = {"server": server, "token": token, "trust_server": trust_server}
        return self._call(
            "PUT", "/me/phone", NewPhone, body=body, repeatable=False, answer_seconds=_SETUP_SECONDS
        )

    def turn_phone_off(self) -> PhoneStatus:
        return self._call("DELETE", "/me/phone", PhoneStatus)
