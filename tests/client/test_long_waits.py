import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.gateway import Bench
from tests.support.observing import eventually, is_waiting_on


def test_a_wait_goes_on_through_a_restart(broker):
    bob = broker.join("bob")
    approval = bob.request_approval("Deploy").approval_id
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(bob.approval, approval, wait=60)
        eventually(lambda: is_waiting_on(broker, approval))
        broker.restart()
        broker.owner.respond_approval(approval, "approved")
        assert waiting.result().status == "approved"


def test_a_wait_for_a_request_does_too_and_may_be_hours_long(broker, tmp_path):
    gate = Bench(broker, tmp_path)
    gate.server(tier="USER_ADDED_REVIEWED")
    asked = gate.alice.call_tool("tools", "write")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gate.alice.request, asked.delegation_id, wait=7200)
        eventually(lambda: waiting.done() or is_waiting_on(broker, asked.delegation_id))
        broker.restart()
        gate.owner.cancel_request(asked.delegation_id)
        assert waiting.result().status == "declined"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_gets_a_connection_of_its_own(broker):
    def port():
        broker.owner.health()
        return broker.owner._transport._own.connection.sock.getsockname()[1]

    parents = port()
    if (child := os.fork()) == 0:
        shared = True
        try:
            shared = port() == parents
        finally:
            os._exit(shared)
    assert os.waitpid(child, 0)[1] == 0
    assert port() == parents
