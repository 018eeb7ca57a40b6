"""The real server and store in a thread of the test's process, on a clock that the test moves."""

import asyncio
import http.client
import json
import threading
from concurrent.futures import Future
from typing import Any, NamedTuple

from intentd.client import Client
from intentd.home import Home
from intentd.server.daemon import serving
from intentd.server.subjects import fold
from intentd.store import verify
from tests.support.clock import ManualClock


class Response(NamedTuple):
    status: int
    json: Any
    headers: http.client.HTTPMessage


def request(url, method, path, body=None, *, token=None, headers=None):
    """One request, with no retry and no typing. Bytes are sent as they are."""
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    sent = {"Authorization": f"Bearer {token}"} if token else {}
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    try:
        connection.request(method, path, payload, sent | (headers or {}))
        response = connection.getresponse()
        return Response(response.status, json.loads(response.read()), response.headers)
    finally:
        connection.close()


class HostedBroker:
    # With `--postgres`, this gives the URL of a new store.
    new_database = None

    def __init__(self, folder, config="", clock=None, database=None):
        self.home = Home(folder)
        self.clock = clock or ManualClock()
        self.home.create()
        self._configure(config)
        if database := database or (self.new_database and self.new_database()):
            self.home.use_database(database)
            self.home.remember_database()
        self._thread = None
        self._clients = []

    def _configure(self, config):
        """Unless a test asks for notifications, none may reach the developer's desktop."""
        quiet = "" if "[notifications]" in config else "\n[notifications]\ndesktop = false\n"
        self.home.config.write_text(config + quiet)

    def start(self):
        ready = Future()

        async def serve():
            async with serving(self.home, 0, self.clock) as (broker, url):
                ready.set_result((asyncio.get_running_loop(), broker, url))
                await broker.stop_requested.wait()

        def run():
            try:
                asyncio.run(serve())
            except BaseException as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._loop, self.core, self.url = ready.result(60)
        self._thread = thread
        self.owner = self.client(self.home.owner_token.read_text())
        self.join_token = self.home.join_token.read_text()
        return self

    def stop(self):
        if self._thread and self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.core.stop_requested.set)
            self._thread.join(60)
            assert not self._thread.is_alive()
        self._thread = None
        for client in self._clients:
            client.close()

    def restart(self, *, down_seconds=0, config=None):
        self.stop()
        if config is not None:
            self._configure(config)
        self.clock.sleep(down_seconds)
        self.start()

    def run(self, coroutine):
        """Run a coroutine on the broker's own loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def advance(self, seconds):
        """Let time pass, and return once every timer that is due has fired."""
        self.clock.advance(seconds)
        self.run(self.core.timekeeper.tick())

    def sleep(self, seconds):
        self.clock.sleep(seconds)
        self.run(self.core.timekeeper.tick())

    def client(self, token):
        """A client that follows the broker through restarts, and does not hide a 429 or 503."""
        client = Client(token, home=self.home.path, start_broker=False, retry_seconds=0)
        self._clients.append(client)
        return client

    def join(self, name, *roles, **traits):
        credentials = self.owner.register(name, roles=roles, **traits)
        self.owner.save_token(credentials)
        return self.client(credentials.token)

    def http(self, method, path, body=None, *, token=None, headers=None):
        return request(self.url, method, path, body, token=token, headers=headers)

    def verify(self):
        return verify.verify(self.home.store, fold, lambda *_: None)
