"""Ending what a worker left running when its supervisor was killed."""

from collections.abc import Mapping

from intentd.agent_shell import WORKER_VARIABLE
from intentd.home import Home
from intentd.process import marked

# Longer than a supervisor's own grace, so that one that is still at work can finish.
_GRACE_SECONDS = 3


def end(home: Home, worker_id: str | None = None) -> None:
    """Those of one worker, or of all this home's workers."""

    def is_stray(variables: Mapping[str, str]) -> bool:
        worker = variables.get(WORKER_VARIABLE)
        is_ours = worker is not None and variables.get("INTENTD_HOME") == str(home.path)
        return is_ours and worker_id in (None, worker)

    marked.end(is_stray, _GRACE_SECONDS)
