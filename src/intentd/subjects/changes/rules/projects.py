"""A project's settings."""

from msgspec import UNSET
from msgspec.structs import replace

from intentd.kernel import routing
from intentd.kernel.records import Participant
from intentd.kernel.rules import Rules
from intentd.kernel.world import MutableState, State, World
from intentd.protocol.change_facts import ProjectSet
from intentd.protocol.changes import NO_REVIEW, OTHER_CLIENT, ProjectChange, ProjectSettings
from intentd.protocol.names import ANY_CLIENT, OWNER, fold, nearest
from intentd.protocol.problems import Refusal, invalid
from intentd.store.entries import Entry
from intentd.subjects.changes.records import ProjectSetup

rules = Rules()


def setup_of(state: State, person: str, project: str | None) -> ProjectSetup:
    key = (project or "").casefold()
    found = state.get(ProjectSetup, (key, person))
    return found or ProjectSetup(project=key, person=person, event_id=0, settings=ProjectSettings())


def set_up(world: World, sender: Participant, wanted: ProjectChange) -> list[Entry]:
    routing.require_within(sender, wanted.project)
    before = setup_of(world.state, fold(wanted.accept or sender.name), wanted.project)
    if wanted.accept and not before.event_id:
        detail = f"{wanted.accept} has no settings for that project."
        raise Refusal("not_found", detail, "`intentd project show` says who has some.")
    given = {name: getattr(wanted, name) for name in ProjectSettings.__struct_fields__}
    settings = before.settings
    if wanted.accept:  # another machine's lack of a sandbox is no reason to do without one here
        own = setup_of(world.state, sender.name, wanted.project).settings
        settings = replace(settings, sandbox=own.sandbox)
    settings = replace(settings, **{name: it for name, it in given.items() if it is not UNSET})
    if wanted.review is not UNSET:
        require_reviewer(world, sender, settings.review)
    name = routing.known_project(world.state, wanted.project) or wanted.project
    facts = ProjectSet(name=name, settings=settings)
    return [Entry(facts=facts, sender=sender.name, project=name)]


def require_reviewer(world: World, sender: Participant, review: str) -> None:
    """The broker knows the clients of its own machine only."""
    known = (OTHER_CLIENT, NO_REVIEW, *world.settings.workers.known)
    if review == ANY_CLIENT or (review not in known and (sender.person or OWNER) == OWNER):
        near = nearest(review, known)
        hint = f"Did you mean `{near}`?" if near else f"Choose from {', '.join(known)}."
        raise invalid(f"`{review}` cannot review.", hint)


@rules.evolve(ProjectSet)
def _on_set(state: MutableState, entry: Entry, facts: ProjectSet) -> None:
    before, new = setup_of(state, entry.sender, facts.name), facts.settings
    if (before.settings.setup, before.settings.checks) != (new.setup, new.checks):
        before = replace(before, checks_event_id=entry.event_id)
    guards = ("setup", "checks", "review", "protect")
    if any(getattr(before.settings, name) != getattr(new, name) for name in guards):
        before = replace(before, rules_event_id=entry.event_id)
    state.put(replace(before, event_id=entry.event_id, settings=new))
