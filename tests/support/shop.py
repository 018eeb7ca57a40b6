"""A home and a repository, with a real broker and runner, and scripted agents as the workers."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from shutil import rmtree

from intentd.client import Client
from intentd.home import Home
from intentd.server.subjects import fold
from intentd.store import verify
from tests.isolation import require_isolation, require_program
from tests.support.observing import eventually
from tests.support.process_handles import ends_within, handle_on, kill

AGENT = Path(__file__).with_name("scripted_agent.py")
PATIENCE_SECONDS = 120
SUBMITS = """
def turn(agent):
    agent.write(f"{agent.task_id}.txt", "done\\n")
    agent.submit()
"""


def _parent_of(pid):
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return None


class Shop:
    def __init__(self):
        require_isolation()
        require_program("git")
        self.root = Path(tempfile.mkdtemp(prefix="shop")).resolve()
        self.user_home, self.project = self.root / "user", self.root / "project"
        self.home = Home(self.user_home / ".local/share/intentd")
        self.project.mkdir()
        self.home.create()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.user_home), "LANG": "C.UTF-8"}
        self.env["KF_RULE_CACHE_DIR"] = os.environ["KF_RULE_CACHE_DIR"]
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "--global", "user.name", "User")
        self.git("config", "--global", "user.email", "user@example.com")
        self.commit({"README.md": "A project.\n"})

    def set_up(self, script=SUBMITS, workers="", clients=("one", "two"), config=""):
        """`workers` is the text of that table. Every client follows the one script."""
        self.script(script)
        declared = "".join(
            f"[workers.clients.{name}]\n"
            "acp = "
            f"{json.dumps([sys.executable, str(AGENT), str(self.root / 'script.py'), name])}\n"
            for name in clients
        )
        order = "" if "order" in workers else f"order = {json.dumps(clients)}"
        quiet = "[notifications]\ndesktop = false"
        self.home.config.write_text(f"{config}\n{quiet}\n[workers]\n{order}\n{workers}\n{declared}")
        return self

    def script(self, source):
        """It can leave marks for the test in the folder `ROOT`."""
        start = f"import os, time\nfrom pathlib import Path\nROOT = Path({str(self.root)!r})\n"
        (self.root / "script.py").write_text(start + textwrap.dedent(source))

    def program(self, *command, code=0, folder=None):
        done = subprocess.run(
            [*map(str, command)],
            cwd=folder or self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == code, (command, done.returncode, done.stdout, done.stderr)
        return (done.stdout + done.stderr * bool(code)).strip()

    def git(self, *arguments, **options):
        return self.program("git", *arguments, **options)

    def commit(self, files, message="A change"):
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--message", message)
        return self.git("rev-parse", "HEAD")

    def intentd(self, *arguments, **options):
        command = (sys.executable, "-m", "intentd", *arguments, "--as", "owner")
        said = self.program(*command, **options)
        print("$ intentd", *arguments, "" if "--json" in arguments else f"\n{said}")
        return said

    def run(self, title="Do it", *arguments, **options):
        """Gives the task's id."""
        return json.loads(self.intentd("run", title, *arguments, "--json", **options))["task_id"]

    @cached_property
    def owner(self):
        eventually(self.home.address, PATIENCE_SECONDS)
        return Client.owner(home=self.home.path, start_broker=False)

    def until(self, condition):
        return eventually(lambda: condition() or time.sleep(0.05), PATIENCE_SECONDS)

    def await_worker(self, task_id, **wanted):
        """The task's latest worker, once it has these values."""

        def look():
            worker = self.owner.worker(task_id)
            return all(getattr(worker, name) == wanted[name] for name in wanted) and worker

        return self.until(look)

    def pending_approval(self):
        [approval] = self.until(lambda: self.owner.approvals(status="pending").items)
        return approval

    def events(self, kind, task_id=None):
        found = self.owner.replay(task_id=task_id, limit=1000).items
        return [each for each in found if each.kind == kind]

    def processes(self, variable=None):
        """The ids of those started here, or of those among them that have this variable."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                entries = os.fsdecode((process / "environ").read_bytes()).split("\0")
                is_wanted = not variable or any(each.startswith(variable) for each in entries)
                if f"HOME={self.user_home}" in entries and is_wanted:
                    found.append(int(process.name))
        return found

    def command_of(self, pid):
        with suppress(OSError):
            return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
        return []

    def start_broker(self, *options):
        """With `env` as it now is. Any command would start one too."""
        before, quiet = self.home.address(), subprocess.DEVNULL
        command = [sys.executable, "-m", "intentd", "serve", *options]
        with self.home.server_log.open("a") as log:
            broker = subprocess.Popen(command, env=self.env, stdin=quiet, stdout=log, stderr=log)
        threading.Thread(target=broker.wait, daemon=True).start()
        self.until(lambda: self.home.address() not in (before, None))

    def runners(self):
        """A child that a runner has only just forked looks like it, and is left out."""
        found = [pid for pid in self.processes() if "runner" in self.command_of(pid)]
        return [pid for pid in found if _parent_of(pid) not in (*found, None)]

    def kill(self, pid):
        """As `kill -9` does. It returns once the process is gone."""
        with suppress(OSError), handle_on(pid) as handle:
            if pid in self.processes():
                kill(handle)
                ends_within(handle, PATIENCE_SECONDS)

    def await_no_agents(self):
        self.until(lambda: not self.processes("INTENTD_WORKER"))

    def complete(self, task_id):
        """Approve its result, and wait for its end."""

        def result():
            pending = self.owner.approvals(status="pending").items
            return [each for each in pending if (each.subject, each.task_id) == ("result", task_id)]

        self.intentd("approve", self.until(result)[0].approval_id)
        self.until(lambda: self.owner.task(task_id).status == "completed")

    def notes(self):
        """What the scripts have passed to `agent.note`, in order."""
        file = self.root / "notes"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [json.loads(line) for line in lines]

    def close(self):
        """What it prints is shown if the test has failed."""
        if "owner" in vars(self):
            with suppress(Exception), self.owner:
                for event in self.owner.replay(limit=150).items:
                    print(event.event_id, event.kind, event.sender, event.body)
        while found := self.processes():
            for pid in found:
                with suppress(OSError), handle_on(pid) as handle:
                    kill(handle)
                    ends_within(handle, PATIENCE_SECONDS)
        logs = "".join(each.read_text() for each in self.home.path.glob("*.log"))
        print(logs)
        is_used = isinstance(self.home.store, str) or self.home.store.exists()
        verdict = is_used and verify.verify(self.home.store, fold, lambda *_: None)
        rmtree(self.root)
        assert "Traceback" not in logs
        assert not verdict or verdict.ok, verdict

    def await_change(self, task_id, **wanted):
        """The task's change, once it has these values. A function among them must hold."""

        def has(change, name):
            value, test = getattr(change, name), wanted[name]
            return test(value) if callable(test) else value == test

        def look():
            change = self.owner.task(task_id).change
            return change and all(has(change, name) for name in wanted) and change

        return self.until(look)

    def approve_change(self, task_id):
        self.owner.respond_approval(
            self.await_change(task_id, stage="deciding").approval_id, "approved"
        )

    def on_main(self, path):
        return self.git("show", f"main:{path}")
