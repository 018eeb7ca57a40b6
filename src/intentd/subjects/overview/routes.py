"""The routes that say who is here, and what waits for whom."""

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.protocol import requests, views
from intentd.subjects.overview import diagnosis, participants, status
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/status")
async def read_status(broker: Broker, caller: Participant) -> views.Status:
    """Who is here, what each holds, and what waits for you."""
    return await status.read(broker, caller)


@routes.on("GET", "/participants")
async def list_participants(
    broker: Broker, caller: Participant, query: requests.ParticipantQuery
) -> views.Page[views.Participant]:
    """List participants. Retired windows appear only under the status `retired` or `all`."""
    return await participants.listing(broker, caller, query)


@routes.on("GET", "/participants/{participant}")
async def read_participant(
    broker: Broker, caller: Participant, participant: str
) -> views.Participant:
    """One participant."""
    return await participants.get(broker, caller, participant)


@routes.on("GET", "/me")
async def read_self(broker: Broker, caller: Participant) -> views.Participant:
    """The token's holder."""
    return await participants.get(broker, caller, caller.name)


@routes.on("GET", "/diagnosis/{id}")
async def read_diagnosis(broker: Broker, caller: Participant, id: str) -> views.Diagnosis:
    """What a task, approval, hook, request or participant waits for, in a sentence."""
    return await diagnosis.get(broker, caller, id)
