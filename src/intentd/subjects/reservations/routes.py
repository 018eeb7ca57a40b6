"""The route that lists reserved paths. Reserving and releasing are intents."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.subjects.reservations import reads
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/reservations")
async def list_reservations(broker: Broker, caller: Participant) -> views.Page[views.Reservation]:
    """The paths that are reserved in your project."""

    def look(state: StoredState) -> list[views.Reservation]:
        return [reads.present(state, each) for each in reads.visible(state, caller)]

    return views.Page(await broker.readers.lookup(look), more=False)
