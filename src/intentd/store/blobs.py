"""Bytes that are kept outside the log: held evidence and artifacts."""

import zlib

from intentd.store.connection import Connection
from intentd.store.errors import StoreDamaged


def pack(data: bytes) -> bytes:
    """Compress. This is separate from `put`, so that it need not hold the write lock."""
    return zlib.compress(data, 1)


def put(db: Connection, blob_id: str, packed: bytes) -> None:
    db.run("INSERT INTO blobs VALUES (?, ?) ON CONFLICT (blob_id) DO NOTHING", (blob_id, packed))


def get(db: Connection, blob_id: str) -> bytes | None:
    packed = db.value("SELECT data FROM blobs WHERE blob_id = ?", (blob_id,))
    try:
        return None if packed is None else zlib.decompress(packed)
    except zlib.error as error:
        raise StoreDamaged(f"The stored bytes of {blob_id} are damaged ({error}).") from None


def erase(db: Connection, blob_id: str) -> None:
    db.run("DELETE FROM blobs WHERE blob_id = ?", (blob_id,))
