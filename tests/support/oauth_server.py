"""An MCP server behind OAuth, with its own authorization server, in the test's process.

`whoami` quotes its caller's token, and `publish` needs the scope `write`. The person always agrees.
A refresh token works once.
"""

import base64
import hashlib
import json
import secrets
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.tool_server import tool

TOOLS = [tool("whoami", annotations={"readOnlyHint": True}), tool("publish")]


def browse(address):
    """Where a browser that opens this address is sent next."""
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc)
    try:
        connection.request("GET", f"{parts.path}?{parts.query}")
        return connection.getresponse().headers["location"]
    finally:
        connection.close()


def log_in(owner, provider, **registration):
    address = owner.begin_login(provider, "http://127.0.0.1:9/callback", **registration)
    return owner.finish_login(provider, browse(address))


class OAuthServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        # Each code or token, with what it was given for.
        self.codes, self.access, self.refresh = {}, {}, {}
        self.secrets, self.grants, self.calls, self.authorized = [], [], [], []
        self.expires_in, self.is_down = 3600, False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def expire(self):
        self.access.clear()

    def revoke(self):
        self.access.clear()
        self.refresh.clear()

    def mint(self, table, value):
        # Plain words, so that only knowing the token can keep it out of a text.
        table[secret := f"plain-words-number-{secrets.randbelow(10**9)}-end"] = value
        self.secrets.append(secret)
        return secret


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"content-type": "application/json"}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def do_GET(self):
        server, (_, _, path, query, _) = self.server, urlsplit(self.path)
        if path == "/resource":
            self.reply(200, {"resource": server.url, "authorization_servers": [server.origin]})
        elif path == "/.well-known/oauth-authorization-server":
            ends = {"authorization": "authorize", "token": "token", "registration": "register"}
            named = {f"{name}_endpoint": f"{server.origin}/{end}" for name, end in ends.items()}
            self.reply(200, named | {"issuer": server.origin, "response_types_supported": ["code"]})
        elif path == "/authorize":
            server.authorized.append(asked := dict(parse_qsl(query)))
            back = urlencode({"code": server.mint(server.codes, asked), "state": asked["state"]})
            self.reply(302, location=f"{asked['redirect_uri']}?{back}")
        else:
            self.reply(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.path == "/register":
            self.reply(201, json.loads(body) | {"client_id": "registered"})
        elif self.path == "/token":
            self.give_tokens(dict(parse_qsl(body)))
        else:
            self.serve_mcp(json.loads(body))

    def give_tokens(self, form):
        server = self.server
        if server.is_down:
            return self.reply(503)
        server.grants.append(form["grant_type"])
        if form["grant_type"] == "refresh_token":
            scope = server.refresh.pop(form["refresh_token"], None)
        else:
            asked = server.codes.pop(form["code"], {})
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
            is_right = (proof, form["resource"]) == (asked.get("code_challenge"), server.url)
            scope = asked["scope"] if is_right else None
        if scope is None:
            return self.reply(400, {"error": "invalid_grant"})
        tokens = {
            "access_token": server.mint(server.access, scope),
            "refresh_token": server.mint(server.refresh, scope),
        }
        return self.reply(200, tokens | {"token_type": "Bearer", "expires_in": server.expires_in})

    def serve_mcp(self, message):
        server, name = self.server, message.get("params", {}).get("name")
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        where = f'resource_metadata="{server.origin}/resource"'
        if token not in server.access:
            return self.reply(401, www_authenticate=f'Bearer {where}, scope="read"')
        if name == "publish" and "write" not in server.access[token].split():
            demand = f'Bearer error="insufficient_scope", scope="write", {where}'
            return self.reply(403, www_authenticate=demand)
        match message["method"]:
            case "server/discover":
                result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            case "tools/list":
                result = {"tools": TOOLS}
            case _:
                server.calls.append(name)
                said = f"Call {len(server.calls)} came with {token}."
                result = {"content": [{"type": "text", "text": said}]}
        return self.reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": result})
