"""The forms about agents and their windows."""

from intentd.console.forms.sending import required
from intentd.console.visit import Done, Visit
from intentd.protocol.names import fold
from intentd.protocol.requests import Adoption
from intentd.subjects.gateway import taint
from intentd.subjects.tasks import routes as task_routes
from intentd.subjects.waking import routes as waking_routes


async def switch_wakes(visit: Visit) -> Done:
    name, paused = fold(visit.fields.get("agent", "")) or None, "pause" in visit.fields
    await waking_routes._pause(visit.broker, visit.reader, name, paused=paused)
    return Done(f"The wakes of {name or 'all agents'} are {'paused' if paused else 'resumed'}.")


async def switch_away(visit: Visit) -> Done:
    away = "away" in visit.fields
    await waking_routes._set_away(visit.broker, visit.reader, away)
    return Done("Permission prompts now come here." if away else "Welcome back.")


async def clear_taint(visit: Visit) -> Done:
    name = fold(required(visit, "agent", "The agent"))
    await taint.clear(visit.broker, visit.reader, name)
    return Done(f"The taint of {name} is cleared.")


async def adopt(visit: Visit) -> Done:
    name, heir = fold(required(visit, "agent", "The agent")), visit.query(Adoption, "into")
    await task_routes.adopt(visit.broker, visit.reader, name, heir)
    return Done(f"{heir.into} now has the work of {name}.")
