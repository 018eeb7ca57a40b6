"""A team broker's URL means the same however it is written."""

import pytest

from intentd.client import Client
from tests.server.team.conftest import (
    files,  # noqa: F401
    server,  # noqa: F401
    spawned,  # noqa: F401
)


@pytest.mark.parametrize("written", ["https://localhost:{}/", "HTTPS://LocalHost:{}"])
def test_its_private_ca_still_vouches_for_it(server, tmp_path, written):  # noqa: F811
    server.log_in(tmp_path / "laptop", "dana").close()
    with Client.user(url=written.format(server.port), home=tmp_path / "laptop") as dana:
        assert dana.console_link().startswith(f"{server.url}/")
