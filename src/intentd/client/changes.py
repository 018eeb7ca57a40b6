"""Projects' settings, and the diffs of changes."""

from typing import Any

from intentd.client.base import BaseClient
from intentd.client.transport import segment
from intentd.protocol.changes import ChangeDiff, Project


class ChangeClient(BaseClient):
    def project(self, project: str) -> Project:
        return self._get("/project-settings", Project, project=project)

    def set_project(self, project: str, **settings: Any) -> Project:
        """`settings` are fields of `ProjectSettings`. Those that are left out stay as they are."""
        return self._call(
            "PATCH", "/project-settings", Project, body={"project": project, **settings}
        )

    def diff(self, task_id: str) -> ChangeDiff:
        return self._get(f"/tasks/{segment(task_id)}/diff", ChangeDiff)
