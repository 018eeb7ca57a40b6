"""A browser without scripts: its cookies, and one request at a time."""

import html
import http.client
import re
from typing import NamedTuple
from urllib.parse import urlencode


class Reply(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def words(self):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.text)).split())

    def field(self, name):
        return re.search(f'name="{name}" value="([^"]*)"', self.text)[1]


class Visitor:
    def __init__(self, broker, client=None):
        self.broker, self.home, self.cookies = broker, "/console", {}
        if client:
            self.entered = self.follow(client.console_link())

    def follow(self, link, method="GET"):
        reply = self.send(method, link.removeprefix(self.broker.url))
        for cookie in reply.headers.get_all("Set-Cookie", ()):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name], self.home = value, reply.headers["Location"]
        return reply

    @property
    def cookie(self):
        return "; ".join(map("=".join, self.cookies.items()))

    def get(self, path="", **headers):
        return self.send("GET", self.home + path, headers=headers)

    def post(self, path, headers=None, **fields):
        headers = {"Origin": self.broker.url} if headers is None else headers
        return self.send("POST", self.home + path, urlencode(fields), headers)

    def send(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.broker.url.removeprefix("http://"), timeout=60)
        try:
            connection.request(method, path, body, {"Cookie": self.cookie} | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.read().decode(), response.headers)
        finally:
            connection.close()
