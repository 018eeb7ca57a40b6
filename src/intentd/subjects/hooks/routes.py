"""The routes for hooks. Scheduling, moving and cancelling are intents."""

from datetime import timedelta
from hashlib import sha256

from intentd.kernel import confinement, submit
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.apml import hooks_in
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.hooks import ApmlAnswer, BudgetQuery, HookQuery, PreviewRequest, SignalDetails
from intentd.protocol.intents import Envelope, Reply, ScheduleHook, SendSignal, new_intent_id
from intentd.protocol.names import fold
from intentd.protocol.problems import not_found
from intentd.subjects.hooks import reads
from intentd.subjects.tasks.records import Task
from intentd.web.routes import Routes

routes = Routes()

# APML cannot say how long to wait for a condition.
_LONGEST_WAIT = timedelta(days=7)
_NO_DETAILS = SignalDetails()


@routes.on("GET", "/hooks")
async def list_hooks(
    broker: Broker, caller: Participant, query: HookQuery
) -> views.Page[views.Hook]:
    """List hooks. The status `active` is pending or running."""
    return await reads.listing(broker, caller, query)


@routes.on("POST", "/hooks/preview")
async def preview_schedule(broker: Broker, body: PreviewRequest) -> views.Preview:
    """When a schedule would run. Nothing is stored."""
    return reads.preview(broker, body)


@routes.on("POST", "/hooks/apml")
async def admit_apml(
    broker: Broker, caller: Participant, body: ApmlAnswer
) -> views.Page[views.Hook]:
    """Put each hook in an APML answer through admission; one that fails is `rejected`."""
    thread_id = body.thread_id and fold(body.thread_id)
    if body.task_id and not thread_id:
        thread_id = await _thread_of(broker, caller, body.task_id)
    wait = min(_LONGEST_WAIT, timedelta(days=broker.settings.hooks.horizon_days))
    answer_id = body.intent_id or new_intent_id()
    # With the digest, another answer under the same intent_id is refused at its first hook.
    envelope = {
        "kind": ScheduleHook.KIND,
        "task_id": body.task_id,
        "thread_id": thread_id,
        "metadata": {"apml_sha256": sha256(body.apml.encode()).hexdigest()},
    }
    proposed = []
    for number, hook in enumerate(hooks_in(body.apml, thread_id), 1):
        if "when" in hook["schedule"]:
            hook["schedule"]["for_seconds"] = wait.total_seconds()
        intent = to_intent(validate(envelope | {"body": hook}, Envelope))
        intent.envelope.intent_id = f"{answer_id}#{number}"
        proposed.append(intent)
    stored = await submit.send_together(broker, caller, proposed)
    items = [await reads.get(broker, caller, str(event.hook_id)) for event, _ in stored]
    return views.Page(items, more=False)


async def _thread_of(broker: Broker, author: Participant, task_id: str) -> str:
    def look(state: StoredState) -> str:
        world = confinement.world_of(broker.world(state), author)
        if task := world.state.get(Task, fold(task_id)):
            return task.thread_id
        raise not_found("task", task_id)

    return await broker.readers.lookup(look)


@routes.on("GET", "/hooks/{hook_id}")
async def read_hook(broker: Broker, caller: Participant, hook_id: str) -> views.Hook:
    """One hook, with its history."""
    return await reads.get(broker, caller, hook_id)


@routes.on("POST", "/signals/{name}", status=201)
async def send_signal(
    broker: Broker, caller: Participant, name: str, body: SignalDetails = _NO_DETAILS
) -> Reply:
    """Fire the hooks that wait for this signal. It is the intent `send_signal`, in short."""
    signal = {"name": name, "text": body.text, "project": body.project}
    envelope = Envelope(kind=SendSignal.KIND, intent_id=body.intent_id, body=signal)
    return await submit.send(broker, caller, to_intent(envelope))


@routes.on("GET", "/budget")
async def read_budgets(broker: Broker, caller: Participant, query: BudgetQuery) -> views.Budgets:
    """The time now, and the tokens left for hooks: yours, or for a human every agent's."""
    return await reads.budgets(broker, caller, query.participant_id)
