"""Asking OpenCode 2 whether it loads our plugin.

`opencode plugin list` answers before any plugin has loaded, so we ask a private server. The shared
service would also keep the variables of this trial.
"""

import base64
import json
import secrets
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from intentd.agent_shell import SERVER
from intentd.agents.config import programs
from intentd.agents.config.client_config import Inquiry


def of_version_2() -> Inquiry:
    password = secrets.token_urlsafe()

    def is_yes(server: programs.Program) -> bool:
        deadline = time.monotonic() + programs.ANSWER_SECONDS
        try:
            url = server.next_object()["url"]
            while not (plugins := _plugins(url, password)) and time.monotonic() < deadline:
                time.sleep(0.1)
            return any((p.get("id"), p["state"]["status"]) == (SERVER, "active") for p in plugins)
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise programs.Misbehaved("did not list its plugins") from error

    return Inquiry(["serve", "--stdio", "--port", "0"], is_yes, {"OPENCODE_PASSWORD": password})


def _plugins(url: str, password: str) -> Any:
    """Empty until they have all loaded or failed."""
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=programs.ANSWER_SECONDS)) as server:
        server.request("GET", "/api/plugin", headers={"Authorization": f"Basic {login}"})
        return json.load(server.getresponse())["data"]
