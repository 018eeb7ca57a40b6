"""One process of one worker, from its worktree to the report of its exit. It has its own thread."""

import errno
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from msgspec.structs import asdict

from intentd.agent_shell import WORKER_VARIABLE
from intentd.agents.driving.driver import Answer, Halt, Json, SessionLost, Setting
from intentd.agents.driving.stream import Stream
from intentd.agents.window import processes
from intentd.agents.window.records import Lock, RunningWorker
from intentd.checkout_paths import place_of_prompt
from intentd.client import Client, ClientError, Refusal
from intentd.client.runner import RunnerClient
from intentd.home import Home, write_private
from intentd.protocol.intents import AskQuestion, Question, RequestPermission, new_intent_id
from intentd.protocol.prompts import TITLE_WIDTH, whole_title
from intentd.protocol.views import Spending
from intentd.protocol.workers import Order, Prompt, Report, Saved
from intentd.repositories import snapshots
from intentd.repositories.git import GitError
from intentd.repositories.landing import InTheWay
from intentd.runner import client_config, clients, environment, prompts, strays
from intentd.runner.activity import Activity, fit_to_store
from intentd.runner.checking import Checker
from intentd.runner.workplace import Workplace
from intentd.settings import WorkerSettings
from intentd.text.quoting import one_line

T = TypeVar("T")

_START_SECONDS = 120
_FLUSH_SECONDS = 0.25
_RETRY_SECONDS = 0.25
# A worker whose task is completed may finish its sentence, since some clients count tokens only
# then.
_LAST_WORDS_SECONDS = 10
_CAUSE_WORDS = {
    "ordered": "its process is no longer needed",
    "interrupted": "its runner was interrupted",
    "out_of_time": "the task has used all its time",
}

logger = logging.getLogger(__name__)


class Run(threading.Thread):
    def __init__(
        self,
        home: Home,
        settings: WorkerSettings,
        broker: RunnerClient,
        order: Order,
        keys: dict[str, str],
    ) -> None:
        super().__init__(name=order.worker_id)
        self._home, self._settings, self._broker = home, settings, broker
        self._keys = keys
        self.order, self.is_reported = order, False
        self._changed = threading.Condition()
        self._is_interrupted = False
        self._unwanted_since: float | None = None
        self._activity = Activity(
            home.workers_folder / order.assignment.key / f"{order.worker_id}.log"
        )
        self._worker: Client | None = None
        self._stream: Stream | None = None
        self._unreported = Spending()
        self._last_words = ""
        self._flushed_at = self._counted_from = time.monotonic()

    # --- From the runner's own thread ---

    def update(self, order: Order | None) -> None:
        """None says that the broker knows of no such process."""
        with self._changed:
            if order is None or order.run != self.order.run:
                self._is_interrupted = True
            elif order.version >= self.order.version:
                self.order = order
            self._changed.notify_all()

    # --- The run ---

    def run(self) -> None:
        saved: Saved | None = None
        with ExitStack() as stack:
            place = None
            try:
                place = stack.enter_context(
                    Workplace(self._home, self.order.assignment, self._check)
                )
                self._work(place)
                halt = Halt("ordered")
            except Exception as error:
                halt = _as_halt(error)
            if place:
                saved = place.save()
        self._report_exit(halt, saved)

    def _work(self, place: Workplace) -> None:
        if self.order.state != "starting":  # an earlier runner had it, and only its work is left
            raise Halt("interrupted")
        variables = environment.for_worker(self._home, self._settings.pass_env, self._keys)
        kind, program = clients.find(self._settings, self.order.client, variables["PATH"])
        self._prepare(place)
        token = self._persistently(lambda: self._broker.worker_token(self.order.worker_id))
        write_private(self._home.saved_token(self.order.worker_id), token)
        self._home.note_folder(self.order.worker_id, place.folder)
        self._worker = Client(token, retry_seconds=0, start_broker=False)
        own = {WORKER_VARIABLE: self.order.worker_id, "INTENTD_HOME": str(self._home.path)}
        own |= {name: os.environ[name] for name in ("INTENTD_URL",) if name in os.environ}
        variables |= own | {"INTENTD_TOKEN": token, "PWD": str(place.folder)}
        earlier = self.order.session
        for session in dict.fromkeys((earlier, None)):
            setting = Setting(
                folder=place.folder,
                git_folder=place.repository.git_folder,
                own_git_folder=place.worktree.own_folder,
                home=self._home.path,
                bridge=[sys.executable, "-P", "-m", "intentd", "mcp"],
                bridge_variables=own,
                session=session,
            )
            driver = kind(setting, self)
            command = [program, *driver.arguments()]
            with (
                suppress(SessionLost),
                ExitStack() as afterwards,
                self._process(
                    driver.title, command, place, variables | driver.variables()
                ) as stream,
            ):
                afterwards.callback(driver.clean_up)
                began = driver.open(stream)
                stream.quiet_seconds = self._settings.quiet_seconds
                self._report("began", session=began)
                prompt: Prompt = "take_over" if session != earlier else self.order.prompt
                while self.order.wanted:
                    self._activity.add("prompt", prompt)
                    turn = self.order.turn
                    driver.take_turn(
                        stream, prompts.text_for(prompt, self.order.assignment.task_id)
                    )
                    self._flush()
                    self._report(
                        "turn_ended", turn=turn, saved=place.save(), **self._since_last_report()
                    )
                    prompt = self.order.prompt
                return stream.let_finish()
        return None

    def _prepare(self, place: Workplace) -> None:
        if left_out := place.prepare():
            self._activity.add("not brought along", snapshots.described(left_out))
        given = self.order.assignment
        if given.catch_up:
            place.catch_up()
        if (given.folder, given.base) != (str(place.folder), place.base) or given.catch_up:
            self._report("prepared", folder=str(place.folder), base=place.base, target=place.target)
        self._set_up(place)
        assert place.base
        # With `here`, the base is the requester's own uncommitted work.
        trusted = [
            place.trusted,
            *filter(None, [place.repository.merge_base(place.trusted, place.base)]),
        ]
        found = client_config.difference(place.repository, place.folder, trusted)
        if found and found.digest not in self.order.agreed:
            reason = "the clients' config in its worktree differs from the target's"
            raise Halt("config_differs", reason, found.diff, digest=found.digest)
        self._check()

    def _set_up(self, place: Workplace) -> None:
        """If this fails the worker still starts, since mending it may be its task."""
        given, done = self.order.assignment, place.notes / "set-up"
        if not given.settings.setup or (done.exists() and not place.is_new):
            return None
        self._activity.add("set-up", given.settings.setup)
        checker = Checker(
            self._home, place.repository, given.settings, given.key, place.trusted, self._check
        )
        try:
            result = checker.set_up(place.worktree, is_targets_own=place.is_targets_own)
        except InTheWay as error:
            return self._activity.add("set-up skipped", str(error))
        if not result.passed:
            self._activity.add("set-up failed", result.output)
        return done.touch()

    @contextmanager
    def _process(
        self, title: str, command: list[str], place: Workplace, variables: dict[str, str]
    ) -> Iterator[Stream]:
        quiet_seconds = min(self._settings.quiet_seconds, _START_SECONDS)
        with Stream(
            title,
            command,
            place.folder,
            variables,
            held=[place.lock],
            check=self._check,
            quiet_seconds=quiet_seconds,
            end_strays=lambda: strays.end(self._home, self.name),
        ) as stream:
            self._stream, mark = stream, RunningWorker(str(stream.pid))
            mark.name, mark.started = self.order.worker_id, processes.started(stream.pid)
            with Lock():
                mark.save()
            try:
                yield stream
            finally:
                mark.drop()

    def _check(self) -> None:
        now, order = time.monotonic(), self.order
        if self._is_interrupted:
            raise Halt("interrupted")
        if not order.wanted:
            self._unwanted_since = self._unwanted_since or now
            if order.outcome != "done" or now - self._unwanted_since > _LAST_WORDS_SECONDS:
                raise Halt("ordered")
        if order.state in ("starting", "working") and now - self._counted_from > order.seconds_left:
            raise Halt("out_of_time")
        if now - self._flushed_at > _FLUSH_SECONDS:
            self._flush()

    # --- What the driver tells and asks ---

    def said(self, words: str) -> None:
        self._last_words = words
        self._activity.add("says", words)

    def did(self, action: str) -> None:
        self._activity.add("does", action)

    def used(self, spent: Spending) -> None:
        self._unreported += spent

    def ask(self, tool: str, tool_input: Json, *, outside_sandbox: bool = False) -> Answer:
        whole, folder = whole_title(tool, tool_input), self._home.folder_of(self.order.worker_id)
        prompt = RequestPermission(
            title=one_line(whole, TITLE_WIDTH),
            tool=tool,
            input=tool_input,
            outside_sandbox=outside_sandbox,
            **place_of_prompt(tool, tool_input, str(folder)),
        )
        return self._put_to_user(whole, prompt)

    def ask_questions(self, questions: list[Json]) -> Answer:
        asked = tuple(Question(**each) for each in questions)
        whole = "\n".join(each.text for each in asked)
        return self._put_to_user(whole, AskQuestion(questions=asked, is_dialog=True))

    def ask_in_passing(self, question: Json) -> None:
        worker, asked, intent_id = self._worker, Question(**question), new_intent_id()
        assert worker
        self._activity.add("asks", asked.text)
        try:
            self._persistently(lambda: worker.ask_question(asked, intent_id=intent_id))
        except Refusal as refusal:  # then the end of its turn nudges it to ask with our tool
            self._activity.add("answer", f"It could not be put to the user: {refusal.detail}")

    def _put_to_user(self, described: str, body: RequestPermission | AskQuestion) -> Answer:
        worker = self._worker
        assert worker and self._stream
        self._activity.add("asks", described)
        self._flush()
        self._check()
        intent_id, began = new_intent_id(), time.monotonic()
        try:
            asked = self._persistently(lambda: worker.send(body, intent_id=intent_id))
        except Refusal as refusal:  # nobody should approve a part of what is too large to show
            return Answer(False, f"intentd could not put this to the user: {refusal.detail}")
        try:
            self._report("parked", approval_id=asked.approval_id)
            while self.order.state != "working":
                if not self.order.wanted:
                    raise Halt("ordered")
                self._check()
                if self._stream.has_exited:
                    raise self._stream.death()
                with self._changed:
                    self._changed.wait(0.2)
        finally:
            self._counted_from += time.monotonic() - began  # a wait for a person is not counted
        decided = self._persistently(lambda: worker.approval(str(asked.approval_id)))
        note = f": {one_line(decided.text, 2000)}" if decided.text else "."
        who = "A rule of " * bool(decided.rules) + (decided.decided_by or "intentd")
        words = f"{who} {decided.status} this through intentd{note}"
        self._activity.add("answer", "; ".join(map(", ".join, decided.answers)) or words)
        return Answer(decided.status == "approved", words, decided.answers)

    # --- Reporting ---

    def _since_last_report(self) -> dict[str, Any]:
        now, words = time.monotonic(), fit_to_store(self._last_words)
        seconds, self._counted_from, self._last_words = now - self._counted_from, now, ""
        return {"seconds": round(max(0, seconds), 3), "last_words": words or None}

    def _flush(self) -> None:
        self._flushed_at, worker = time.monotonic(), self._worker
        if worker and self._unreported != Spending():
            spent, intent_id = asdict(self._unreported), new_intent_id()
            self._unreported = Spending()
            with suppress(Refusal):  # its token has been revoked, and so it is about to be stopped
                self._persistently(lambda: worker.report_usage(**spent, intent_id=intent_id))
        if lines := self._activity.flush():
            with suppress(ClientError, Refusal):
                self._broker.report(
                    self.order.worker_id, Report(kind="activity", run=self.order.run, lines=lines)
                )

    def _report(self, kind: Any, **fields: Any) -> None:
        report = Report(kind=kind, run=self.order.run, **fields)
        self.update(self._persistently(lambda: self._broker.report(self.order.worker_id, report)))

    def _report_exit(self, halt: Halt, saved: Saved | None) -> None:
        reason = halt.reason or _CAUSE_WORDS.get(halt.cause, halt.cause)
        self._activity.add("exit", f"{reason}\n{halt.said}".strip())
        try:
            self._flush()
            self._report(
                "exited",
                cause=halt.cause,
                reason=halt.reason and one_line(halt.reason, 1000),
                said=fit_to_store(halt.said) or None,
                resets_at=halt.resets_at,
                digest=halt.digest,
                saved=saved,
                **self._since_last_report(),
            )
            self.is_reported = True
        except (Halt, Refusal) as error:  # the next check-in brings it up again
            logger.warning("The exit of %s was not reported: %s", self.name, error)
        finally:
            with suppress(OSError):
                self._home.saved_token(self.order.worker_id).unlink(missing_ok=True)
            for client in filter(None, (self._worker, self._broker)):
                client.close()

    def _persistently(self, request: Callable[[], T]) -> T:
        """The runner interrupts its runs if the broker stays away."""
        while True:
            try:
                return request()
            except (ClientError, Refusal) as error:
                if isinstance(error, Refusal) and error.status not in (429, 503):
                    raise
                if self._is_interrupted:
                    raise Halt("interrupted", str(error)) from None
                time.sleep(_RETRY_SECONDS)


def _as_halt(error: Exception) -> Halt:
    if isinstance(error, Halt):
        return error
    if isinstance(error, GitError):
        return Halt("no_worktree", error.reason, error.said)
    if isinstance(error, OSError):
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return Halt(
            "no_worktree",
            "the disk is full" if is_full else "the runner cannot use a file",
            str(error),
        )
    if isinstance(error, Refusal) and error.status < 500:
        return Halt("crashed", "the broker refused its runner", error.detail)
    logger.error("A run failed", exc_info=error)
    return Halt(
        "crashed", f"the runner hit a bug ({type(error).__name__}); its log has the details"
    )
