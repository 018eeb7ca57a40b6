"""A runner's connection to the broker."""

from intentd.client.base import BaseClient
from intentd.client.transport import segment
from intentd.protocol import changes
from intentd.protocol import workers as wire


class RunnerClient(BaseClient):
    def __init__(self, token: str, runner_id: str) -> None:
        super().__init__(token, retry_seconds=0, start_broker=False)
        self.runner_id = runner_id
        self._root = f"/runners/{segment(runner_id)}"

    def check_in(self, said: wire.CheckIn, wait: float) -> wire.Orders:
        path = f"{self._root}/orders"
        return self._call(
            "POST", path, wire.Orders, body=said, query={"wait": wait}, answer_seconds=10
        )

    def worker_token(self, worker_id: str) -> str:
        path = f"{self._root}/workers/{segment(worker_id)}/token"
        return self._call("POST", path, wire.RunnerToken).token

    def report(self, worker_id: str, report: wire.Report) -> wire.Order | None:
        path = f"{self._root}/workers/{segment(worker_id)}/reports"
        return self._call("POST", path, wire.Reported, body=report).order

    def report_step(self, task_id: str, report: changes.StepReport) -> changes.Step | None:
        path = f"{self._root}/changes/{segment(task_id)}/reports"
        return self._call("POST", path, changes.StepReported, body=report).step

    def report_tidied(self, task_id: str, tidied: wire.Tidied) -> None:
        self._call(
            "POST", f"{self._root}/tasks/{segment(task_id)}/tidied", wire.Reported, body=tidied
        )

    def report_resumption(self, participant_id: str, exit_code: int | None = None) -> None:
        body = wire.Resumption(participant_id=participant_id, exit_code=exit_code)
        self._call("POST", f"{self._root}/resumptions", wire.Reported, body=body)
