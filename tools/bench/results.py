"""Medians with their spread, tables, and verdicts."""
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class Figure:
    """One quantity, measured once in each round."""

    def __init__(self, values: Iterable[float]) -> None:
        self.values = list(values)
        self.median = statistics.median(self.values)

    # Figures are compared round by round: runs that are close in time saw the same machine.
    def __truediv__(self, other: "Figure") -> "Figure":
        return Figure(a / b for a, b in zip(self.values, other.values, strict=True))

    def __add__(self, other: "Figure") -> "Figure":
        return Figure(a + b for a, b in zip(self.values, other.values, strict=True))

    def __sub__(self, other: "Figure") -> "Figure":
        return Figure(a - b for a, b in zip(self.values, other.values, strict=True))

    def __format__(self, spec: str) -> str:
        if len(self.values) == 1:
            return format(self.median, spec)
        return f"{self.median:{spec}} ({min(self.values):{spec}}-{max(self.values):{spec}})"


@dataclass(frozen=True)
class Target:
    name: str
    met: bool
    comparison: str

    def __str__(self) -> str:
        return f"{'met' if self.met else 'MISSED':6}  {self.name}: {self.comparison}"


def at_most(name: str, figure: Figure, limit: float, unit: str) -> Target:
    return Target(name, figure.median <= limit,
                  f"{figure.median:.3g}{unit}, target at most {limit}{unit}")


def at_least(name: str, figure: Figure, limit: float, unit: str) -> Target:
    return Target(name, figure.median >= limit,
                  f"{figure.median:.2f}{unit}, target at least {limit}{unit}")


def below(name: str, figure: Figure, limit: float, unit: str) -> Target:
    return Target(name, figure.median < limit,
                  f"{figure.median:.3f}{unit}, target below {limit}{unit}")


def no_more_within_noise(name: str, excess: Figure, unit: str) -> Target:
    """The noise is two standard errors of the rounds' differences."""
    rounds = len(excess.values)
    noise = 2 * statistics.stdev(excess.values) / rounds**0.5 if rounds > 1 else 0
    return Target(name, excess.median <= noise,
                  f"{excess.median:+.1f}{unit}, target at most the noise, {noise:.1f}{unit}")


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print in Markdown, ready for the docs."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    print(f"{title}\n")
    for row in (heading, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print()
