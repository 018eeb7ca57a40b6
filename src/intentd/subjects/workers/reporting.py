"""Recording what a runner reports. A repeated or late report changes nothing."""

from typing import Any

from msgspec.structs import replace

from intentd.kernel import inboxes
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.submit import written
from intentd.kernel.transaction import Transaction
from intentd.kernel.world import State
from intentd.protocol import facts as f
from intentd.protocol import worker_facts as w
from intentd.protocol.problems import invalid, not_found
from intentd.protocol.workers import Report, Saved, Tidied, plausible_reset
from intentd.store import tokens
from intentd.subjects.approvals.records import Approval
from intentd.subjects.waking.signals import plan_for
from intentd.subjects.workers.records import Job, Worker
from intentd.subjects.workers.rules import life, reports

_NO_WORDS = "(It ended its turn without a word.)"


def worker_on(state: State, person: Participant, runner_id: str, worker_id: str) -> Worker:
    worker = state.get(Worker, worker_id)
    if worker is None or (worker.person, worker.runner_id) != (person.name, runner_id):
        raise not_found("worker", worker_id)
    return worker


def record(broker: Broker, transaction: Transaction, worker: Worker, report: Report) -> None:
    if worker.run != report.run or worker.process is None:
        return
    state, name = transaction.state, worker.worker_id
    job = life.job_of(state, worker)
    has_worktree = job.runner_id == worker.runner_id  # unless the task went to another person
    if not has_worktree:
        report = replace(report, saved=None)
    if report.kind == "prepared" and has_worktree:
        _prepared(transaction, job, report)
    elif report.kind == "began" and worker.state == "starting":
        began = w.WorkerWorking(worker_id=name, prompt=worker.prompt, session=report.session)
        transaction.append([life.move(state, worker, began)])
    elif report.kind == "parked" and worker.state == "working":
        prompt = state.get(Approval, report.approval_id)
        if prompt and (prompt.asker, prompt.status) == (name, "pending"):
            transaction.append(
                [life.waiting(state, worker, "prompt", prompt_id=prompt.approval_id)]
            )
    elif report.kind == "turn_ended" and worker.turn == report.turn > worker.turns_ended:
        _turn_ended(broker, transaction, worker, report)
    elif report.kind == "exited":
        _exited(transaction, worker, report)


def _prepared(transaction: Transaction, job: Job, report: Report) -> None:
    if report.folder is None or report.base is None:
        raise invalid("`prepared` needs `folder` and `base`.")
    if (job.folder, job.base) != (report.folder, report.base) or job.catch_up:
        made = w.WorktreeMade(folder=report.folder, base=report.base, target=report.target)
        transaction.append([life.about(transaction.state, job.task_id, made)])


def _append(
    transaction: Transaction, job: Job, kind: type[f.Facts], content: dict[str, Any], **facts: Any
) -> None:
    state, told = transaction.state, facts.pop("recipients", ())
    content = {name: value for name, value in content.items() if value}
    taint = life.taint_of_work(state, job.task_id) if content else None
    entry = life.about(state, job.task_id, kind(taint=taint, **facts), recipients=told)
    transaction.append([entry], written(content))


def _save(transaction: Transaction, task_id: str, saved: Saved | None) -> None:
    job = transaction.state.require(Job, task_id)
    if saved is None:
        return
    is_whole, is_new = saved.unsaved is None, saved.commit not in (None, job.snapshot)
    has_failed = not is_whole and (saved.commit is None or saved.skips_filter)
    if is_new or (is_whole, has_failed) != (job.is_whole, job.has_failed):
        _append(
            transaction,
            job,
            w.WorkSaved,
            {"files": saved.files, "text": saved.unsaved},
            commit=saved.commit or job.snapshot,
            changed_files=saved.changed_files if saved.commit else job.changed_files,
            is_whole=is_whole,
            has_failed=has_failed,
            recipients=(job.person,) if job.is_whole and not is_whole else (),
        )


def _turn_ended(broker: Broker, transaction: Transaction, worker: Worker, report: Report) -> None:
    state, name = transaction.state, worker.worker_id
    words = {"text": report.last_words or _NO_WORDS}
    job = life.job_of(state, worker)
    _append(transaction, job, w.TurnEnded, words, worker_id=name, seconds=report.seconds)
    _save(transaction, worker.task_id, report.saved)
    transaction.flush()
    if shown := broker.attendance.shown(name):
        inboxes.ack_in(name, shown, transaction)
    if worker.state == "working":
        news = plan_for(broker, transaction.world, state, name, "turn_end")
        transaction.append(reports.after_turn(state, state.require(Worker, name), news))


def _exited(transaction: Transaction, worker: Worker, report: Report) -> None:
    state, name, world = transaction.state, worker.worker_id, transaction.world
    job, was_wanted = life.job_of(state, worker), worker.process != "ending"
    tokens.revoke_all(transaction.db, name)
    if report.last_words:
        _append(transaction, job, w.LastWords, {"text": report.last_words}, worker_id=name)
    _save(transaction, worker.task_id, report.saved)
    exited = w.WorkerExited(worker_id=name, cause="ordered", seconds=report.seconds)
    if was_wanted:
        exited = w.WorkerExited(
            worker_id=name,
            cause=report.cause,
            reason=report.reason,
            resets_at=plausible_reset(report.resets_at, world.now),
            seconds=report.seconds,
            taint=life.taint_of_work(state, job.task_id) if report.said else None,
        )
    said = {"text": report.said} if was_wanted and report.said else {}
    transaction.append([life.move(state, worker, exited)], written(said))
    if was_wanted:
        worker = state.require(Worker, name)
        transaction.append(reports.after_exit(world, worker, exited, report.digest))


def tidied(transaction: Transaction, job: Job, report: Tidied) -> None:
    if not job.needs_tidying:
        return
    _save(transaction, job.task_id, report.saved)
    _append(
        transaction,
        job,
        w.WorktreeTidied,
        {"text": report.kept},
        kept=report.kept is not None,
        branch=report.branch,
        recipients=(job.person,) if report.kept or report.branch else (),
    )
