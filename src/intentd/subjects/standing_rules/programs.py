"""What is known of common programs: how many of a command's words say what it does.

Whatever is not known to be narrow is allowed by its exact words only.
"""

import re

from intentd.subjects.standing_rules.shell_lines import LAUNCHERS, SHELLS, Words

# They change the shell that runs the rest of the line, or evaluate their arguments.
_BUILTINS = (
    *(".", "source", "eval", "exec", "command", "builtin", "alias", "unalias", "hash", "enable"),
    *("export", "declare", "typeset", "local", "readonly", "unset", "set", "shopt", "setopt"),
    *("let", "read", "mapfile", "readarray", "getopts", "printf", "print", "test", "trap", "wait"),
    *("bind", "fc", "compgen", "complete", "jobs", "umask", "ulimit", "autoload", "emulate"),
    *("zmodload", "noglob", "pushd", "popd", "chdir"),
)
# With one of these options, a program runs another, deletes, or writes where it is told to.
_WIDENING = {
    "find": ("-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprintf", "-fls"),
    "git": ("--upload-pack", "--receive-pack", "--exec", "--output", "--open-files-in-pager", "-O"),
    "go": ("-exec", "-toolexec", "-vettool", "--exec", "--toolexec", "--vettool"),
    "pytest": ("--basetemp",),
    "rg": ("--pre", "--hostname-bin"),
    "sort": ("--compress-program", "--output", "-o"),
}

# The name says what it does, whatever follows.
_ONE_JOB = (
    *("ls", "cat", "head", "tail", "wc", "grep", "rg", "cut", "tr", "sort", "jq", "diff", "stat"),
    *("pwd", "echo", "which", "du", "df", "file", "true", "sleep", "mkdir", "touch"),
    *("pytest", "mypy", "pyright", "flake8", "pylint", "black", "isort", "shellcheck", "tsc"),
    *("eslint", "prettier", "jest", "vitest", "mocha", "rspec", "rubocop", "phpunit", "gofmt"),
)
# The arguments say what it does: they are code, a command, what to build, or what to destroy.
_ANY_JOB = re.compile(
    rf"({'|'.join(SHELLS)}|fish|pwsh|python|pypy|node|tsx|ts-node|ruby|perl|php|lua|java|rscript"
    r"|osascript|[gm]?awk|sed|sudo|doas|su|env|xargs|timeout|nice|nohup|setsid|stdbuf|flock|watch"
    r"|find|rm|rmdir|unlink|shred|truncate|dd|mv|cp|ln|tee|chmod|chown|chgrp|kill|pkill|killall"
    r"|ssh|scp|sftp|rsync|curl|wget|nc|tar|unzip|open|g?make|just|task|rake|mvnw?|gradlew?|tox"
    r"|nox|invoke|turbo|nx|ant|sbt|ninja|scons|mage|gulp|grunt|fab|npm-run-all|run-[sp]"
    r"|psql|mysql|sqlite|redis-cli|mongosh|crontab|intentd)[\d.]*"
)
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
# One word after these names the job, and a second is what it works on.
_ONE_SUBCOMMAND = ("cargo", "go", "dotnet", "ruff", "swift", "mix", *_SCRIPT_RUNNERS)
# Git's other subcommands can discard work or reach out, depending on their arguments.
_OF_GIT = (
    *("status", "diff", "log", "show", "blame", "grep", "shortlog", "describe", "rev-parse"),
    *("ls-files", "add", "commit", "fetch", "mv"),
)
_MOST_SUBCOMMANDS = 5
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_FAR_REACHING = re.compile(
    r"push|publish|deploy|release|ship|apply|upload|sync$|merge|delete|destroy|remove|prune|clean"
    r"|reset|drop|migrate|upgrade|rollout|install|login|send|^(rm|cp|mv|up|down|add|i|x|api|run"
    r"|exec|eval|ssh|create|config|auth|set)$"
)
# A line that names one of these is likely to act beyond the checkout.
_REACHING_OUT = re.compile(r"sudo|doas|su|ssh|scp|sftp|rsync|curl|wget|nc|(.*\W)?prod(uction)?")


def changes_the_shell(words: Words) -> bool:
    return words[0] in _BUILTINS


def is_far_reaching(line: str) -> bool:
    words = (word for word in line.split() if word != "run")
    return any(_FAR_REACHING.search(each) or _REACHING_OUT.fullmatch(each) for each in words)


def is_widened(words: Words) -> bool:
    """Whether it does more than its leading words say."""
    risky = [each for word in words[:4] for each in _WIDENING.get(word.rpartition("/")[2], ())]
    given = [word.partition("=")[0] for word in words if word.startswith("-")]
    # A long option may be cut short, and a short one may be joined to its value or its neighbours.
    return any(
        option == each
        or (each.startswith("--") and len(option) > 3 and each.startswith(option))
        or (len(each) == 2 and not option.startswith("--") and each[1] in option)
        for each in risky
        for option in given
    )


def useful_prefix(words: Words) -> Words | None:
    """The narrowest leading words that are worth a rule. None if only the whole line is safe."""
    if changes_the_shell(words) or is_widened(words) or any("dry-run" in x for x in words):
        return None
    for launcher in LAUNCHERS:
        if words[: len(launcher)] == launcher:
            rest = words[len(launcher) :]
            inner = useful_prefix(rest) if rest and not rest[0].startswith("-") else None
            return inner and (*launcher, *inner)
    program = words[0].rpartition("/")[2].casefold()
    if _ANY_JOB.fullmatch(program):
        return None
    if program in _ONE_JOB:
        return words[:1]
    if program == "git":
        return words[:2] if words[1:2] and words[1] in _OF_GIT else None
    if program == "cd":
        return words if len(words) == 2 and not words[1].startswith("-") else None
    named = _subcommands(program, words[1:])
    job = named[1:] if program in _SCRIPT_RUNNERS and named[:1] == ("run",) else named
    if not job or any(map(_FAR_REACHING.search, (program, *job))):
        return None
    # `gh pr --help` names a group of jobs, and `pnpm tsx a.ts` an interpreter.
    if {"-h", "--help"} & set(words) or (job == named and any(map(_ANY_JOB.fullmatch, job))):
        return None
    return (words[0], *named)


def _subcommands(program: str, rest: Words) -> Words:
    names_a_script = program in _SCRIPT_RUNNERS and rest[:1] == ("run",)
    most = 2 if names_a_script else 1 if program in _ONE_SUBCOMMAND else _MOST_SUBCOMMANDS
    leading = rest[:most]
    count = next((at for at, word in enumerate(leading) if not _SUBCOMMAND.fullmatch(word)), None)
    # After `docker compose`, an option stands before the word that says what is done.
    is_cut_short = (
        count == 1 and rest[1].startswith("-") and any(map(_SUBCOMMAND.fullmatch, rest[2:]))
    )
    return () if is_cut_short else leading[:count]
