"""Folding can lengthen a label or leave it blank, and what is stored must still be readable."""

import pytest

from tests.support.refusals import problem_code


@pytest.mark.parametrize("role", ["ß" * 50, "㍿" * 30, "@@", "@ @coder"], ids=range(4))
def test_no_label_makes_the_store_unreadable(broker, ann, role):
    body = {"kind": "request_task", "to": {"roles": [role], "queue": True}, "body": {"title": "A"}}
    sent = broker.http("POST", "/intents", body, token=ann.token)
    assert sent.status == 201 or problem_code(sent) == "invalid_intent"
    assert len(ann.tasks().items) == (sent.status == 201)
    assert broker.join("next").me().participant_id == "next"


@pytest.mark.parametrize("path", ["/tasks?requester=@", "/events/replay?task_id=@"])
def test_a_filter_that_folds_to_nothing_is_refused_rather_than_dropped(broker, path):
    assert problem_code(broker.http("GET", path, token=broker.owner.token)) == "invalid_intent"
