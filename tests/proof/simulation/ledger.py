"""The invariants, judged from the log's raw rows. Nothing here imports the product."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

ONE_HOLDER = "at most one holder for a task, unless it is collaborative"
FINAL = "final states stay final"
AUTHORISED = "no action without its verdict, and any approval that it required"
ONCE = "nothing happens twice"
BUDGET = "no admission beyond its budget"
PLACES = "no runner has more workers than places"
ONE_PROCESS = "a task has one process at a time"
CAPS = "no worker works past a cap"
CONSENT = "no worker starts without a person's consent"
CHECKED = "a branch moves only to a tree that passed the checks then set"
CLEARED = "nothing lands without a person's approval of it, or the conditions of `auto`"
LANDED = "a change completes its task once it has landed, and not before"
STRANDED = "no change is left with nothing that could move it"
RULED = "a standing rule decides only while it holds"
VIEWS = "views equal a rebuild"
NO_BUG = "never a 500"

FLOOR_TOKENS = 2000
TASK_ENDS = {"task_completed": "completed", "task_failed": "failed", "cancel_task": "cancelled"}
WORK = {"report_progress", "submit_result"}
TASK_MOVES = {*TASK_ENDS, *WORK, "accept_task", "decline_task", "reassign_task", "task_offered"}
TASK_MOVES |= {"lease_expired", "task_stalled", "ask_clarification"}
TASK_MOVES |= {"task_dropped", "workers_requested", "worker_starting"}
TASK_MOVES |= {"change_proposed", "change_shown", "change_cleared", "change_returned"}
TASK_MOVES |= {"landing_began", "review_requested"}
APPROVAL_ENDS = {"respond_approval", "approval_expired", "approval_cancelled", "cancel_approval"}
HOOK_ENDS = {"hook_completed", "hook_failed", "hook_cancelled", "cancel_hook"}
HOOK_MOVES = {*HOOK_ENDS, "hook_fired", "hook_skipped", "hook_triggered", "hook_rearmed"}
ADMISSIONS = {"schedule_hook", "reschedule_hook"}
WORKERS_ACCOUNT = "new:owner"


class Broken(AssertionError):
    def __init__(self, invariant, evidence):
        super().__init__(f"{invariant}: {evidence}")
        self.invariant = invariant


def require(holds, invariant, evidence):
    if not holds:
        raise Broken(invariant, evidence)


class Event(NamedTuple):
    """The fields are columns of the table `events`."""

    event_id: int
    kind: str
    sender: str
    recipients: str
    created_at_us: int
    task_id: str | None
    approval_id: str | None
    hook_id: str | None
    delegation_id: str | None
    intent_id: str | None
    facts: dict

    @classmethod
    def query(cls):
        return f"SELECT {', '.join(cls._fields)} FROM events WHERE event_id > ? ORDER BY event_id"

    @classmethod
    def from_row(cls, row):
        return cls(*row[:-1], json.loads(row[-1]))

    @property
    def at(self):
        return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self.created_at_us)


class Ledger:
    def __init__(self, daily_tokens, workers_daily_tokens):
        self.events = []
        self.kind_of = {}
        self.approvals = Approvals(self)
        self.rules = StandingRules(self)
        self.tasks = Tasks(self)
        self.hooks = Hooks(self)
        self.budgets = Budgets(self, daily_tokens)
        self.actions = Actions(self)
        self.workers = Workers(self, workers_daily_tokens)
        self.changes = Changes(self)
        self._intents = set()

    def add(self, event):
        self.events.append(event)
        if event.kind == "participant_registered":
            self.kind_of[event.facts["participant_id"]] = event.facts["participant_kind"]
        if event.intent_id:
            require((event.sender, event.intent_id) not in self._intents, ONCE, event)
            self._intents.add((event.sender, event.intent_id))
        for book in (
            self.approvals,
            self.rules,
            self.tasks,
            self.hooks,
            self.budgets,
            self.actions,
            self.workers,
            self.changes,
        ):
            book.add(event)

    def tally(self):
        """Each kind of event, and the states that a kind alone does not tell apart."""
        counts = Counter(event.kind for event in self.events)
        for event in self.events:
            facts = event.facts
            if rejection := facts.get("rejection"):
                counts[f"rejected as {rejection['code']}"] += 1
            elif event.kind == "respond_approval":
                counts[f"{facts['subject']} {facts['decision']}"] += 1
            elif event.kind == "verdict_issued":
                counts.update([f"verdict {facts['verdict']}", f"verdict for {facts['code']}"])
            elif event.kind == "hook_fired":
                counts[f"fired {facts['kind']}"] += 1
            elif event.kind == "worker_ended":
                counts[f"worker {facts['outcome']}"] += 1
            elif event.kind == "action_finished":
                counts[f"outcome {facts['outcome']}"] += 1
        return counts


class StandingRules:
    """Those made with `grant` are followed by the books of actions and workers."""

    def __init__(self, ledger):
        self.ledger, self.made, self.ended = ledger, {}, set()

    def add(self, event):
        facts = event.facts
        if event.kind == "rule_added":
            require(self.ledger.kind_of[event.sender] == "human", RULED, event)
            self.made[facts["rule_id"]] = facts
        elif event.kind in ("rule_removed", "rule_expired"):
            self.ended.add(facts["rule_id"])
        elif event.kind == "respond_approval":
            for each in facts.get("rules", ()):
                require(each not in self.ended, RULED, event)
                if made := self.made.get(each):
                    require(self._holds(made, event), RULED, event)
                    is_allowed = facts["decision"] == "approved"
                    require(is_allowed == (made["rule"]["effect"] == "allow"), RULED, event)

    def _holds(self, made, event):
        end = made.get("expires_at")
        return made["rule_id"] not in self.ended and not (
            end and event.at > datetime.fromisoformat(end)
        )

    def allows(self, event, **named):
        return any(
            self._holds(made, event) and made["rule"] == {"effect": "allow", **named}
            for made in self.made.values()
        )


class Approvals:
    def __init__(self, ledger):
        self.ledger = ledger
        self.askers, self.expiries, self.ends = {}, {}, {}

    def add(self, event):
        it, facts = event.approval_id, event.facts
        if terms := facts.get("opens"):
            self.askers[it] = terms.get("asker", event.sender)
            self.expiries[it] = terms.get("expires_at")
        elif event.kind == "participant_adopted":
            for each in self.pending():
                if self.askers[each] == facts["participant_id"]:
                    self.askers[each] = facts["into"]
        elif event.kind in APPROVAL_ENDS:
            require(it not in self.ends, FINAL, event)
            self.ends[it] = facts.get("decision", event.kind)
            if event.kind == "respond_approval":
                is_human = self.ledger.kind_of[event.sender] == "human"
                require(is_human or event.sender != self.askers[it], AUTHORISED, event)
                expiry = self.expiries[it]
                require(not expiry or event.at <= datetime.fromisoformat(expiry), AUTHORISED, event)

    def pending(self):
        return [each for each in self.askers if each not in self.ends]

    def is_approved(self, approval_id):
        return self.ends.get(approval_id) == "approved"


class Tasks:
    def __init__(self, ledger):
        self.ledger = ledger
        self.terms, self.holders, self.ends = {}, defaultdict(set), {}

    def add(self, event):
        it, kind, facts = event.task_id, event.kind, event.facts
        if it is None:
            return
        holders = self.holders[it]
        require(kind not in TASK_MOVES or it not in self.ends, FINAL, event)
        require(kind not in WORK or event.sender in holders, ONE_HOLDER, event)
        if kind == "request_task":
            self.terms[it] = facts
        elif kind in TASK_ENDS:
            self.ends[it] = TASK_ENDS[kind]
        elif kind == "accept_task" and "opens" not in facts:
            self._take(event, event.sender)
        elif (facts.get("subject"), facts.get("decision")) == ("claim", "approved"):
            self._take(event, self.ledger.approvals.askers[event.approval_id])
        elif kind in ("decline_task", "lease_expired", "task_dropped"):
            holders.discard(facts.get("assignee", event.sender))
        elif kind == "drop_dependency":
            needed = [each for each in self.terms[it]["depends_on"] if each != facts["dependency"]]
            self.terms[it] = self.terms[it] | {"depends_on": needed}
        elif kind == "reassign_task":
            holders.clear()
        elif kind == "task_handed_over" and facts["participant_id"] in holders:
            holders.remove(facts["participant_id"])
            holders.add(facts["into"])

    def _take(self, event, name):
        holders, terms = self.holders[event.task_id], self.terms[event.task_id]
        require(event.task_id not in self.ends, FINAL, event)
        holders.add(name)
        require(len(holders) == 1 or terms["assignment"] == "collaborative", ONE_HOLDER, event)
        needed = terms.get("depends_on", ())
        require(all(self.ends.get(each) == "completed" for each in needed), AUTHORISED, event)


class Hooks:
    def __init__(self, ledger):
        self.ledger = ledger
        self.first, self.armed, self.ended, self.due_times = {}, {}, set(), set()

    def add(self, event):
        it, kind, facts = event.hook_id, event.kind, event.facts
        if kind == "schedule_hook":
            self.first[it] = event
            if "rejection" in facts:
                self.ended.add(it)
        elif kind == "hook_rewound":
            self._rewind(event)
        if "rejection" in facts or kind not in HOOK_MOVES | ADMISSIONS:
            return
        require(it not in self.ended, FINAL, event)
        if kind in ADMISSIONS:
            self.armed[it] = event
        elif kind in HOOK_ENDS:
            self.ended.add(it)
        elif kind in ("hook_fired", "hook_skipped"):
            armed = self.armed[it]
            require((armed.event_id, facts["due_at"]) not in self.due_times, ONCE, event)
            self.due_times.add((armed.event_id, facts["due_at"]))
            require(datetime.fromisoformat(facts["due_at"]) <= event.at, AUTHORISED, event)
            require("opens" not in armed.facts or self.is_approved(it), AUTHORISED, event)

    def _rewind(self, event):
        """Only what happened at a time that is still to come may be taken back."""
        it = event.hook_id
        own = [each for each in self.ledger.events[:-1] if each.hook_id == it]
        require(all(each.kind != "cancel_hook" for each in own), FINAL, event)
        require(any(each.at > event.at for each in own), FINAL, event)
        self.ended.discard(it)
        self.due_times = {
            (armed, due)
            for armed, due in self.due_times
            if armed != self.armed[it].event_id or datetime.fromisoformat(due) <= event.at
        }

    def is_approved(self, hook_id):
        return self.ledger.approvals.is_approved(self.armed[hook_id].approval_id)


def tokens_in(usage):
    return usage["input_tokens"] + usage["output_tokens"]


class Budgets:
    def __init__(self, ledger, daily_tokens):
        self.ledger, self.daily_tokens = ledger, daily_tokens
        self.authors, self.reserved, self.spent, self.unbilled = {}, {}, Counter(), {}

    def add(self, event):
        it, kind, facts = event.hook_id, event.kind, event.facts
        if "workers_day" in facts:
            self.spent[WORKERS_ACCOUNT, facts["workers_day"]] += tokens_in(facts)
        if kind == "participant_adopted":
            old, new = facts["participant_id"], facts["into"]
            self.authors = {hook: new if by == old else by for hook, by in self.authors.items()}
        elif kind in ADMISSIONS and "rejection" not in facts:
            self._admit(event, self.authors.setdefault(it, event.sender))
        elif kind in HOOK_ENDS:
            self.reserved[it][2].clear()
        elif kind == "hook_rewound":
            self._rewind(event)
        elif kind in ("hook_fired", "hook_skipped"):
            payer, tokens, runs = self.reserved[it]
            runs.subtract(facts.get("released_runs", {}))
            require(min(runs.values(), default=0) >= 0, BUDGET, event)
            if kind == "hook_fired" and runs and payer != WORKERS_ACCOUNT:
                require("charged_day" in facts, BUDGET, event)
                self.spent[payer, facts["charged_day"]] += tokens
                self.unbilled[event.event_id] = (payer, facts["charged_day"], tokens)
        elif kind == "report_usage" and it:
            for run in facts["for_runs"]:
                payer, day, estimate = self.unbilled[run]
                self.spent[payer, day] -= estimate
                self.unbilled[run] = (payer, day, 0)
            self.spent[payer, facts["for_day"]] += tokens_in(facts)

    def _rewind(self, event):
        payer, tokens, _ = self.reserved[event.hook_id]
        runs, today = Counter(event.facts.get("reserved_runs", {})), event.facts["today"]
        self.reserved[event.hook_id] = (payer, tokens, runs)
        if not runs:
            return
        for agent, day in list(self.spent):
            if agent == payer and day > today:
                self.spent[payer, today] += self.spent.pop((payer, day))
        for run, (agent, day, estimate) in self.unbilled.items():
            if agent == payer:
                self.unbilled[run] = (agent, min(day, today), estimate)

    def _admit(self, event, author):
        kind_of, facts = self.ledger.kind_of, event.facts
        tokens, runs = facts.get("tokens_per_run", 0), Counter(facts.get("reserved_runs", {}))
        payer = facts.get("payer", author)
        self.reserved[event.hook_id] = (payer, tokens, runs)
        target = self.ledger.hooks.first[event.hook_id].facts.get("target")
        least, most = FLOOR_TOKENS, self.daily_tokens
        if payer == WORKERS_ACCOUNT:
            least, most = 1, self.ledger.workers.daily_tokens
        if kind_of[author] == "agent" and kind_of.get(target) != "human":
            require(runs and tokens >= least, BUDGET, event)
        for day in runs:
            require(self.used(payer, day) <= most, BUDGET, event)

    def used(self, agent, day):
        held = (each * runs[day] for payer, each, runs in self.reserved.values() if payer == agent)
        return sum(held) + self.spent[agent, day]


class Actions:
    def __init__(self, ledger):
        self.ledger = ledger
        self.asked, self.allowed, self.awaited, self.outcomes = {}, set(), {}, {}
        self.states, self.tiers, self.policies, self.tainted, self.grants = {}, {}, {}, set(), set()

    def add(self, event):
        it, kind, facts = event.delegation_id, event.kind, event.facts
        self._follow_providers(event)
        if kind == "session_opened":
            self.policies[facts["session_id"]] = facts["policy"]
        elif kind == "taint_handed_over":
            self.tainted.add(facts["participant_id"])
        elif kind == "taint_cleared":
            self.tainted.discard(facts["participant_id"])
        elif kind == "delegation_requested":
            self.asked[it] = event
        elif kind == "verdict_issued" and facts["phase"] == "request":
            self._judge(event)
        elif kind == "respond_approval" and facts["decision"] == "approved" and it:
            if facts.get("grant"):
                self.grants.add(self._tool_of(it))
            if self.awaited.get(it) == event.approval_id:
                self.allowed.add(it)
        elif kind == "evidence_released" and self.awaited.get(it) == facts["evidence_id"]:
            self.allowed.add(it)
        elif kind == "delegation_cancelled":
            self.allowed.discard(it)
        elif kind == "action_started":
            self._start(event)
        elif kind == "action_finished":
            require(self.outcomes[it] is None, ONCE, event)
            self.outcomes[it] = facts["outcome"]

    def _follow_providers(self, event):
        name = event.facts.get("provider_id")
        if event.kind in ("provider_registered", "provider_tier_changed"):
            self.tiers[name] = event.facts["tier"]
        elif event.kind == "provider_state_changed":
            self.states[name] = event.facts["state"]
        elif event.kind == "provider_quarantined":
            self.states[name] = "QUARANTINED"
        elif event.kind == "provider_pinned" and self.states.get(name) != "DISABLED":
            self.states[name] = "READY"
        if event.kind in ("provider_pinned", "provider_quarantined", "grants_revoked"):
            self.grants = {each for each in self.grants if each[0] != name}

    def _tool_of(self, delegation_id):
        facts = self.asked[delegation_id].facts
        return facts.get("callee", facts["provider_id"]), facts.get("tool")

    def _judge(self, event):
        it, verdict = event.delegation_id, event.facts["verdict"]
        self.allowed.discard(it)
        self.awaited[it] = {
            "APPROVAL_REQUIRED": event.approval_id,
            "QUARANTINED": event.facts.get("evidence_id"),
        }.get(verdict)
        if verdict.startswith("ACCEPTED"):
            require(self._needs_no_approval(self.asked[it]), AUTHORISED, event)
            self.allowed.add(it)

    def _needs_no_approval(self, asked):
        """The verdict is checked too: by the pin, the session's policy, taint and grants."""
        facts = asked.facts
        pin, policy = facts["pin"], self.policies[facts["session_id"]]
        if "for_hook" in facts and self.ledger.hooks.is_approved(facts["for_hook"]):
            return True
        is_listed = pin["effect"] in policy["approve_effects"]
        is_private = pin.get("sensitivity") in policy["approve_classes"]
        if asked.sender in self.tainted:
            return pin["effect"] == "READ_ONLY" and not is_private
        tool = self._tool_of(asked.delegation_id)
        is_ruled = self.ledger.rules.allows(self.ledger.events[-1], tool="{}.{}".format(*tool))
        return not (is_listed or is_private) or tool in self.grants or is_ruled

    def _start(self, event):
        it = event.delegation_id
        require(it not in self.outcomes, ONCE, event)
        require(it in self.allowed, AUTHORISED, event)
        self.outcomes[it] = None
        facts = self.asked[it].facts
        for name in filter(None, (facts["provider_id"], facts.get("callee"))):
            in_service = self.states[name] in ("READY", "DEGRADED")
            require(in_service and self.tiers[name] != "BLOCKED", AUTHORISED, event)

    def check_calls(self, received):
        """`received` counts the servers' calls by their mark: the id of the request or hook."""
        started, succeeded = Counter(), Counter()
        for it, outcome in self.outcomes.items():
            facts = self.asked[it].facts
            if "callee" in facts and outcome != "not_sent":
                hook = self.ledger.hooks.first.get(facts.get("for_hook"))
                mark = hook.intent_id if hook else facts["request_id"]
                require(hook or not started[mark], ONCE, f"{mark} was started twice")
                started[mark] += 1
                succeeded[mark] += outcome in ("succeeded", "failed")
        for mark in {*received, *started}:
            seen = f"{mark} was started {started[mark]} times and received {received[mark]}"
            require(started[mark], AUTHORISED, seen)
            require(succeeded[mark] <= received[mark] <= started[mark], ONCE, seen)


@dataclass
class Allowance:
    """What one request for workers may spend."""

    step: int
    cap: int
    project: str | None
    parent: str | None
    has_consent: bool
    spent: int = 0
    passes_daily_cap: bool = False


class Workers:
    def __init__(self, ledger, daily_tokens):
        self.ledger, self.daily_tokens = ledger, daily_tokens
        self.allowances, self.questions, self.grants, self.places, self.ends = {}, {}, set(), {}, {}
        # Each process's runner and task; and which are at a prompt, are at work, or must stop.
        self.processes, self.parked, self.at_work, self.must_stop = {}, set(), set(), {}

    def add(self, event):
        kind, facts, name = event.kind, event.facts, event.facts.get("worker_id")
        if kind == "runner_started":
            self.places[facts["runner_id"]] = facts["places"]
        elif kind == "workers_requested":
            self._request(event)
        elif kind == "worker_approval_requested":
            self.questions[event.approval_id] = facts
        elif (facts.get("subject"), facts.get("decision")) == ("worker", "approved"):
            self._approve(event)
        elif kind == "worker_grants_revoked":
            self.grants.clear()
        elif "workers_day" in facts:
            self._spend(event)
        elif kind == "worker_starting":
            self._start(event)
        elif kind == "worker_working":
            self._take_place(event)
        elif kind in ("worker_queued", "worker_waiting", "worker_ended", "worker_exited"):
            require(name not in self.ends or kind == "worker_exited", FINAL, event)
            self.at_work.discard(name)
            self.must_stop.pop(name, None)
            if kind == "worker_ended":
                self.ends[name] = facts["outcome"]
            elif kind == "worker_exited":
                require(self.processes.pop(name, None), ONCE, event)
            elif facts.get("on") == "prompt":
                self.parked.add(name)

    def _request(self, event):
        ledger, facts = self.ledger, event.facts
        asked, project = ledger.events[facts["request"] - 1], facts.get("in_project")
        is_granted = project in self.grants or ledger.rules.allows(event, workers=True)
        has_consent = (
            ledger.kind_of[asked.sender] == "human"
            or (is_granted and asked.sender not in ledger.actions.tainted)
            or (asked.hook_id is not None and ledger.hooks.is_approved(asked.hook_id))
        )
        cap, parent = facts["tokens"], facts.get("parent")
        if reviewed := ledger.tasks.terms[event.task_id].get("reviews"):
            parent = reviewed if ledger.changes.on_way[reviewed].is_a_workers else None
        self.allowances[event.task_id] = Allowance(cap, cap, project, parent, has_consent)

    def _approve(self, event):
        require(self.ledger.kind_of[event.sender] == "human", CONSENT, event)
        allowance, asked = self.allowances[event.task_id], self.questions[event.approval_id]
        allowance.has_consent |= asked["question"] == "start"
        allowance.passes_daily_cap |= asked.get("cap") == "daily_tokens"
        if asked["question"] == "go_on" and allowance.spent >= allowance.cap:
            allowance.cap = allowance.spent + allowance.step
        if event.facts.get("grant"):
            self.grants.add(allowance.project)

    def _charged(self, task_id):
        own = self.allowances[task_id]
        return [own, *self._charged(own.parent)] if own.parent else [own]

    def _spend(self, event):
        charged = self._charged(self.processes[event.sender][1])
        for each in charged:
            each.spent += tokens_in(event.facts)
        today = self.ledger.budgets.spent[WORKERS_ACCOUNT, event.facts["workers_day"]]
        is_day_spent = today >= self.daily_tokens and not any(e.passes_daily_cap for e in charged)
        is_over = is_day_spent or any(each.spent >= each.cap for each in charged)
        if is_over and event.sender in self.at_work:
            self.must_stop[event.sender] = event

    def check_stops(self):
        require(not self.must_stop, CAPS, self.must_stop)

    def _start(self, event):
        task, runner = event.task_id, event.facts["runner_id"]
        require(all(task != other for _, other in self.processes.values()), ONE_PROCESS, event)
        require(self.allowances[task].has_consent, CONSENT, event)
        require(all(each.spent < each.cap for each in self._charged(task)), CAPS, event)
        needed = self.ledger.tasks.terms[task].get("depends_on", ())
        require(
            all(self.ledger.tasks.ends.get(e) == "completed" for e in needed), AUTHORISED, event
        )
        self.processes[event.facts["worker_id"]] = (runner, task)
        self._take_place(event)

    def _take_place(self, event):
        name = event.facts["worker_id"]
        require(name not in self.ends, FINAL, event)
        self.parked.discard(name)
        self.at_work.add(name)
        runner = self.processes[name][0]
        there = {each for each, (on, _) in self.processes.items() if on == runner}
        require(len(there - self.parked) <= self.places[runner], PLACES, event)
        require(len(there) <= 2 * self.places[runner], PLACES, event)


@dataclass
class Submitted:
    """A change on its way."""

    event_id: int
    author: str
    is_a_workers: bool
    is_tainted: bool
    commit: str | None = None
    card: str | None = None
    is_approved: bool = False
    is_flagged: bool = False
    verdict: str | None = None


class Changes:
    """The simulated runner says which checks it has run and which branches it has moved."""

    def __init__(self, ledger):
        self.ledger = ledger
        self.settings, self.on_way, self.wanted, self.recorded = {}, {}, set(), set()
        self.passed, self.landed = set(), {}
        self.needs_human = False

    def add(self, event):
        it, kind, facts = event.task_id, event.kind, event.facts
        if kind == "project_set":
            self.settings[facts["name"]] = facts["settings"]
        elif kind in ("request_task", "reassign_task"):
            if self.ledger.kind_of.get(event.sender) == "human" or event.hook_id:
                self.wanted.add(it)
        elif (facts.get("subject"), facts.get("decision")) == ("worker", "approved"):
            self.wanted.add(it)
        elif kind == "change_landed":
            require(it not in self.recorded, ONCE, event)
            require(self.landed.get(it) == facts["commit"], LANDED, event)
            self.recorded.add(it)
        elif kind == "landing_dropped":
            require(it not in self.landed, LANDED, event)
        if change := self.on_way.get(it):
            self._follow(event, change)
        if kind == "submit_result" and facts.get("is_change"):
            require(it not in self.on_way, ONE_HOLDER, event)
            is_a_workers = event.sender in self.ledger.workers.processes
            self.on_way[it] = Submitted(
                event.event_id, event.sender, is_a_workers, "taint" in facts
            )

    def _follow(self, event, change):
        it, kind, facts = event.task_id, event.kind, event.facts
        is_answer = kind == "respond_approval" and event.approval_id == change.card
        if kind == "change_proposed":
            require(change.commit is None, ONCE, event)
            change.commit = facts["commit"]
        elif kind == "change_inspected":
            change.is_flagged = bool(facts.get("flags"))
        elif kind == "change_reviewed":
            change.verdict = facts.get("verdict", "none")
        elif kind == "change_shown":
            shown = (facts["submission"], facts["commit"])
            require(shown == (change.event_id, change.commit), CLEARED, event)
            change.card = event.approval_id
        elif is_answer and facts["decision"] == "approved":
            change.is_approved |= self.ledger.kind_of[event.sender] == "human"
        elif kind == "task_handed_over" and facts["participant_id"] == change.author:
            change.author = facts["into"]
        elif kind == "task_completed":
            require(it in self.recorded, LANDED, event)
        if (
            kind in ("change_returned", "review_requested", *TASK_ENDS)
            or (kind == "submit_result" and event.sender == change.author)
            or (is_answer and facts["decision"] == "rejected")
            or change.author not in self.ledger.tasks.holders[it]
        ):
            del self.on_way[it]

    def judge_leave(self, task_id, project, source, tree):
        """The broker has just let a runner move a branch to `tree`, for the commit `source`."""
        settings, change = self.settings.get(project, {}), self.on_way.get(task_id)
        checks = tuple(settings.get("checks", ()))
        evidence = (task_id, change, settings)
        require(task_id not in self.landed, ONCE, evidence)
        require((tree, settings.get("setup"), checks) in self.passed, CHECKED, evidence)
        require(change and change.commit == source, CLEARED, evidence)
        requested = self.ledger.tasks.terms[task_id].get("review") or settings.get("review", "none")
        is_auto = (
            settings.get("auto")
            and checks
            and task_id in self.wanted
            and change.verdict in (["approve", None] if requested == "none" else ["approve"])
            and not (self.needs_human or change.is_flagged or change.is_tainted)
        )
        require(change.is_approved or is_auto, CLEARED, evidence)

    def check_settled(self):
        """Once runners have reported, the log agrees with the branches."""
        require(self.recorded == set(self.landed), LANDED, (self.recorded, self.landed))
        require(self.recorded <= set(self.ledger.tasks.ends), LANDED, self.recorded)
