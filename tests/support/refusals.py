"""What every refusal must be, checked wherever a test expects one."""

import re
from contextlib import contextmanager

import pytest

from intentd.client import Refusal

# Written out from the contract, so that a changed status in the product fails a test.
STATUSES = {
    401: "unauthenticated",
    403: "not_permitted forbidden_origin not_offered not_assignee not_requester not_a_party "
    "not_asked not_an_approver role_not_allowed",
    404: "not_found unknown_recipient",
    405: "method_not_allowed",
    409: "name_taken intent_id_reused no_recipients already_assigned already_claimed wrong_state "
    "task_not_ready task_closed no_open_question approval_closed digest_mismatch hook_closed "
    "path_reserved provider_unavailable descriptor_changed descriptor_suspect ntfy_unavailable",
    413: "too_large",
    422: "invalid_intent unknown_hook_kind invalid_params invalid_schedule too_frequent "
    "over_budget sensitive_params unsupported_provider_kind",
    429: "rate_limited",
    503: "store_unavailable",
}
OWNERS_COMMAND = re.compile(
    r"intentd (approve|reject|adopt|redact|rebuild|open|role|token|stop)|--as owner|owner\.token"
)


def check_refusal(refusal):
    assert refusal.code in STATUSES.get(refusal.status, "").split(), refusal
    assert refusal.detail
    assert refusal.hint
    assert not OWNERS_COMMAND.search(refusal.hint)


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as caught:
        yield caught
    assert caught.value.code == code
    check_refusal(caught.value)


def problem_code(response):
    assert response.status >= 400, response.json
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json["status"] == response.status
    assert response.json["type"]
    assert response.json["title"]
    check_refusal(Refusal.from_problem(response.json))
    return response.json["code"]
