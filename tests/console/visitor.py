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

    def link(self, words):
        """The page that the first link with these words leads to, as `Visitor.get` takes it."""
        found = re.search(f'<a [^>]*?href="/console/[^/"?]*([^"#]*)[^>]*>[^<]*{words}', self.text)
        return found and html.unescape(found[1])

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


def submit(visitor, page, action, *, nth=0, button=None, status=200, **typed):
    """Send a form as a browser would, with what it shows and what is `typed`."""
    form = re.findall(f'"post" action="[^"]*{action}"(.*?)</form>', visitor.get(page).text, re.S)[
        nth
    ]
    sent = fields_of(form, button) | typed
    headers = {"Origin": visitor.broker.url, "Accept": "application/json"}
    reply = visitor.post(action, headers, **sent)
    assert reply.status == status, reply.text
    return reply.text


def fields_of(form, button=None):
    inputs = re.findall(r"<input [^>]*>", form)
    sent = [each for each in inputs if "checked" in each or not re.search("checkbox|radio", each)]
    sent += re.findall(f"<button[^>]*>(?={button}<)", form) if button else []
    for name, options in re.findall(r'<select name="([^"]+)"(.*?)</select>', form, re.S):
        found = re.findall("<option[^>]*>", options)
        sent.append(f'name="{name}"' + next((e for e in found if "selected" in e), found[0]))
    named = (re.search(r'name="([^"]+)"[^>]*? value="([^"]*)"', each) for each in sent)
    return {html.unescape(each[1]): html.unescape(each[2]) for each in named if each}
