"""Pending approvals as a list of cards."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from intentd.protocol.requests import EXPIRES_SOON
from intentd.protocol.views import Approval
from intentd.text import alike
from intentd.text.approvals import approval_card, approval_state
from intentd.text.outside import exact_path
from intentd.text.quoting import one_line


def queue_lines(pending: Sequence[Approval], limit: int) -> list[str]:
    """`limit` cards, and past those only the ones that expire soon."""
    cards, soon = alike.together(pending), datetime.now(UTC) + EXPIRES_SOON
    lines = list(map(_card, cards[:limit]))
    if rest := [each for card in cards[limit:] for each in card]:
        lines.append("There are more; raise --limit, or narrow by --agent, --project or --subject.")
    if urgent := sorted((e.expires_at, e.approval_id) for e in rest if _ends(e) <= soon):
        ids = " ".join(approval_id for _, approval_id in urgent)
        lines.append(f"Of those, these expire within 15 minutes, soonest first: {ids}")
    return lines


def _ends(approval: Approval) -> datetime:
    return approval.expires_at or datetime.max.replace(tzinfo=UTC)


def _card(prompts: Sequence[Approval]) -> str:
    first = min(prompts, key=_ends)
    if len(prompts) == 1:
        return approval_card(first)
    shown = {name: it for name, it in first.shown.items() if name not in alike.NOT_SHARED}
    shared = replace(
        first, title=alike.shared_title(first), shown=shown | {"input": alike.real_input(first)}
    )
    lines = [f"{len(prompts)} identical prompts: {approval_state(first)}"]
    lines += approval_card(shared).split("\n")[1:]
    for (agent, folders), own in alike.by_place(prompts).items():
        where = "".join(f" in {exact_path(each)}" for each in folders)
        project = f" ({one_line(own[0].project)})" if own[0].project else ""
        lines.append(f"  {agent}{where}{project}: {' '.join(each.approval_id for each in own)}")
    lines.append(f"  All at once: intentd approve {' '.join(e.approval_id for e in prompts)}")
    return "\n".join(lines)
