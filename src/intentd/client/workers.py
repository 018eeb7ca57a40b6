"""Reading and stopping workers, and waiting for a task."""

import time
from collections.abc import Callable
from typing import Any, Unpack

from intentd.client.reading import Paging, ReadingClient
from intentd.client.transport import segment
from intentd.protocol import views
from intentd.protocol.requests import FINAL_STATUSES

_POLL_SECONDS = 50.0


def is_over(task: views.Task) -> bool:
    """Whether it has ended, or its last worker has, with nothing left to decide."""
    worker = task.worker
    is_given_up = worker and worker.state == "ended" and not worker.approval_id
    return task.status in FINAL_STATUSES or bool(is_given_up and task.status != "submitted")


class WorkerClient(ReadingClient):
    def workers(
        self, *, state: str | None = None, task_id: str | None = None, **paging: Unpack[Paging]
    ) -> views.Page[views.Worker]:
        return self._get(
            "/workers", views.Page[views.Worker], state=state, task_id=task_id, **paging
        )

    def worker(self, worker_id: str) -> views.Worker:
        """A task's id stands for its latest worker."""
        return self._get(f"/workers/{segment(worker_id)}", views.Worker)

    def stop_worker(self, worker_id: str) -> views.Worker:
        return self._call(
            "POST", f"/workers/{segment(worker_id)}/stop", views.Worker, repeatable=False
        )

    def revoke_worker_grants(self) -> None:
        self._call("DELETE", "/worker-grants", dict[str, Any])

    def issue_runner_token(self) -> str:
        issued = self._call("POST", "/runners/tokens", dict[str, str], repeatable=False)
        return issued["token"]

    def revoke_runner_tokens(self) -> None:
        self._call("DELETE", "/runners/tokens", dict[str, Any])

    def await_task(
        self,
        task_id: str,
        wait: float | None = None,
        until: Callable[[views.Task], bool] = is_over,
    ) -> views.Task:
        """The task, once it is over or the time is up. Without `wait` there is no limit."""
        deadline = time.monotonic() + (float("inf") if wait is None else wait)
        while True:
            newest = self.replay(task_id=task_id, order="newest", limit=1).items
            task, left = self.task(task_id), deadline - time.monotonic()
            if until(task) or left <= 0:
                return task
            after = newest[0].event_id if newest else None
            self.replay(
                task_id=task_id, after=after, limit=1, wait=round(min(left, _POLL_SECONDS), 3)
            )
