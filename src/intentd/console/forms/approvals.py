"""The form that decides an approval, or several that a page shows together."""

from typing import Any

from intentd.console.forms import rules
from intentd.console.forms.sending import done, required, send
from intentd.console.visit import Done, Visit
from intentd.protocol import intents as i
from intentd.protocol.problems import Refusal, invalid
from intentd.protocol.requests import Wait
from intentd.protocol.rules import Always
from intentd.subjects.approvals.routes import read_approval
from intentd.subjects.standing_rules.routes import approve_always
from intentd.text.phrases import names

_GRANTS = {"session": "for its session", "project": "for its project"}
# Whether each says "even if tainted".
_ALWAYS = {"always": False, "always_even_if_tainted": True}


async def decide(visit: Visit) -> Done:
    """`also` names further approvals, each as `ID:DIGEST`. None is decided that was not shown."""
    choice = required(visit, "decision", "The decision")
    digests = {visit.fields["approval_id"]: required(visit, "digest", "The approval's digest")}
    digests |= (each.partition(":")[::2] for each in visit.fields.get("also", "").split())
    if choice in _ALWAYS:
        return await _allow_always(visit, digests, even_if_tainted=_ALWAYS[choice])
    body = {"decision": "approved", "grant": choice} if choice in _GRANTS else {"decision": choice}
    replies, refusals = await _respond(visit, digests, body)
    if not replies:
        raise refusals[0]
    decided = names(str(each.approval_id) for each in replies)
    granted = f", and the same is allowed {_GRANTS[choice]}" if choice in _GRANTS else ""
    said = f"{decided} {'are' if replies[1:] else 'is'} {body['decision']}{granted}."
    return done(replies[0], said + _refused_words(refusals))


async def _allow_always(visit: Visit, digests: dict[str, str], *, even_if_tainted: bool) -> Done:
    """The rule is made of the first. Those of the rest that it does not cover are approved once."""
    first = visit.fields["approval_id"]
    project = (await read_approval(visit.broker, visit.reader, first, Wait())).project
    if visit.fields.get("where") not in (rules.EVERYWHERE, project):
        detail = "The prompt that this rule was shown for has been settled."
        raise Refusal("wrong_state", detail, "Close “Always allow”, and open it again.")
    terms = rules.reach(visit) | {"even_if_tainted": even_if_tainted}
    wanted = visit.query(Always, "digest", "text", "outside_sandbox", **terms)
    made = await approve_always(visit.broker, visit.reader, first, wanted)
    rest = {name: digest for name, digest in digests.items() if name not in made.settled}
    _, refusals = await _respond(visit, rest, {"decision": "approved"})
    return Done(f"Approved. {rules.made_words([made], but=digests)}{_refused_words(refusals)}")


async def _respond(
    visit: Visit, digests: dict[str, str], body: dict[str, str]
) -> tuple[list[i.Reply], list[Refusal]]:
    replies, refusals = [], []
    for approval_id, digest in digests.items():
        terms = body | visit.given("text") | {"digest": digest}
        try:
            replies.append(await send(visit, i.RespondApproval, terms, approval_id=approval_id))
        except Refusal as refusal:
            refusals.append(refusal)
    return replies, refusals


def _refused_words(refusals: list[Refusal]) -> str:
    why = " ".join(each.detail for each in refusals[:3])
    return f" {len(refusals)} not: {why}" if refusals else ""


async def answer(visit: Visit) -> Done:
    """For the second question, `q1` or each `q1.N` holds a choice's number, and `own1` the rest."""
    approval_id = visit.fields["approval_id"]
    asked = await read_approval(visit.broker, visit.reader, approval_id, Wait())
    body: dict[str, Any] = {"digest": required(visit, "digest", "The approval's digest")}
    if visit.fields.get("decision") == "rejected":
        own = (visit.fields.get(f"own{number}") for number in range(len(asked.questions)))
        body |= {"decision": "rejected", "text": "\n".join(filter(None, own)) or None}
        said = f"{approval_id} is declined."
    else:
        answers = [_answers(visit, *each) for each in enumerate(asked.questions)]
        body |= {"decision": "approved", "answers": answers}
        said = f"{approval_id} is answered."
    return done(await send(visit, i.RespondApproval, body, approval_id=approval_id), said)


def _answers(visit: Visit, number: int, question: i.Question) -> list[str]:
    given = [
        choice
        for at, choice in enumerate(question.choices)
        if str(at) in visit.given(f"q{number}", f"q{number}.{at}").values()
    ]
    given += visit.given(f"own{number}").values()
    if not given:
        how = "Choose an answer, or write one." if question.choices else "Write one."
        raise invalid(f"Question {number + 1} has no answer.", how)
    return given
