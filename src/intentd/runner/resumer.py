"""Resuming a closed window's session as a headless run, when its agent has work."""

import logging
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from intentd.agent_shell import all_clients, client_named
from intentd.agents.window import identifying, request
from intentd.agents.window.records import Agent, Lock, Roll, Window, create, home_folder, place
from intentd.client import ClientError, Refusal
from intentd.client.runner import RunnerClient
from intentd.process.children import Child

_NOT_INHERITED = ("INTENTD_TOKEN", "INTENTD_DATABASE", "PGPASSWORD", "TMUX")
_LOOK_SECONDS = 2
_GRACE_SECONDS = 3
_MOST_AT_ONCE = 4
_FIRST_BACK_OFF_SECONDS = 60
_LONGEST_BACK_OFF_SECONDS = 6 * 3600

logger = logging.getLogger(__name__)


class _Run(NamedTuple):
    agent: Agent
    child: Child


class _BackOff(NamedTuple):
    until: float
    seconds: float


class Resumer:
    def __init__(self, broker: RunnerClient) -> None:
        self._broker = broker
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._runs: dict[str, _Run] = {}
        self._back_offs: dict[str, _BackOff] = {}

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        for run in self._runs.values():
            run.child.end()
        for run in self._runs.values():
            run.child.wait(_GRACE_SECONDS + 1)

    def _watch(self) -> None:
        while not self._stopping.wait(_LOOK_SECONDS):
            try:
                self._look()
            except Exception:
                logger.exception("Looking for closed windows with work failed")

    def _look(self) -> None:
        self._tend_runs()
        open_names = _open_names()
        for agent in _latest_agents():
            waits = self._back_offs.get(agent.name, _BackOff(0, 0)).until > time.monotonic()
            if waits or agent.name in open_names or agent.name in self._runs:
                continue
            if len(self._runs) < _MOST_AT_ONCE and _can_resume(agent):
                with suppress(request.Down):
                    self._resume_if_due(agent)

    def _resume_if_due(self, agent: Agent) -> None:
        if agent.is_resumed:  # by an earlier runner, whose end cut the run short
            _hand_back_notice(agent)
        notice = request.call(agent.token, "POST", "/window/wake?wait=0&route=resume").get("notice")
        if not notice:
            return
        if agent.name in _open_names():
            request.signal(agent.token, "wake_failed")
            return
        Agent.change(agent.key, is_resumed=True)
        try:
            with os.fdopen(create(_log_of(agent), os.O_TRUNC), "wb") as log:
                child = Child(
                    _command(agent, notice),
                    agent.folder,
                    _environment(agent),
                    grace_seconds=_GRACE_SECONDS,
                    output=log,
                    ends_descendants=False,
                )
        except OSError as error:
            self._failed(agent, str(error))
        else:
            self._runs[agent.name] = _Run(agent, child)
            self._report(agent.name, None)

    def _tend_runs(self) -> None:
        reopened = _open_names(attended_only=True) if self._runs else set()
        for name, run in list(self._runs.items()):
            code = run.child.poll()
            if code is not None or name in reopened:
                run.child.end()
            if code is None:
                continue
            del self._runs[name]
            self._report(name, code)
            if code == 0:
                self._back_offs.pop(name, None)
            if code == 0 or name in reopened:
                Agent.change(run.agent.key, is_resumed=False)
            else:
                self._failed(run.agent, f"it exited with {code}; see {_log_of(run.agent)}")

    def _report(self, name: str, exit_code: int | None) -> None:
        with suppress(ClientError, Refusal):
            self._broker.report_resumption(name, exit_code)

    def _failed(self, agent: Agent, cause: str) -> None:
        logger.warning("%s could not be resumed: %s", agent.name, cause)
        before = self._back_offs.get(agent.name)
        seconds = 2 * before.seconds if before else _FIRST_BACK_OFF_SECONDS
        seconds = min(seconds, _LONGEST_BACK_OFF_SECONDS)
        self._back_offs[agent.name] = _BackOff(time.monotonic() + seconds, seconds)
        with suppress(request.Down):
            _hand_back_notice(agent)


def _hand_back_notice(agent: Agent) -> None:
    request.signal(agent.token, "wake_failed")
    request.signal(agent.token, "session_ended")
    Agent.change(agent.key, is_resumed=False)


def _command(agent: Agent, notice: str) -> list[str]:
    client = client_named(agent.client)
    # An update may have removed the very file that the window ran.
    program = (
        shutil.which(agent.program)
        or shutil.which(client.program, path=agent.environment.get("PATH"))
        or client.program
    )
    return [*client.resume_command(program, agent.session), notice]


def _environment(agent: Agent) -> dict[str, str]:
    """The runner may have been started from inside a window, which the run must not be part of."""
    dropped = (*_NOT_INHERITED, *(name for each in all_clients() for name in each.window_prefixes))
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
    return inherited | agent.environment | {"INTENTD_HOME": home_folder(), "PWD": agent.folder}


def _can_resume(agent: Agent) -> bool:
    if not (agent.session and Path(agent.folder).is_dir()):
        return False
    return not client_named(agent.client).holds_session(agent.session, agent.environment)


def _log_of(agent: Agent) -> str:
    return place("resumed", f"{agent.name}.log")


def _open_names(*, attended_only: bool = False) -> set[str]:
    windows = (each for each in Window.every() if each.attended or not attended_only)
    agents = (Agent.load(window.agent) for window in windows if identifying.is_open(window))
    return {agent.name for agent in agents if agent}


def _latest_agents() -> list[Agent]:
    """The agents that can be resumed, newest first, and one for each participant's name."""
    roll = Roll.read()
    if not roll.is_filled:
        earlier = sorted(Agent.every(), key=Agent.saved_at)
        with Lock():
            roll = Roll.read()
            for agent in [*earlier, *filter(None, map(Agent.load, roll.resumable.values()))]:
                roll.enter(agent)
            roll.is_filled = True
            roll.save()
    agents = map(Agent.load, reversed(roll.resumable.values()))
    return list({agent.name: agent for agent in agents if agent}.values())
