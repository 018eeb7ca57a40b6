"""What the requests to one running server share."""

from collections.abc import Mapping
from typing import Any

from intentd.web.failed_logins import FailedLogins
from intentd.web.meter import Meter


class Site:
    """One for each port. `public_url` is the broker's, and `is_public` says that it leads here."""

    def __init__(
        self, meter: Meter, public_url: str | None, *, is_public: bool, behind_proxy: bool = False
    ) -> None:
        self.meter, self.public_url = meter, public_url
        self.is_public, self.behind_proxy = is_public, behind_proxy
        self.failed_logins = FailedLogins()


def site_of(scope: Mapping[str, Any]) -> Site:
    site: Site = scope["state"]["site"]
    return site
