from datetime import timedelta

import pytest

from intentd.server.notifying.phone import planning, records
from tests.cli.conftest import intentd  # noqa: F401
from tests.support.ntfy import App, NtfyServer
from tests.support.observing import eventually


@pytest.fixture(scope="session")
def ntfy(tmp_path_factory):
    """A test that stops a server, or needs other settings, takes `start_ntfy`."""
    server = NtfyServer(tmp_path_factory.mktemp("ntfy")).start()
    yield server
    server.stop()


@pytest.fixture
def start_ntfy(tmp_path_factory):
    started = []

    def start(*options):
        started.append(NtfyServer(tmp_path_factory.mktemp("ntfy"), *options).start())
        return started[-1]

    yield start
    for each in started:
        each.stop()


def config(server, delay_seconds=0, more=""):
    """The default server is replaced, so that no test can reach for it."""
    return (
        f"{more}\n[notifications]\ndesktop = false\ndelay_seconds = {delay_seconds}\n"
        f'phone_servers = ["{server.url}"]\n'
    )


def connect(client, server, token=None, trust_server=True):
    made = client.set_up_phone(server.url, token=token, trust_server=trust_server)
    return App(server, made.topic, token)


def rest(broker):
    """Wait until no phone has anything to be sent at the clock's present time."""
    core = broker.core
    delay = timedelta(seconds=core.settings.notifications.delay_seconds)

    def is_done(state):
        return not any(
            (each.progress.held_until and not each.progress.trouble)
            or isinstance(
                planning.plan(state, each, broker.clock.now(), delay, None).next, planning.Step
            )
            for each in records.every(state.db)
        )

    eventually(lambda: broker.run(core.readers.lookup(is_done)))


def prompt(agent, command="make test", **given):
    tool_input = {"command": command, **given}
    return agent.request_permission(f"Bash: {command}", tool="Bash", input=tool_input).approval_id


@pytest.fixture
def broker(start_broker, ntfy):
    return start_broker(config(ntfy))


@pytest.fixture
def app(broker, ntfy):
    return connect(broker.owner, ntfy)


@pytest.fixture
def ann(broker):
    return broker.join("ann", project="pay")
