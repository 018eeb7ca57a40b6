"""Looking for what is left of an event's content in the raw bytes of a SQLite store."""

import random
import string
import subprocess
import sys
from contextlib import closing

from intentd.store import log
from intentd.store.engines import connect

_PIECE_BYTES = 24


def secret_text(seed, words):
    """Words that no other text has. They come in twins that differ only at the end, since the
    index notes where a page begins by as much of a word as tells it from the one before.
    """
    chance = random.Random(seed)
    stems = ("".join(chance.choices(string.ascii_lowercase, k=20)) for _ in range(words // 2))
    return " ".join(f"{stem}1 {stem}2" for stem in stems)


def pieces_of(file, event_id, text):
    """Its salt, its compressed bytes, and each word less the start that the index may share."""
    with closing(connect(file)) as db:
        row = log.require(db, event_id)
    assert text in row.content
    packed = row.packed or b""
    # The words come first. What follows them is alike for all texts of this pattern.
    starts = range(2 * _PIECE_BYTES, len(packed) * 3 // 4, 10 * _PIECE_BYTES)
    return {
        row.salt.encode(),
        *(packed[at : at + _PIECE_BYTES] for at in starts),
        *(word[6:-1].encode() for word in text.split()),
    }


def found_in(file, pieces):
    """Another process reads, since closing a file drops this one's locks on it."""
    source = (
        "import sys\nfor name in sys.argv[1:]: sys.stdout.buffer.write(open(name, 'rb').read())"
    )
    files = [each for each in file.parent.glob(f"{file.name}*") if each.suffix != ".db-shm"]
    raw = subprocess.check_output([sys.executable, "-S", "-c", source, *files])
    return {piece for piece in pieces if piece in raw}
