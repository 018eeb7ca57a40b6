"""The firewall's order, grants and taint, on the rules alone."""

import pytest

from intentd.kernel.world import next_id
from intentd.protocol import gateway_facts as g
from intentd.protocol.gateway import TOOL_CALL, NewProvider, ProviderChange
from intentd.protocol.masks import CREDENTIAL
from intentd.protocol.names import BROKER
from intentd.protocol.taint import Taint
from intentd.store.entries import Entry
from intentd.subjects.gateway.records import CallerSession, Delegation, Provider
from intentd.subjects.gateway.ruled_calls import with_rules
from intentd.subjects.gateway.rules import (
    delegations,
    firewall,
    grants,
    provider_table,
    sessions,
    taint,
)
from intentd.subjects.gateway.rules.firewall import Case, Inspection, ruling
from tests.support.refusals import refused

PINS = {
    "read": g.Pin(effect="READ_ONLY"),
    "fetch": g.Pin(effect="READ_ONLY", labels=("untrusted",)),
    "write": g.Pin(effect="LOCAL_SIDE_EFFECT"),
    "send": g.Pin(effect="EXTERNAL_SIDE_EFFECT"),
    "post": g.Pin(effect="EXTERNAL_SIDE_EFFECT"),
}
FROM_THE_WEB = Taint(provider_id="tools", tool="fetch", delegation_id="d-1")
UNREACHABLE = ruling("REJECTED", "provider_unavailable", "it does not answer")


class Tools:
    """The provider `tools`, pinned. A test says what the checks on content have `found`."""

    def __init__(self, story):
        self.story = story
        wanted = NewProvider(provider_id="tools", tier="CONTROLLED_LOCAL", command=("server",))
        story.apply(lambda world: provider_table.register(world.state, wanted, "here"))
        self.happens(g.ProviderDiscovered(provider_id="tools", found_hash="v1:a"))
        self.pin()

    @property
    def provider(self):
        return self.story.record(Provider, "tools")

    def happens(self, facts):
        self.story.given(provider_table.about(self.provider, facts))

    def pin(self, **changed):
        self.story.given(provider_table.pin(self.provider, "v1:a", PINS | changed))

    def change(self, **wanted):
        self.story.given(*provider_table.change(self.provider, ProviderChange(**wanted)))

    def drift(self):
        state, proposal = self.story.state, provider_table.as_pinned(self.provider)
        self.story.given(*provider_table.quarantine(state, self.provider, "drift", "", proposal))

    def session(self, caller):
        story = self.story
        if not sessions.current(story.state, "tools", caller.name):
            principal = story.state.roster()[caller.name]
            story.apply(lambda world: sessions.start(world, self.provider, principal))
        return sessions.current(story.state, "tools", caller.name)

    def call(self, caller, tool, *, repository=None, reuses=None, **found):
        story, session = self.story, self.session(caller)
        who, key = story.state.roster()[caller.name], next_id(story.state, "d")
        facts = g.DelegationRequested(
            request_kind=TOOL_CALL,
            provider_id="tools",
            session_id=session.session_id,
            callee="tools",
            tool=tool,
            pin=self.provider.pins.get(tool),
            descriptor_hash="v1:a",
            repository=repository,
            taint=who.taint,
        )
        story.given(Entry(facts=facts, sender=who.name, project=who.project, delegation_id=key))
        return self._judge(key, "request", firewall.judge_request, found, reuses=reuses)

    def start(self, asked):
        self.story.apply(lambda world: [delegations.start(world, asked, "here", 60)])
        return self.story.record(Delegation, asked.delegation_id)

    def finish(self, running, **found):
        self.story.given(delegations.finish(running, "succeeded"))
        return self._judge(running.delegation_id, "result", firewall.judge_result, found)

    def _judge(self, key, phase, judge, found, **known):
        story, provider = self.story, self.provider
        asked = story.record(Delegation, key)
        case = Case(
            state=story.state,
            asked=asked,
            provider=provider,
            callee=provider,
            session=story.record(CallerSession, asked.session_id),
            found=Inspection(**found),
            pinned_as=(provider.pinned_event_id,),
            **known,
        )
        case = with_rules(story.state, story.clock.now(), case)
        story.apply(lambda world: [firewall.issue_verdict(world, case, asked, phase, judge(case))])
        return story.record(Delegation, key)

    def grant(self, caller, tool, scope, **options):
        asked = self.call(caller, tool, **options)
        self.story.owner.respond_approval(asked.approval_id, "approved", grant=scope)


@pytest.fixture
def tools(story):
    return Tools(story)


@pytest.fixture
def ann(story):
    return story.join("ann", project="app")


@pytest.fixture
def bob(story):
    return story.join("bob", project="app")


def hand_over(story, name, source=FROM_THE_WEB):
    return story.apply(lambda world: taint.hand_over(world.state, name, source, 1))


def taint_of(story, name):
    return story.state.roster()[name].taint


# The order of the checks

# Each fault hides all those after it.
FAULTS = (
    "request_id_reused",
    "check_failed",
    "descriptor_changed",
    "provider_blocked",
    "session_paused",
    "mask_in_arguments",
    "schema_mismatch",
    "prompt_poisoning",
    "provider_unavailable",
    "sensitive_content",
    "tainted",
    "needs_approval",
)
FOUND = {
    "request_id_reused": {"reuses": "d-9"},
    "check_failed": {"broken": firewall.failed_check(TimeoutError())},
    "mask_in_arguments": {"masked": firewall.check_masks({"text": CREDENTIAL})},
    "schema_mismatch": {"schema_fault": "it lacks `to`"},
    "prompt_poisoning": {"poison": ("an order to a model",)},
    "provider_unavailable": {"unreachable": UNREACHABLE},
    "sensitive_content": {"classes": frozenset({"REGULATED"})},
}


@pytest.mark.parametrize("first", FAULTS)
def test_of_several_faults_in_a_request_the_first_decides(story, tools, ann, first):
    faults = FAULTS[FAULTS.index(first) :]
    if "provider_blocked" in faults:  # which ends what waits, so the pause comes after it
        tools.change(tier="BLOCKED")
    elif "session_paused" in faults:
        tools.call(ann, "post")
    if "descriptor_changed" in faults:
        tools.drift()
    if "tainted" in faults:
        hand_over(story, "ann")
    found = {name: value for each in faults for name, value in FOUND.get(each, {}).items()}

    assert tools.call(ann, "send", **found).code == first


def test_an_unpinned_tool_is_refused_before_its_content_is_judged(tools, ann):
    asked = tools.call(ann, "erase", **FOUND["mask_in_arguments"], **FOUND["prompt_poisoning"])

    assert (asked.status, asked.code, asked.held_request) == ("refused", "tool_not_allowed", None)


def test_a_paused_session_still_reads_and_goes_on_after_the_decision(story, tools, ann):
    waiting = tools.call(ann, "send")

    assert [tools.call(ann, each).code for each in ("read", "write")] == [
        "accepted",
        "session_paused",
    ]
    story.owner.respond_approval(waiting.approval_id, "rejected")
    assert tools.call(ann, "write").code == "accepted"


@pytest.mark.parametrize(
    ("faults", "code", "status"),
    [
        (("check_failed", "schema_mismatch", "prompt_poisoning"), "check_failed", "refused"),
        (
            ("schema_mismatch", "prompt_poisoning", "sensitive_content"),
            "schema_mismatch",
            "refused",
        ),
        (("prompt_poisoning", "sensitive_content"), "prompt_poisoning", "refused"),
        (("sensitive_content",), "sensitive_content", "awaiting_release"),
    ],
)
def test_of_several_faults_in_a_result_the_first_decides(tools, ann, faults, code, status):
    running = tools.start(tools.call(ann, "read"))

    judged = tools.finish(running, **{k: v for each in faults for k, v in FOUND[each].items()})

    assert (judged.code, judged.status, judged.held_result) == (code, status, "ev-1")


def test_a_result_is_withheld_if_its_pin_changed_while_it_ran(tools, ann):
    running = tools.start(tools.call(ann, "read"))
    tools.pin(read=PINS["fetch"])

    judged = tools.finish(running, **FOUND["schema_mismatch"])

    assert (judged.verdict, judged.code) == ("PROVIDER_DRIFTED", "pinned_anew")


def test_an_action_whose_end_is_never_recorded_becomes_unknown(story, tools, ann):
    running = tools.start(tools.call(ann, "write"))

    story.advance(60 + 2 * 60)

    assert story.kinds == ["action_finished", "verdict_issued"]
    lost = story.record(Delegation, running.delegation_id)
    assert (lost.outcome, lost.code) == ("unknown", "broker_lost")


# Grants


@pytest.mark.parametrize(
    ("scope", "for_bob"), [("session", "needs_approval"), ("project", "granted")]
)
def test_a_grant_covers_one_tool_within_its_scope(story, tools, ann, bob, scope, for_bob):
    eve = story.join("eve", project="site")

    tools.grant(ann, "send", scope)

    assert [tools.call(each, "send").code for each in (ann, bob, eve)] == [
        "granted",
        for_bob,
        "needs_approval",
    ]
    assert tools.call(ann, "post").code == "needs_approval"


def test_a_grant_covers_only_the_repository_that_it_came_from(tools, ann, bob):
    tools.grant(ann, "send", "project", repository="/src/other")

    assert tools.call(bob, "send", repository="/src/other").code == "granted"
    assert tools.call(bob, "send").code == "needs_approval"


def test_a_grant_covers_neither_sensitive_content_nor_a_tainted_caller(story, tools, ann, bob):
    tools.grant(ann, "send", "project")
    hand_over(story, "bob")

    asked = [tools.call(ann, "send", **FOUND["sensitive_content"]), tools.call(bob, "send")]

    assert [(each.code, each.grantable) for each in asked] == [
        ("sensitive_content", False),
        ("tainted", False),
    ]


@pytest.mark.parametrize(
    ("when", "left"),
    [
        (lambda tools, ann: tools.pin(), []),
        (lambda tools, ann: tools.drift(), []),
        (lambda tools, ann: tools.happens(g.GrantsRevoked(provider_id="tools", tool=None)), []),
        (
            lambda tools, ann: tools.happens(g.GrantsRevoked(provider_id="tools", tool="post")),
            ["send"],
        ),
        (lambda tools, ann: tools.story.given(sessions.end(tools.session(ann), "done")), ["post"]),
    ],
    ids=["a new pin", "a drift", "revoking all", "revoking one", "the session's end"],
)
def test_what_ends_a_grant(story, tools, ann, when, left):
    tools.grant(ann, "send", "session")
    tools.grant(ann, "post", "project")
    assert len(grants.allowing(story.state, "tools")) == 2

    when(tools, ann)

    assert list(map(grants.tool_of, grants.allowing(story.state, "tools"))) == left


# Taint


@pytest.mark.parametrize(("tool", "carried"), [("fetch", FROM_THE_WEB), ("read", None)])
def test_only_an_untrusted_tools_result_carries_taint(story, tools, ann, tool, carried):
    tools.finish(tools.start(tools.call(ann, tool)))

    assert story.event(g.VerdictIssued).facts.taint == carried


def test_a_tainted_agent_reads_freely_and_needs_approval_to_write(story, tools, ann):
    assert tools.call(ann, "write").code == "accepted"

    hand_over(story, "ann")

    assert [tools.call(ann, each).code for each in ("read", "write")] == ["accepted", "tainted"]


def test_an_agent_keeps_its_first_taint_and_a_human_gets_none(story, ann):
    hand_over(story, "ann")
    later = Taint(provider_id="mail", delegation_id="d-2")

    assert hand_over(story, "ann", later) == hand_over(story, "owner") == []
    assert taint_of(story, "ann").provider_id == "tools"


def test_taint_travels_with_an_agents_words_and_names_each_reader(story, ann, bob):
    hand_over(story, "ann")

    ann.send_message("Look at this", to="bob")
    hand_over(story, "bob", story.events[0].facts.taint)

    assert str(taint_of(story, "bob")) == "tools.fetch (d-1), read by ann, then bob"


@pytest.mark.parametrize(("cleared_by", "comes_back"), [(BROKER, True), ("owner", False)])
def test_resuming_a_conversation_brings_back_a_taint_unless_the_owner_cleared_it(
    story, ann, bob, cleared_by, comes_back
):
    hand_over(story, "ann")
    story.apply(lambda world: taint.clear(world.state, "ann", "it is over", cleared_by))
    assert taint_of(story, "ann") is None

    story.apply(lambda world: taint.inherit(world.state, "bob", ["ann"], since_cleared=True))

    assert (taint_of(story, "bob") is not None) == comes_back


def test_a_tainted_approver_cannot_approve(story, tools, ann):
    judge = story.join("judge", "approver", project="app")
    asked = tools.call(ann, "send")
    hand_over(story, "judge")

    with refused("not_an_approver"):
        judge.respond_approval(asked.approval_id, "approved")
