"""each page of the console, with 10,000 tasks and 200 rules, from request to last byte"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from bench import servers
from bench.report import Report, interleaved, ratios
from bench.wire import Http
from intentd.client import Client
from intentd.protocol.intents import ReportUsage
from intentd.protocol.rules import Rule

TASKS = 10_000
AGENTS = 10
HOOKS_AN_AGENT = 5
RULES = 200
ROUNDS = 9
MOST_TASK_VIEWS = 190

PAGES = {
    "decisions": "",
    "decisions of an agent": "?agent=agent-1",
    "approval": "/approvals/a-1",
    "digest": "/digest",
    "rules": "/rules",
    "a line tried on the rules": "/rules?command=git+status+%26%26+step7&tried_in=shop",
    "workers": "/workers",
    "hook": "/hooks/h-1",
    "board": "/board",
    "board of a project": "/board?project=shop",
    "board of an agent": "/board?agent=agent-1",
    "board of one state": "/board?status=completed",
    "task": "/tasks/t-5000",
    "agents": "/agents",
    "schedule": "/schedule?period=month",
    "providers": "/providers",
    "history": "/history",
    "search": "/history?q=ledger+rounding",
    "lineage": "/lineage?id=t-5000",
}


def _work(owner: Client, agent: Client, name: str) -> None:
    """Of 100 tasks, 40 are completed, 1 awaits review, 1 an answer, 8 are held and 50 are open."""
    previous = None
    for number in range(TASKS // AGENTS):
        stage = number % 100
        task_id = owner.request_task(
            f"Fix the rounding in report {number}",
            to=name,
            text="Totals must match the **ledger**. See `docs/money.md`.",
            depends_on=[previous] if previous and stage > 50 else [],
        ).task_id
        previous = task_id
        if stage < 50:
            agent.accept_task(task_id)
            agent.send(ReportUsage(input_tokens=20_000, output_tokens=900))
            line = {"command": f"step{number % RULES}"}
            agent.request_permission("Bash", tool="Bash", input=line)
        if stage <= 40:
            review = agent.submit_result(task_id, "Rounded **per line**, with a test.").approval_id
        if stage < 40:
            owner.respond_approval(review, "approved")
        elif stage == 41:
            agent.ask_clarification(task_id, "Should half a cent round up, or to even?")
    for hour in range(HOOKS_AN_AGENT):
        daily = {"cron": f"0 {hour} * * *", "max_runs": 20}
        agent.schedule_hook("remind", {"target": name, "subject": "Triage new errors"}, daily)


def _fill(broker: servers.Broker) -> None:
    with ExitStack() as stack, ThreadPoolExecutor(AGENTS) as threads:
        for number in range(RULES):
            broker.owner.add_rule(Rule(effect="allow", command=f"step{number}"), everywhere=True)
        working = []
        for number in range(AGENTS):
            name, project = f"agent-{number}", ("shop", "blog")[number % 2]
            token = broker.owner.register(name, project=project, client="claude").token
            agent = stack.enter_context(Client(token, url=f"http://127.0.0.1:{broker.port}"))
            working.append(threads.submit(_work, broker.owner, agent, name))
        for each in working:
            each.result()


def _page_ms(browser: HTTPConnection, cookie: str, path: str) -> float:
    began = time.perf_counter()
    browser.request("GET", path, headers={"Cookie": cookie})
    response = browser.getresponse()
    response.read()
    if response.status != 200:
        raise SystemExit(f"bench: {path} answered {response.status}.")
    return 1000 * (time.perf_counter() - began)


def _task_view_ms(broker: servers.Broker) -> float:
    times = []
    with closing(Http(broker.port, str(broker.owner.token))) as reader:
        for number in range(1, TASKS, TASKS // 20):
            began = time.perf_counter()
            reader.get(f"/tasks/t-{number}")
            reader.reply()
            times.append(1000 * (time.perf_counter() - began))
    return median(times)


def run(folder: Path, report: Report) -> None:
    with servers.broker(folder / "home", "[notifications]\ndesktop = false\n") as broker:
        _fill(broker)
        with closing(HTTPConnection("127.0.0.1", broker.port)) as browser:
            browser.request("GET", broker.owner.console_link().partition(f":{broker.port}")[2])
            with browser.getresponse() as entered:
                cookie = entered.headers["Set-Cookie"].partition(";")[0]
                home = entered.headers["Location"]
            sides = [partial(_page_ms, browser, cookie, home + path) for path in PAGES.values()]
            yardstick, *pages = interleaved(ROUNDS, partial(_task_view_ms, broker), *sides)
        report.figure("a task, read over the API", yardstick, "ms")
        for name, times in zip(PAGES, pages, strict=True):
            label = f"{name}, {median(times):.0f} ms"
            report.figure(label, ratios(times, yardstick), "x", at_most=MOST_TASK_VIEWS)
        report.note(f"The log has {broker.events():,} events.")
