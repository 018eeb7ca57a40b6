"""Removing the copies of terms that SQLite's search index leaves while it merges its segments.

FTS5 merges a little at a time. Until a merge ends, which may be weeks later, its inputs keep the
keys of the pages that it has taken, and an input that is used up keeps its pages too. FTS5 never
reads those again, and so its secure delete misses them. The tables are as its manual describes
them, under "FTS5 Data Structures".
"""

from collections.abc import Iterator

from intentd.store.connection import Connection

_STRUCTURE_ID = 10
_COOKIE_BYTES = 4
_SEGMENT_SHIFT = 37


def remove(db: Connection) -> None:
    """Inside a transaction in which the index holds nothing unwritten, or it might merge."""
    structure = db.value("SELECT block FROM search_index_data WHERE id = ?", (_STRUCTURE_ID,))
    for segment, first_page in _being_merged(structure):
        if not first_page:
            ids = (segment << _SEGMENT_SHIFT, (segment + 1) << _SEGMENT_SHIFT)
            db.run("DELETE FROM search_index_data WHERE id >= ? AND id < ?", ids)
        _remove_keys(db, segment, first_page)


def _remove_keys(db: Connection, segment: int, first_page: int) -> None:
    sql = "SELECT term, pgno / 2 FROM search_index_idx WHERE segid = ? AND pgno / 2 >= ? ORDER BY 1"
    kept = db.rows(f"{sql} LIMIT 1", (segment, first_page)) if first_page else []
    if not kept:
        db.run("DELETE FROM search_index_idx WHERE segid = ?", (segment,))
        return
    [(key, page)] = kept
    db.run("DELETE FROM search_index_idx WHERE segid = ? AND term < ?", (segment, key))
    if key and page == first_page:  # the term that it was made from may have been taken
        sql = "UPDATE search_index_idx SET term = x'' WHERE segid = ? AND term = ?"
        db.run(sql, (segment, key))


def _being_merged(structure: bytes) -> Iterator[tuple[int, int]]:
    """Each such segment's id, and the first page that it has left, or 0 if it has none."""
    numbers = _varints(structure[_COOKIE_BYTES:])
    levels, _segments, _writes = next(numbers), next(numbers), next(numbers)
    for _ in range(levels):
        merging, segments = next(numbers), next(numbers)
        for place in range(segments):
            segment, first_page, _last_page = next(numbers), next(numbers), next(numbers)
            if place < merging:
                yield segment, first_page


def _varints(data: bytes) -> Iterator[int]:
    number = 0
    for byte in data:
        number = number << 7 | byte & 0x7F
        if byte < 0x80:
            yield number
            number = 0
