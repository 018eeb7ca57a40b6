"""Keeping other pages from using the cookie. Those on another port of localhost are same-site."""

from starlette.requests import HTTPConnection

from intentd.protocol.problems import Refusal
from intentd.web.guard import check_site


def check(connection: HTTPConnection) -> None:
    """Another page may link here, and nothing more. A change or a socket must name our origin."""
    check_site(connection.scope)
    headers = connection.headers
    from_elsewhere = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    if connection.scope.get("method") in ("GET", "HEAD"):
        allowed = not from_elsewhere or headers.get("sec-fetch-dest") == "document"
    else:
        allowed = not from_elsewhere and "origin" in headers
    if not allowed:
        raise Refusal(
            "forbidden_origin",
            "The request did not come from one of the console's own pages.",
            "Use the console itself. Programs use the API, with a token.",
        )
