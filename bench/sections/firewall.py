"""the firewall's checks on content: what they stop, what they mask, and how long they take"""

import random
import re
import sysconfig
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from bench.report import Report, interleaved, ratios
from intentd.protocol.masks import CREDENTIAL
from intentd.scanning.scan import scan, warm_up
from intentd.store.tokens import mint
from tests.scanning.credential_files import CREDENTIALS, filled, masked

CHECKOUT = Path(__file__).resolve().parents[2]
SOURCES = CHECKOUT / ".tools" / "sources"
SEED = 3
CHUNKS = 2000
CHUNKS_OF_A_LANGUAGE = 1000
DRAWS_OF_A_SAMPLE = 20
CHUNK_BYTES = 4096
SMALL_BYTES, LIMIT_BYTES = 256 * 1024, 4 * 1024 * 1024
ROUNDS = 5

LIBRARY = "the standard library"
INSTALLED = {
    # A Python package's README is the body of its METADATA.
    "READMEs": r"(?i:readme(\.\w+)?)|METADATA",
    "lock files": r"uv\.lock|package-lock\.json",
    "contributor and agent instruction files": (
        r"(?i:contributing(\.\w+)?)|(AGENTS|CLAUDE|[^/]*(instructions|agent)|skills/.*)\.md"
    ),
}
# Most are libraries for signing in, for databases or for ciphers, which speak of secrets a lot.
LANGUAGES = {
    "JavaScript": r"\.[cm]?js",
    "TypeScript": r"\.ts",
    "Go": r"\.go",
    "Rust": r"\.rs",
    "Ruby": r"\.rb",
    "PHP": r"\.php",
    "C": r"\.[ch]",
}
# Tests hold keys and passwords on purpose, and to mask those is no mistake.
TESTS = re.compile(r"[/_.](?:tests?|testdata|examples?|spec)[/_.]")
JAVA = re.compile(r"java\.(?:base|sql|naming|net\.http|security\.\w+)/.*\.java")


def _chunks(files: Iterable[Path | zipfile.Path]) -> list[str]:
    """Files are joined, so that short ones count too. A copy of a file does not."""
    in_order = sorted(files, key=str)
    data = b"\n".join(dict.fromkeys(file.read_bytes() for file in in_order if file.is_file()))
    starts = range(0, len(data) - CHUNK_BYTES + 1, CHUNK_BYTES)
    return [data[start : start + CHUNK_BYTES].decode(errors="ignore") for start in starts]


def corpus(seed: int) -> dict[str, list[str]]:
    """Up to a quarter from each sort of installed file, and the rest from the standard library."""
    chance = random.Random(seed)
    folders = (Path(sysconfig.get_path("purelib")), CHECKOUT / ".tools")
    files = [CHECKOUT / "uv.lock", *(file for folder in folders for file in folder.rglob("*"))]
    files = [file for file in files if SOURCES not in file.parents]
    drawn = {}
    for sort, name in INSTALLED.items():
        chunks = _chunks(file for file in files if re.search(f"/(?:{name})$", file.as_posix()))
        drawn[sort] = chance.sample(chunks, min(len(chunks), CHUNKS // 4))
    library = Path(sysconfig.get_path("stdlib"))
    # Python's own test suite is left out, since most systems do not install it.
    chunks = _chunks(
        file
        for file in library.rglob("*.py")
        if file.relative_to(library).parts[0] not in ("site-packages", "test")
    )
    return {LIBRARY: chance.sample(chunks, CHUNKS - sum(map(len, drawn.values()))), **drawn}


def source_code() -> dict[str, list[str]]:
    """Every chunk in each language, from what `scripts/install-test-programs bench` installs."""
    folders = (SOURCES, CHECKOUT / ".tools" / "npm", Path(sysconfig.get_path("purelib")))
    files = [
        file
        for folder in folders
        for file in folder.rglob("*")
        if not TESTS.search(f"/{file.relative_to(folder).as_posix()}")
    ]
    pools = {
        language: _chunks(file for file in files if re.fullmatch(suffix, file.suffix))
        for language, suffix in LANGUAGES.items()
    }
    pools["Java"] = []
    for file in SOURCES.rglob("src.zip"):
        if not file.is_symlink():
            with zipfile.ZipFile(file) as archive:
                names = filter(JAVA.fullmatch, archive.namelist())
                pools["Java"] += _chunks(zipfile.Path(archive, name) for name in names)
    return pools


def held_out(chunks: list[str], seed: int) -> list[str]:
    """The rules were tuned on every other run of 20 chunks. This draws from the rest."""
    rest = [chunk for number, chunk in enumerate(chunks) if number // 20 % 2]
    return random.Random(seed).sample(rest, min(len(rest), CHUNKS_OF_A_LANGUAGE))


def as_text(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": False}


def _as_rows(text: str) -> dict[str, Any]:
    rows = [{"line": number, "text": line} for number, line in enumerate(text.splitlines())]
    return {"content": [], "structuredContent": {"rows": rows}}


def _milliseconds(value: Any, work: Callable[[Any], object] = scan) -> float:
    began = time.perf_counter()
    work(value)
    return (time.perf_counter() - began) * 1000


def _typical_milliseconds(work: Callable[[Any], object], values: list[Any]) -> float:
    return median(_milliseconds(each, work) for each in values)


def _passed(report: Report, name: str, pools: dict[str, list[str]]) -> list[str]:
    """The chunks that the checks leave alone. The others are reported, pool by pool."""
    passed = []
    for sort, chunks in pools.items():
        if not chunks:
            raise RuntimeError(f"No {sort} was found. Run scripts/install-test-programs bench.")
        reasons = []
        for chunk in chunks:
            found = scan(as_text(chunk))
            if found.classes or found.poison:
                reasons.append(found.notes + found.poison)
            else:
                passed.append(chunk)
        report.note(f"{len(chunks):>5,} chunks from {sort}: {len(reasons)} held or redacted")
        for each in reasons:
            report.note(f"        {'; '.join(each)}")
    count = sum(map(len, pools.values()))
    report.figure(f"{name} held or redacted", [100 * (1 - len(passed) / count)], "%", at_most=0.2)
    return passed


def _credentials(report: Report) -> None:
    chance, samples = random.Random(SEED), CREDENTIALS * DRAWS_OF_A_SAMPLE
    exact = sum(
        scan(as_text(filled(each, chance))).without_credentials == as_text(masked(each, CREDENTIAL))
        for each in samples
    )
    report.note(f"{len(CREDENTIALS)} model-labelled samples, {DRAWS_OF_A_SAMPLE} values for each")
    report.figure("samples with the secret masked, and no more", [100 * exact / len(samples)], "%")


def run(folder: Path, report: Report) -> None:
    warm_up()
    passed = _passed(report, "ordinary chunks", corpus(SEED))
    code = {language: held_out(chunks, SEED) for language, chunks in source_code().items()}
    _passed(report, "chunks of source code", code)
    _credentials(report)

    random.Random(SEED).shuffle(passed)
    for name, shape in (("text", as_text), ("rows", _as_rows)):
        typical, compressing = interleaved(
            ROUNDS,
            partial(_typical_milliseconds, scan, list(map(shape, passed))),
            partial(_typical_milliseconds, zlib.compress, [each.encode() for each in passed]),
        )
        report.figure(f"4 KB as {name}", typical, "ms")
        report.figure("  beside zlib.compress", ratios(typical, compressing), "x", at_most=12)
    # A redacted copy is scanned again, so either every part holds a token or none does.
    step, count = SMALL_BYTES // CHUNK_BYTES, LIMIT_BYTES // CHUNK_BYTES
    parts = ["".join(passed[start : start + step]) for start in range(0, count, step)]
    _growth(report, "text", as_text, parts)
    _growth(report, "rows", _as_rows, parts)
    _growth(report, "text with tokens", as_text, [f"{part} {mint()} " for part in parts])


def _growth(report: Report, name: str, shape: Callable[[str], Any], parts: list[str]) -> None:
    """The same bytes on both sides: in one result, or in many."""
    small = list(map(shape, parts))
    whole, apart = interleaved(
        ROUNDS,
        partial(_milliseconds, shape("".join(parts))),
        lambda: sum(map(_milliseconds, small)),
    )
    report.figure(f"4 MiB as {name}", whole, "ms")
    report.figure(f"  beside {len(parts)} times 256 KiB", ratios(whole, apart), "x", at_most=1.5)
