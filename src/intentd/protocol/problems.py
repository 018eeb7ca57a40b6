"""Refusals: every way in which the broker says no."""

from typing import Any, NamedTuple


class Code(NamedTuple):
    status: int
    title: str


CODES: dict[str, Code] = {
    "unauthenticated": Code(401, "The token is missing, unknown or revoked"),
    "not_permitted": Code(403, "The token's holder may not do this"),
    "forbidden_origin": Code(403, "The Host or Origin header is not the broker's own"),
    "not_offered": Code(403, "The task was not offered to the sender"),
    "not_assignee": Code(403, "The sender does not hold the task"),
    "not_requester": Code(403, "Only the task's requester or the owner may do this"),
    "not_a_party": Code(403, "The sender has no part in the task or thread"),
    "not_asked": Code(403, "The question was put to someone else"),
    "not_an_approver": Code(403, "The sender may not decide this approval"),
    "role_not_allowed": Code(403, "The policy keeps this to other roles"),
    "not_found": Code(404, "No such thing, or none that the reader may see"),
    "unknown_recipient": Code(404, "No participant has that name"),
    "method_not_allowed": Code(405, "The route does not take this method"),
    "name_taken": Code(409, "A participant already has that name"),
    "intent_id_reused": Code(409, "The intent_id was already used for other content"),
    "no_recipients": Code(409, "Nobody matches"),
    "already_assigned": Code(409, "Someone already holds the task"),
    "already_claimed": Code(409, "The sender's claim already awaits the requester"),
    "task_not_ready": Code(409, "The task's dependencies are not all completed"),
    "task_closed": Code(409, "The task is completed, cancelled or failed"),
    "no_open_question": Code(409, "No such question is open"),
    "approval_closed": Code(409, "The approval is no longer pending"),
    "digest_mismatch": Code(409, "The approval is not the one that the sender saw"),
    "path_reserved": Code(409, "Someone else has reserved an overlapping path"),
    "hook_closed": Code(409, "The hook is completed, failed, cancelled or rejected"),
    "provider_unavailable": Code(409, "The provider does not answer, or takes no sessions"),
    "ntfy_unavailable": Code(409, "The phone's server does not answer, or refuses"),
    "descriptor_changed": Code(409, "The provider's descriptors are not those that were read"),
    "descriptor_suspect": Code(409, "A descriptor has warnings that were not accepted"),
    "wrong_state": Code(409, "The current state does not allow this"),
    "too_large": Code(413, "The request is over a size limit"),
    "invalid_intent": Code(422, "The request is malformed"),
    "unknown_hook_kind": Code(422, "The broker declares no such kind of hook"),
    "invalid_params": Code(422, "The hook's params do not fit its kind"),
    "invalid_schedule": Code(422, "The schedule is malformed, past, endless or too far off"),
    "sensitive_params": Code(422, "The hook's params hold a credential or regulated data"),
    "too_frequent": Code(422, "The hook's runs are too close, or its author has too many"),
    "over_budget": Code(422, "A day of the hook's runs has too few tokens left"),
    "unsupported_provider_kind": Code(422, "The broker takes no provider of that kind"),
    "rate_limited": Code(429, "The sender is over its rate limit"),
    "internal_error": Code(500, "A bug in the broker; nothing was stored"),
    "store_unavailable": Code(503, "The store cannot be used just now; nothing was confirmed"),
}


class Refusal(Exception):
    """An RFC 9457 problem: `detail` names the cause and `hint` says what to do next."""

    def __init__(
        self, code: str, detail: str, hint: str, *, status: int | None = None, **extra: Any
    ) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail
        self.hint = hint
        self.status = status or CODES[code].status
        self.extra = extra

    def to_problem(self) -> dict[str, Any]:
        known = CODES.get(self.code)
        return {
            "type": f"urn:intentd:problem:{self.code}",
            "title": known.title if known else self.code,
            "status": self.status,
            "code": self.code,
            "detail": self.detail,
            "hint": self.hint,
            **self.extra,
        }

    @classmethod
    def from_problem(cls, problem: dict[str, Any]) -> "Refusal":
        refusal = cls(problem["code"], problem["detail"], problem["hint"], status=problem["status"])
        standard = refusal.to_problem()
        refusal.extra = {name: value for name, value in problem.items() if name not in standard}
        return refusal


def invalid(detail: str, hint: str = "Correct that and send it again.") -> Refusal:
    return Refusal("invalid_intent", detail, hint)


def not_found(what: str, identifier: object) -> Refusal:
    return Refusal(
        "not_found",
        f"There is no {what} {identifier} that you can see.",
        "Check the id; your status lists what you have a part in.",
    )
