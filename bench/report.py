"""Taking rounds of measurements, and printing them against their targets."""

from collections.abc import Callable, Sequence
from statistics import median

Rounds = Sequence[float]


def interleaved(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's results. The order flips every round, so that drift falls on all alike.

    A first round warms up and is not counted.
    """
    results: list[list[float]] = [[] for _ in sides]
    for number in range(rounds + 1):
        turns = list(zip(sides, results, strict=True))
        for measure, found in reversed(turns) if number % 2 else turns:
            found.append(measure())
    return [found[1:] for found in results]


def ratios(above: Rounds, below: Rounds) -> list[float]:
    """Round by round, since neighbours in time met the same machine."""
    return [one / other for one, other in zip(above, below, strict=True)]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


class Report:
    def __init__(self) -> None:
        self._verdicts: list[bool] = []

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def note(self, text: str) -> None:
        print(f"  {text}", flush=True)

    def figure(
        self,
        label: str,
        rounds: Rounds,
        unit: str = "",
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        middle = median(rounds)
        line = f"{label:<36}{_number(middle):>8} {unit:<3}"
        line += f"[{_number(min(rounds))} to {_number(max(rounds))}]"
        if at_least is not None:
            line += self._verdict(f"at least {at_least:g}", middle >= at_least)
        if at_most is not None:
            line += self._verdict(f"at most {at_most:g}", middle <= at_most)
        self.note(line)

    def _verdict(self, target: str, met: bool) -> str:
        self._verdicts.append(met)
        return f"  {target}: {'met' if met else 'MISSED'}"

    def summary(self) -> str:
        return f"{sum(self._verdicts)} of {len(self._verdicts)} targets met."
