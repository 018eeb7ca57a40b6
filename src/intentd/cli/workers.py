"""`intentd run` and `worker ...`"""

import time
from typing import Any

import click

from intentd.agents.worker_requests import opening_words
from intentd.cli import parameters as p
from intentd.cli import printing, tasks
from intentd.cli.changes import offer_check
from intentd.cli.context import Invocation, refuse_agents, speaks
from intentd.cli.groups import group
from intentd.client import ClientError
from intentd.home import Home
from intentd.protocol import views
from intentd.protocol.names import ANY_CLIENT, WORKER_PREFIX, worker_client
from intentd.text.quoting import one_line, visible
from intentd.text.workers import awaited, spending, way_on, worker_card

_FOLLOW_SECONDS = 0.3

_worker = click.argument("name", metavar="WORKER", type=p.WORKER)


@click.command()
@click.option(
    "--with",
    "clients",
    multiple=True,
    metavar="CLIENT[,CLIENT...]",
    type=p.Typed("clients", lambda typed: [worker_client(each) for each in p.split([typed])]),
    help="The clients to try, in order. Default: any.",
)
@click.option("--wait", is_flag=True, help="Then wait, as `task wait` does.")
@click.option("--review", metavar="other|CLIENT|none", type=p.TEXT, help="Default: the project's.")
@tasks.task_options
@speaks
def run(session: Invocation, clients: tuple[list[str], ...], wait: bool, **fields: Any) -> None:
    """Start a worker for a new task, in a git worktree of its own.

    Without a terminal, say who asks: --as owner.
    """
    named = [each for listed in clients for each in listed] or [ANY_CLIENT]
    to = tuple(WORKER_PREFIX + each for each in named)
    client = session.client_for(to)
    if not (fields["here"] or fields["project"]):
        offer_check(session, client)
    reply = tasks.request(client, to=to, **fields)
    task_id = str(reply.task_id)
    if not (wait and session.json):
        session.emit(reply, lambda: opening_words(client, task_id, here=fields["here"]))
    if wait:
        tasks.await_end(session, client, task_id, None)


@group
def worker() -> None:
    """See and stop the agents that intentd has started.

    WORKER is a name such as codex-w1, or a task's id for its latest worker.
    """


@worker.command("list")
@click.option("--all", "everything", is_flag=True, help="Those that have ended too.")
@click.option("--task", "task_id", type=p.TASK, help="All those of this task.")
@p.limit_option
@speaks
def list_workers(session: Invocation, everything: bool, task_id: str | None, limit: int) -> None:
    """List the newest workers."""
    state = None if everything or task_id else "active"
    page = session.client().workers(state=state, task_id=task_id, order="newest", limit=limit)
    page.items.reverse()
    rows = [
        (
            printing.bold(each.worker_id),
            each.task_id,
            printing.coloured(each.state),
            spending(each.usage),
            _gist(each),
        )
        for each in page.items
    ]
    empty = "No workers are under way; --all lists ended ones." if state else "No workers."
    session.emit(
        page, printing.listing(rows, page.more, f"{empty} `intentd run TITLE` starts one.")
    )


def _gist(each: views.Worker) -> str:
    if each.outcome:
        return one_line(f"{each.outcome}: {each.reason}", 80)
    if each.waits_for:
        return f"for {awaited(each)}"
    return one_line(each.activity[-1], 80) if each.activity else ""


@worker.command()
@_worker
@speaks
def show(session: Invocation, name: str) -> None:
    """Show a worker, its worktree, what it has changed and what it has used."""
    found = session.client().worker(name)
    session.emit(found, worker_card(found))


@worker.command()
@_worker
@click.option("--follow", "-f", is_flag=True, help="Go on until the worker has ended.")
@speaks
def log(session: Invocation, name: str, follow: bool) -> None:
    """Print what a worker has said and done. The log is on its runner's machine."""
    refuse_agents("read a worker's log, which carries no taint")
    client, offset = session.client(), 0
    while True:
        found = client.worker(name)
        offset = _print_log(session, found, offset, must_exist=not follow or found.state == "ended")
        if not follow:
            return
        time.sleep(_FOLLOW_SECONDS)
        follow = found.state != "ended"  # one more look, for the lines of its exit
        name = found.worker_id if found.log else name


def _print_log(session: Invocation, found: views.Worker, offset: int, *, must_exist: bool) -> int:
    path = Home().workers_folder / (found.log or "")
    if not (
        found.log
        and path.is_file()
        and path.resolve().is_relative_to(Home().workers_folder.resolve())
    ):
        if not must_exist:
            return 0
        elsewhere = f"It has been pruned, or is on the machine of its runner, {found.runner_id}."
        where = elsewhere if found.log else "It has not started."
        raise ClientError(f"This machine has no log of {found.worker_id}. {where}")
    with path.open("rb") as file:
        offset = file.seek(offset if offset <= path.stat().st_size else 0)
        whole_lines = file.read().rpartition(b"\n")[0]
    if whole_lines:
        text = whole_lines.decode(errors="replace")
        session.emit({"worker_id": found.worker_id, "text": text}, visible(text))
    return offset + len(whole_lines) + bool(whole_lines)


@worker.command()
@click.argument("names", metavar="WORKER...", nargs=-1, required=True, type=p.WORKER)
@speaks
def stop(session: Invocation, names: tuple[str, ...]) -> None:
    """End workers with their whole process trees. Their work is kept."""
    client = session.client()
    for name in names:
        stopped = client.stop_worker(name)
        session.emit(stopped, f"{stopped.worker_id} is stopped. {way_on(stopped)}")


@worker.command("revoke-grants")
@speaks
def revoke_grants(session: Invocation) -> None:
    """Have your agents ask again before they start workers."""
    session.client().revoke_worker_grants()
    session.emit({"revoked": True}, "Your agents must ask again before they start workers.")
