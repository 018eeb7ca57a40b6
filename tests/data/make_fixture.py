"""Store a sample of today's format: python scripts/isolated.py python -m tests.data.make_fixture

Run it when a format is added. Once a format has been released, its sample never changes.
"""

import gzip
import io
import json
import tempfile
from contextlib import chdir
from pathlib import Path

from intentd.client import Rule
from intentd.store import schema, transfer
from tests.data.lived_in import live_in
from tests.subjects.changes.conftest import Road
from tests.support.hosted import HostedBroker
from tests.support.scripted_runner import ScriptedRunner

FORMATS = Path(__file__).with_name("formats")


def land_a_change(broker):
    road = Road(broker.owner, ScriptedRunner(broker))
    road.set(review="other")
    task_id = road.through_checks()
    road.review("approve")
    road.decide(task_id)
    road.runner.step(task_id).land()
    road.runner.tidy()


def walk_away(gate):
    owner, alice = gate.owner, gate.alice
    owner.add_rule(Rule(effect="deny", command="git push --force"), everywhere=True, text="No")
    for _ in range(2):
        asked = alice.request_permission("ls", tool="Bash", input={"command": "ls"})
        if asked.recipients:
            owner.approve_always(asked.approval_id)
    owner.answer_question(alice.ask_question("Which?", to="owner").approval_id, "Teal")
    alice.send_signal("built")
    alice.send_message("Long enough to be compressed. " * 100, to="owner")
    owner.mark_digest_seen(owner.digest().through)


def prune_a_prompt(broker):
    """First, so that what follows is kept."""
    asked = broker.join("dan").request_permission("make", tool="Bash", input={"command": "make"})
    broker.owner.respond_approval(asked.approval_id, "rejected")
    broker.advance(1)
    [step] = broker.owner.pruning_steps(broker.clock.now())
    assert step.erased


def main():
    # A call records its folder, which must not be the checkout of whoever runs this.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        broker = HostedBroker(Path(scratch, "home"))
        (broker.home.path / "broker.name").write_text("sample")
        prune_a_prompt(broker.start())
        gate = live_in(broker, Path(scratch))
        land_a_change(broker)
        walk_away(gate)
        cursor = gate.bob.inbox().cursor
        broker.stop()
        exported = io.BytesIO()
        audit = transfer.export(broker.home.database, exported, lambda *_: None)
        stored = broker.home.database.read_bytes()
    folder = FORMATS / str(len(schema.migrations()))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "intentd.db.gz").write_bytes(gzip.compress(stored, mtime=0))
    (folder / "export.jsonl.gz").write_bytes(gzip.compress(exported.getvalue(), mtime=0))
    expected = {"events": audit.events, "head": audit.head, "bobs_cursor": cursor, "erased": 2}
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    main()
