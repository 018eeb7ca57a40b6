"""Putting the hooks in an APML answer through admission, as intents."""

from datetime import timedelta
from hashlib import sha256

from intentd.kernel import confinement, submit
from intentd.kernel.broker import Broker
from intentd.kernel.records import Participant
from intentd.kernel.state import StoredState
from intentd.protocol import views
from intentd.protocol.apml import hooks_in
from intentd.protocol.decoding import to_intent, validate
from intentd.protocol.hooks import ApmlAnswer
from intentd.protocol.intents import Envelope, ScheduleHook, new_intent_id
from intentd.protocol.names import fold
from intentd.protocol.problems import not_found
from intentd.subjects.hooks import reads
from intentd.subjects.tasks.records import Task

# APML has no word for when to stop waiting.
_LONGEST_WAIT = timedelta(days=7)


async def admit(broker: Broker, author: Participant, answer: ApmlAnswer) -> views.Page[views.Hook]:
    thread_id = answer.thread_id and fold(answer.thread_id)
    if answer.task_id and not thread_id:
        thread_id = await _thread_of(broker, author, answer.task_id)
    wait = min(_LONGEST_WAIT, timedelta(days=broker.settings.hooks.horizon_days))
    answer_id = answer.intent_id or new_intent_id()
    # The digest makes a different answer under the same intent_id a conflict, from its first hook.
    envelope = {
        "kind": ScheduleHook.KIND,
        "task_id": answer.task_id,
        "thread_id": thread_id,
        "metadata": {"apml_sha256": sha256(answer.apml.encode()).hexdigest()},
    }
    proposed = []
    for number, body in enumerate(hooks_in(answer.apml, thread_id), 1):
        if "when" in body["schedule"]:
            body["schedule"]["for_seconds"] = wait.total_seconds()
        intent = to_intent(validate(envelope | {"body": body}, Envelope))
        intent.envelope.intent_id = f"{answer_id}#{number}"
        proposed.append(intent)
    stored = await submit.send_together(broker, author, proposed)
    items = [await reads.get(broker, author, str(event.hook_id)) for event, _ in stored]
    return views.Page(items, more=False)


async def _thread_of(broker: Broker, author: Participant, task_id: str) -> str:
    def look(state: StoredState) -> str:
        world = confinement.world_of(broker.world(state), author)
        if task := world.state.get(Task, fold(task_id)):
            return task.thread_id
        raise not_found("task", task_id)

    return await broker.readers.lookup(look)
