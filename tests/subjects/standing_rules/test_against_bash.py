"""No line that a rule allows runs a command that no rule covers, in the real bash.

Every program that a line can name is a stand-in that records how it was called.
"""

import random
import shlex
import shutil
import subprocess

import pytest

from intentd.subjects.standing_rules import shell_lines

ALLOWED = [("git", "status"), ("git", "log"), ("npm", "run", "lint"), ("ls",)]
EXACT = ("rm", "-r", "build")
PROGRAMS = ("git", "npm", "ls", "rm", "evil", "b", "x", "status")
RECORDER = '#!/bin/sh\nprintf "%s\\037" "${0##*/}" "$@" >"$RECORDS/$$"\n'

COMMANDS = [*map(" ".join, ALLOWED)] * 3 + ["rm -r build", "git push", "evil", "git", "npm run x"]
WORDS = ["-s", "x", "a=b", "HEAD~1", "HEAD^", "'a b'", '"a b"', "''", "é", "'$(evil)'", '"a\\|b"']
JOINTS = [" && ", " || ", "; ", " | ", "\n", ";", "&&\n", "|"]
NOISE = [
    *" \t\n\r\\'\"`$;&|<>(){}[]*?~^!#=%-\x0b\x0c\xa0\u2028\u0085",
    *("$(evil)", "`evil`", "<(evil)", "${x:=evil}", "$'\\n'", "\\\n", "\\b", "\\'", '\\"', "evil"),
    *(
        " > x",
        " 2>&1",
        "X=1 ",
        "PATH=. ",
        " <<E\n`evil`\nE\n",
        "time ",
        "! ",
        "{a,b}",
        "=~/x",
        "|&",
    ),
]


def generated(draw):
    commands = [
        " ".join([draw.choice(COMMANDS), *draw.choices(WORDS, k=draw.choice([0, 0, 1, 2]))])
        for _ in range(draw.randint(1, 3))
    ]
    line = "".join(each + draw.choice(JOINTS) for each in commands[:-1]) + commands[-1]
    for _ in range(2):  # before it is wrapped, and after
        while draw.random() < 0.4:
            at = draw.randint(0, len(line))
            line = line[:at] + draw.choice(NOISE) + line[at:]
        if draw.random() < 0.2:
            doubled = '"{}"'.format(line.replace("\\", "\\\\").replace('"', '\\"'))
            line = "bash -c " + draw.choice([shlex.quote(line), doubled, f"'{line}'", f'"{line}"'])
    return line


class Bash:
    def __init__(self, folder):
        self._folder, self._bin, self._records = (folder / x for x in ("in", "bin", "records"))
        for each in (self._folder, self._bin, self._records):
            each.mkdir()
        for name in PROGRAMS:
            (self._bin / name).write_text(RECORDER)
            (self._bin / name).chmod(0o755)
        (self._bin / "bash").symlink_to(shutil.which("bash"))

    def strays(self, line):
        """What the line ran that no rule covers, and any other trace that it left."""
        env = {"PATH": str(self._bin), "RECORDS": str(self._records), "LANG": "C.UTF-8"}
        said = subprocess.run(
            ["bash", "-c", line], cwd=self._folder, env=env, capture_output=True, input=b""
        ).stderr
        ran = []
        for record in self._records.iterdir():
            ran.append(tuple(record.read_bytes().decode().split("\x1f")[:-1]))
            record.unlink()
        covered = [x for x in ran if x == EXACT or any(x[: len(each)] == each for each in ALLOWED)]
        left = [*self._folder.iterdir(), *filter(None, [said]), *["nothing ran"] * (not ran)]
        return [x for x in ran if x not in covered] + left


def allowed_lines(desk, seed, count):
    for words in ALLOWED:
        desk.rule("allow", command=" ".join(words))
    desk.rule("allow", command=" ".join(EXACT), exact=True)
    draw = random.Random(seed)
    for line in dict.fromkeys(generated(draw) for _ in range(count)):
        if desk.owner.try_rules(line, project="shop").effect == "allow":
            yield line


@pytest.mark.parametrize("seed", [1, 2])
def test_no_allowed_line_runs_what_no_rule_covers(desk, tmp_path, seed):
    bash, lines = Bash(tmp_path), list(allowed_lines(desk, seed, 3000))
    assert len(lines) > 400
    assert sum(line.startswith("bash") for line in lines) > 50
    assert {line: strays for line in lines if (strays := bash.strays(line))} == {}


def test_a_reader_that_takes_backticks_for_text_is_caught(desk, tmp_path, monkeypatch):
    lax = shell_lines._COMMAND.pattern.replace(r"[\w@", r"[\w`@")
    monkeypatch.setattr(shell_lines, "_COMMAND", shell_lines.re.compile(lax))
    bash = Bash(tmp_path)
    assert any(map(bash.strays, allowed_lines(desk, 1, 2500)))
