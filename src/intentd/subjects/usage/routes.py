"""The route that reads the tokens that agents have used."""

from msgspec.structs import asdict

from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.rights import keeps
from intentd.kernel.state import StoredState
from intentd.kernel.world import State
from intentd.protocol import views
from intentd.protocol.windows import UsageQuery
from intentd.subjects.tasks.records import Task
from intentd.subjects.tasks.rules.machine import sees_task
from intentd.subjects.usage import reads
from intentd.subjects.usage.records import Usage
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
            if _sees_usage(state, caller, each)
        ]

    return views.Page(await broker.readers.scan(look), more=False)


def _sees_usage(state: State, reader: Participant, usage: Usage) -> bool:
    if reader.name == usage.participant or keeps(reader, state.get(Participant, usage.participant)):
        return True
    return bool(usage.task_id) and sees_task(reader, state.require(Task, usage.task_id))
