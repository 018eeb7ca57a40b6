from tests.server.team.people import invited
from tests.subjects.hooks.scheduling import HOUR, IN_AN_HOUR
from tests.subjects.hooks.test_desktop import pytestmark, shown

__all__ = ["pytestmark", "shown"]


def test_the_servers_desktop_shows_nothing_that_is_for_an_invited_person(shown, start_broker):
    broker = start_broker("[notifications]\ndesktop = true\ndelay_seconds = 0")
    dana = invited(broker, "dana")
    dana.agent("helper").request_permission("Run it?")
    broker.join("bob").request_permission("Run it?")
    asked = "bob asks for permission (a-2)"
    shown(asked)
    for author, subject in ((dana.client, "hers"), (broker.owner, "mine")):
        author.schedule_hook("remind", {"target": author.name, "subject": subject}, IN_AN_HOUR)
        broker.advance(HOUR)
    assert [title for title, _ in shown("mine")] == [asked, "mine"]
