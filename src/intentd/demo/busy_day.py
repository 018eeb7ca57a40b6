"""A day in full swing, to look at in the console: much is under way, and decisions are waiting."""

from intentd.client import Client
from intentd.demo.stage import Cast
from intentd.home import Home


def populate(home: Home) -> None:
    """Fill the empty home of a running broker, through its API."""
    cast = Cast(home)
    ada = cast.agent("ada", "planner", branch="main")
    bo = cast.agent("bo", "coder", capabilities=["python"], branch="fix/reconnect")
    cy = cast.agent("cy", "coder", capabilities=["docs"], branch="docs/backoff")
    di = cast.agent("di", "coder", project="website", branch="pricing")
    _hooks(cast.owner, ada, bo)
    task_id = _tasks(cast.owner, ada, bo, cy, di)
    _windows(task_id, ada, bo, cy, di)
    _tool_calls(cast, ada, bo, cy)
    _hosts(cast, task_id)


def _hooks(owner: Client, ada: Client, bo: Client) -> None:
    due = {"target": "owner", "subject": "Release call", "message": "Bring the reconnect figures."}
    ada.schedule_hook("remind", due, {"after_seconds": 0.1})
    owner.schedule_hook(
        "remind", {"target": "owner", "subject": "Stretch"}, {"after_seconds": 2 * 3600}
    )
    bo.schedule_hook(
        "follow_up",
        {"prompt": "Is the soak test still green?"},
        {"after_seconds": 45 * 60},
        token_estimate=8000,
    )
    ada.schedule_hook(
        "request_task",
        {"title": "Triage new issues", "to": {"roles": ["coder"]}},
        {"cron": "0 9 * * 1-5", "max_runs": 10},
        token_estimate=20_000,
    )


def _taken(requester: Client, worker: Client, title: str, text: str | None = None) -> str:
    task_id = str(requester.request_task(title, to=worker.name, text=text).task_id)
    worker.accept_task(task_id)
    return task_id


def _tasks(owner: Client, ada: Client, bo: Client, cy: Client, di: Client) -> str:
    """Gives the task that the others wait for."""
    found = _taken(ada, bo, "Find out why reconnects fail")
    review = bo.submit_result(found, "Two timers race after a drop.")
    ada.respond_approval(str(review.approval_id), "approved", "That matches the logs.")

    details = "It fails **one run in ten**. Keep the public API of `Connection` as it is."
    fix = str(
        ada.request_task(
            "Fix the flaky reconnect test", to=bo.name, text=details, depends_on=[found]
        ).task_id
    )
    bo.accept_task(fix)
    bo.report_progress(fix, "One timer now. The soak test is running.", percent=60)

    docs = _taken(owner, cy, "Document the backoff settings")
    cy.submit_result(docs, "A new section, with an example.", artifacts=["docs/backoff.md"])
    notes = str(ada.request_task("Write the release notes", to=cy.name, depends_on=[fix]).task_id)
    ada.request_task("Release 2.4", to=bo.name, depends_on=[fix, docs, notes], priority="high")
    ada.request_task("Drop Python 3.10 from the build", to="role:coder")
    ada.cancel_task(_taken(ada, cy, "Try a fixed delay"), "The race is the real cause.")

    pricing = _taken(owner, di, "Update the pricing page", "Add the new team plan.")
    di.ask_clarification(pricing, "Should the prices include VAT?")
    return fix


def _windows(task_id: str, ada: Client, bo: Client, cy: Client, di: Client) -> None:
    """What their clients would report."""
    bo.reserve_paths(["src/reconnect.py", "tests/net/**"], task_id=task_id)
    di.reserve_paths(["pages/pricing/**"], ttl_seconds=8 * 3600)
    for agent, turns in ((ada, 2), (bo, 5), (cy, 3), (di, 1)):
        agent.await_wake(0)
        for turn in range(1, turns + 1):
            agent.report_usage(
                input_tokens=4100 * turn,
                output_tokens=900 * turn,
                cached_tokens=18_000 * turn,
                task_id=task_id if agent is bo else None,
            )
    command = "git push --force-with-lease origin fix/reconnect"
    bo.request_permission(command, tool="Bash", input={"command": command}, ttl_seconds=8 * 3600)


def _tool_calls(cast: Cast, ada: Client, bo: Client, cy: Client) -> None:
    cast.server("web")
    cast.server("mail")
    cast.server("notes", "CONTROLLED_LOCAL")
    cy.call_tool("web", "fetch", {"url": "https://docs.example/backoff"})
    cy.call_tool("web", "fetch", {"url": "https://forum.example/42"})
    cy.call_tool("mail", "read_inbox", {"folder": "feedback"})
    ada.call_tool("mail", "read_invoice", {"number": "1042"})
    bo.call_tool("notes", "search", {"query": "reconnect"})
    cast.update_server("notes")
    bo.call_tool("notes", "save", {"text": "One timer now."})


def _hosts(cast: Cast, task_id: str) -> None:
    kinds = ("OBSERVE", "SUGGEST_PRESENTATION", "CREATE_ARTIFACT")
    runs = [["main", 500, 47], ["fix/reconnect", 350, 0]]
    table = {"type": "table", "title": "Soak test", "columns": ["Branch", "Runs", "Failed"]}
    csv = "branch,runs,failed\n" + "".join(",".join(map(str, row)) + "\n" for row in runs)
    with cast.host("ci", *kinds, tier="CONTROLLED_LOCAL").open_session() as session:
        on_task = {"task_id": task_id}
        session.send("OBSERVE", on_task | {"text": "No failure on fix/reconnect so far."})
        for card in (table | {"rows": runs}, {"type": "progress", "title": "Runs", "percent": 70}):
            session.send("SUGGEST_PRESENTATION", on_task | {"card": card})
        file = {"name": "soak.csv", "media_type": "text/csv", "text": csv}
        session.send("CREATE_ARTIFACT", on_task | file)

    # It stays open, since closing a session cancels what it awaits.
    waiting = cast.host("scout", "SUGGEST_TOOL_REQUEST").open_session()
    call = {"provider": "mail", "tool": "read_inbox", "arguments": {"folder": "support"}}
    waiting.send("SUGGEST_TOOL_REQUEST", call)
