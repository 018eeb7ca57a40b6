"""The routes for finding things out: search, and why something is stuck."""

from intentd.kernel.all_records import Participant
from intentd.kernel.broker import Broker
from intentd.protocol import views
from intentd.protocol.requests import SearchQuery
from intentd.subjects.history import search
from intentd.subjects.overview import diagnosis
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/search")
async def search_events(
    broker: Broker, caller: Participant, query: SearchQuery
) -> views.Page[views.Event]:
    """The events that you may read whose text has every word of `q`, newest first."""
    return await search.find(broker, caller, query)


@routes.on("GET", "/diagnosis/{id}")
async def read_diagnosis(broker: Broker, caller: Participant, id: str) -> views.Diagnosis:
    """What a task, approval, hook, request or participant waits for, in a sentence."""
    return await diagnosis.get(broker, caller, id)
