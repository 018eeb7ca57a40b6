"""Real `intentd serve` processes on one database, each with a home of its own."""

import json
import os
import subprocess
from typing import NamedTuple

from intentd.client import Client
from intentd.home import Home
from tests.support.spawned import INTENTD

CONFIG = "[limits]\nintents_per_second = 0\n[notifications]\ndesktop = false\n"


class Running(NamedTuple):
    home: Home
    url: str
    process: subprocess.Popen


class Brokers:
    def __init__(self, database, folder):
        self.database, self._folder = database, folder
        self._processes, self._clients = [], []

    def start(self, *names, config=""):
        """All at the same moment."""
        homes = [Home(self._folder / name) for name in names]
        processes = [self._spawn(home, config) for home in homes]
        started = []
        for home, process in zip(homes, processes, strict=True):
            line = process.stdout.readline()
            assert line, home.server_log.read_text()
            started.append(Running(home, json.loads(line)["url"], process))
        return started

    def _spawn(self, home, config):
        home.create()
        home.config.write_text(CONFIG + config)
        env = os.environ | {"INTENTD_HOME": str(home.path), "INTENTD_DATABASE": self.database}
        command = [*INTENTD, "serve", "--port", "0", "--json"]
        with home.server_log.open("a") as log:
            process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log)
        self._processes.append(process)
        return process

    def client(self, broker, token=None):
        """The owner's, unless a token is given. It does not retry."""
        token = token or broker.home.owner_token.read_text()
        self._clients.append(Client(token, url=broker.url, retry_seconds=0))
        return self._clients[-1]

    def end(self):
        for client in self._clients:
            client.close()
        for process in self._processes:
            with process:
                process.kill()
