"""Interleaved rounds, and the figures that come of them."""

import statistics
from dataclasses import dataclass

ROWS = {}


def row(function):
    """Registers a function that takes a Bench and yields Figures."""
    ROWS[function.__name__] = function
    return function


def interleave(rounds, **variants):
    """Runs every variant once a round, each round starting one further on, so drift hits all alike.

    Returns a {name: result} for each round.
    """
    names = list(variants)
    orders = [names[turn % len(names) :] + names[: turn % len(names)] for turn in range(rounds)]
    return [{name: variants[name]() for name in order} for order in orders]


def ratio(ours, theirs):
    """A peer that seemed to cost nothing was lost in the noise, and is no win for us."""
    return ours / theirs if theirs > 0 else float("inf")


@dataclass
class Figure:
    """One value for each round. Differences and ratios are taken within a round."""

    name: str
    unit: str
    values: list
    at_most: float | None = None
    at_least: float | None = None
    margin: float | None = None  # of a 95% interval, around a single value from many slices

    @property
    def median(self):
        return statistics.median(self.values)

    def _meets(self, value):
        return value <= self.at_most if self.at_least is None else value >= self.at_least

    @property
    def verdict(self):
        if self.at_most is None and self.at_least is None:
            return ""
        met = [self._meets(value) for value in self.values]
        word = "met" if self._meets(self.median) else "MISSED"
        if self.margin and self._meets(self.median - self.margin) != self._meets(
            self.median + self.margin
        ):
            return f"{word} (within the interval)"
        return word if len(set(met)) == 1 else f"{word} (met in {sum(met)} of {len(met)})"

    def line(self):
        def text(value):
            return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"

        sign, bound = ("≤", self.at_most) if self.at_least is None else ("≥", self.at_least)
        target = "" if bound is None else f"{sign} {text(bound)}"
        spread = f"{text(min(self.values))} to {text(max(self.values))}"
        if len(self.values) == 1:
            spread = "" if self.margin is None else f"± {text(self.margin)}"
        cells = [self.name, f"{text(self.median)} {self.unit}", spread, target, self.verdict]
        return "| " + " | ".join(cells) + " |"


HEADER = "| what | median | range, or 95% interval | target | |\n|---|---|---|---|---|"
