"""What only the owner may do, or a person for their own agents."""

from collections.abc import Sequence

from intentd.client.base import BaseClient, many
from intentd.client.transport import ERASING_SECONDS, segment
from intentd.protocol import views


class AdministrationClient(BaseClient):
    def change_participant(
        self,
        name: str,
        *,
        roles: Sequence[str] | None = None,
        capabilities: Sequence[str] | None = None,
    ) -> views.Participant:
        """A list that is given replaces the old one."""
        given = {"roles": roles, "capabilities": capabilities}
        body = {field: many(values) for field, values in given.items() if values is not None}
        return self._call("PATCH", f"/participants/{segment(name)}", views.Participant, body=body)

    def issue_token(self, name: str) -> views.Credentials:
        path = f"/participants/{segment(name)}/tokens"
        return self._call("POST", path, views.Credentials, repeatable=False)

    def revoke_tokens(self, name: str) -> views.Participant:
        return self._call("DELETE", f"/participants/{segment(name)}/tokens", views.Participant)

    def adopt(self, name: str, *, into: str) -> views.Participant:
        """Hand the work and unread items of `name` to `into`."""
        path = f"/participants/{segment(name)}/adopt"
        return self._call("POST", path, views.Participant, body={"into": into}, repeatable=False)

    def pause(self, name: str | None = None) -> views.Switches:
        """Hold the wakes of one participant, or of all."""
        return self._call("POST", "/wakes/pause", views.Switches, body={"participant_id": name})

    def resume(self, name: str | None = None) -> views.Switches:
        return self._call("POST", "/wakes/resume", views.Switches, body={"participant_id": name})

    def set_away(self, away: bool = True) -> views.Switches:
        return self._call("PUT", "/away", views.Switches, body={"away": away})

    def redact(self, event_id: int) -> views.Redaction:
        path = f"/events/{segment(event_id)}/redact"
        return self._call("POST", path, views.Redaction, answer_seconds=ERASING_SECONDS)

    def shut_down(self) -> views.Health:
        return self._call("POST", "/shutdown", views.Health, repeatable=False)
