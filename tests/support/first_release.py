"""Stores that the first release wrote, made by its own code, which comes from git's history."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

CHECKOUT = Path(__file__).resolve().parents[2]
FIRST_RELEASE = "08b051a"

# Its bench makes tasks, approvals, messages and reminders through the broker's write path.
_WRITE = """
import asyncio, json, sys
from pathlib import Path
from zoneinfo import ZoneInfo
from bench import history as h
from intentd import settings

settings.machine_zone = lambda: ZoneInfo("UTC")  # it would ask a library that we no longer have

async def send(texts):
    settings = h.Settings(limits=h.Limits(intents_per_second=0))
    async with h.running(home / "intentd.db", settings, h.WallClock()) as broker:
        owner = (await broker.readers.lookup(lambda state: state.roster()))["owner"]
        notes = [{"kind": "send_message", "to": to, "body": {"text": text}} for text in texts]
        proposed = [h.to_intent(h.validate(each, h.Envelope)) for each in notes]
        await h.intents.send_together(broker, owner, proposed)
        await h.search.find(broker, owner, h.SearchQuery(q="all"))

home, to = Path(sys.argv[1]), {"participants": ["worker"]}
h.fill(home, int(sys.argv[2]))
asyncio.run(send(json.load(sys.stdin)))
"""
_MAKE_TABLES = """
import sys
from intentd.store import schema
schema.open_for_writing(sys.argv[1]).close()
"""


def unpack(folder, *paths):
    archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", *paths])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


class FirstRelease:
    def __init__(self, folder):
        self._folder = folder
        unpack(folder, f"{FIRST_RELEASE}:src", "intentd")
        unpack(folder, FIRST_RELEASE, "bench")

    def _run(self, source, *arguments, given=None):
        command = [sys.executable, "-c", source, *map(str, arguments)]
        env = {"PATH": os.defpath, "HOME": str(self._folder)}
        subprocess.run(
            command, cwd=self._folder, env=env, input=json.dumps(given), text=True, check=True
        )

    def write(self, home, events, texts):
        """A new home with about that many events, and then a message for each text."""
        self._run(_WRITE, home, events, given=texts)
        return home / "intentd.db"

    def copy_to_postgres(self, file, url):
        """What its `import` leaves, only sooner: every row but those of the search index."""
        self._run(_MAKE_TABLES, url)
        with closing(sqlite3.connect(file)) as source, psycopg.connect(url) as target:
            target.execute("DELETE FROM log_head")
            tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
            for (table,) in target.execute(tables).fetchall():
                if not table.startswith(("search_", "intentd_")):
                    with target.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        for row in source.execute(f"SELECT * FROM {table}"):
                            copy.write_row(row)
