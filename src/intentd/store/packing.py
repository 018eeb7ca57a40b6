"""Compressing large content. Digests and exports are of the text, so they never see this."""

import sys

from intentd.store.errors import StoreDamaged

# A tool's result often has its text twice, further apart than zlib can look.
if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# What stands in the column `content` for a text that is in `packed_contents`.
ELSEWHERE = ""
# Anything shorter shares its page with other rows, and would gain little.
LEAST_CHARACTERS = 1024
_LEVEL = 6


def pack(content: str) -> bytes:
    return zstd.compress(content.encode(), _LEVEL)


def unpack(event_id: int, packed: bytes | None) -> str:
    try:
        return zstd.decompress(packed or b"").decode()
    except (zstd.ZstdError, UnicodeDecodeError) as error:
        raise StoreDamaged(f"The content of event {event_id} is damaged ({error}).") from None
