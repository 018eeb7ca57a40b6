"""What intentd proposes to pin a tool or a feature as. It goes by the provider's own words."""

import json
import re
from typing import Any

from intentd.protocol.gateway import Effect

Json = dict[str, Any]

_OF_STRANGERS = re.compile(
    r"\b(?:urls?|https?|web|websites?|webpages?|internet|fetch(?:es)?|browsers?|browse|navigate"
    r"|scrape|crawl|download|e?mails?|inbox|issues?|tickets?|comments?|pull requests?|tweets?"
    r"|feeds?|slack|channels?)\b"
)
_OF_MEDIA = re.compile(
    r"\b(?:screenshots?|images?|pictures?|photos?|audio|speech|media|pngs?|jpe?gs?|pdfs?|charts?"
    r"|binary|blobs?)\b"
)


def effect(descriptor: Json) -> Effect:
    """A tool that says nothing gets the strictest."""
    hints = descriptor.get("annotations") or {}
    if hints.get("readOnlyHint") is True:
        return "READ_ONLY"
    return "LOCAL_SIDE_EFFECT" if hints.get("openWorldHint") is False else "EXTERNAL_SIDE_EFFECT"


def labels(descriptor: Json, *, is_remote: bool) -> tuple[str, ...]:
    """Most tools give no hints, and so count as open to the world. Their words tell them apart."""
    inputs = descriptor.get("inputSchema", {}).get("properties")
    said = [descriptor.get(field, "") for field in ("name", "title", "description")]
    words = _words(" ".join([*said, *(inputs if isinstance(inputs, dict) else ())]))
    is_open = (descriptor.get("annotations") or {}).get("openWorldHint") is not False
    is_untrusted = is_open and (is_remote or _OF_STRANGERS.search(words))
    gives_parts = '"mimeType"' in json.dumps(descriptor.get("outputSchema"))
    is_binary = gives_parts or _OF_MEDIA.search(words)
    return ("untrusted",) * bool(is_untrusted) + ("binary_ok",) * bool(is_binary)


def labels_of_feature(feature: str, tools: dict[str, Json], *, is_remote: bool) -> tuple[str, ...]:
    """A server whose tools bring strangers' text is taken to serve it as resources too."""
    if feature not in ("resources", "prompts"):
        return ()
    is_untrusted = feature == "resources" and (
        is_remote or any("untrusted" in labels(tool, is_remote=False) for tool in tools.values())
    )
    return ("untrusted",) * is_untrusted + ("binary_ok",)


def _words(text: str) -> str:
    """`take_screenshot` and `takeScreenshot` are two words each."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower()
