"""The real `intentd` command, run from a script or on a terminal."""

import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("intentd")
TIMEOUT_SECONDS = 60


class Shell:
    def __init__(self, folder):
        self.folder = folder
        # Nothing else is inherited, so the command cannot take itself for an agent's shell.
        self.env = {
            "PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "INTENTD_HOME": os.environ["INTENTD_HOME"],
        }
        self._processes = []

    def start(self, *arguments, env=None, cwd=None, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [PROGRAM, *arguments],
            cwd=cwd or self.folder,
            env=self.env | (env or {}),
            start_new_session=True,
            **pipes | streams,
        )
        self._processes.append(process)
        return process

    def run(self, *arguments, code=0, stdin=b"", **options):
        """Standard output and standard error of a command that must exit with `code`."""
        process = self.start(*arguments, **options)
        out, err = (each.decode() for each in process.communicate(stdin, TIMEOUT_SECONDS))
        assert "Traceback" not in err, err
        assert process.returncode == code, (arguments, out, err)
        return out, err

    def __call__(self, *arguments, **options):
        out, err = self.run(*arguments, **options)
        assert err == ""
        return out

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options)[0])

    def fails(self, *arguments, code=1, **options):
        out, err = self.run(*arguments, code=code, **options)
        assert out == ""
        return err

    def on_terminal(self, *arguments, code=0, columns=80, typed="", **options):
        """All that a terminal receives, on which `typed` is typed ahead."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        process = self.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, **options)
        os.close(theirs)
        os.write(ours, typed.encode())
        received = b""
        with suppress(OSError):  # Linux reports the end as an error
            while chunk := os.read(ours, 65536):
                received += chunk
        os.close(ours)
        assert process.wait(TIMEOUT_SECONDS) == code, received
        return received.decode().replace("\r\n", "\n")

    def end(self):
        for process in self._processes:
            process.kill()
            with suppress(BrokenPipeError), process:
                pass
