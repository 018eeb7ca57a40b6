"""What a client sent to the model, in one shape for all wire formats."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

# Every reply reports this usage.
INPUT_TOKENS = 100
OUTPUT_TOKENS = 10


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str


@dataclass(frozen=True)
class Request:
    messages: list[Message] = field(repr=False)
    tools: list[str] = field(repr=False)
    # A title or a summary, which the client wants for itself.
    is_side_request: bool
    body: dict[str, Any] = field(repr=False)

    @property
    def news(self) -> list[Message]:
        """The messages since the model last spoke."""
        spoke = [index for index, each in enumerate(self.messages) if each.role == "assistant"]
        return self.messages[max(spoke, default=-1) + 1 :]

    @property
    def result(self) -> str:
        """What the last tool call returned, with any wrapping that the client added."""
        return "\n".join(each.text for each in self.news if each.role == "tool")

    @property
    def user_text(self) -> str:
        """New text in the user's role. Clients put some context of their own there too."""
        return "\n".join(each.text for each in self.news if each.role == "user")

    @property
    def new_text(self) -> str:
        """New text in any role, for context whose place differs between clients."""
        return "\n".join(each.text for each in self.news)

    @property
    def text(self) -> str:
        """All that the model can read, apart from the tool list."""
        return "\n".join(each.text for each in self.messages)

    def __repr__(self) -> str:
        return f"Request(...{self.new_text[-600:]!r})"


def text_of(content: str | list[dict[str, Any]] | None) -> str:
    """The formats give content as a string or as a list of parts."""
    if isinstance(content, list):
        return "\n".join(part["text"] if "text" in part else json.dumps(part) for part in content)
    return content or ""
