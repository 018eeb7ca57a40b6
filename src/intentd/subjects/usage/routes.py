"""The route that reads the tokens that agents have used."""

from msgspec.structs import asdict

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.windows import UsageQuery
from intentd.subjects.usage import reads
from intentd.web.routes import Routes

routes = Routes()


@routes.on("GET", "/usage")
async def list_usage(
    broker: Broker, caller: Participant, query: UsageQuery
) -> views.Page[views.Usage]:
    """Tokens used by each agent on each task, and money, as far as clients report them."""

    def look(state: StoredState) -> list[views.Usage]:
        return [
            views.Usage(
                participant_id=each.participant, task_id=each.task_id or None, **asdict(each.spent)
            )
            for each in reads.matching(state, query)
            if reads.is_seen_by(state, caller, each)
        ]

    return views.Page(await broker.readers.scan(look), more=False)
