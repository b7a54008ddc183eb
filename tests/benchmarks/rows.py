"""A workload's samples, and the statistics that say whether it met its target."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Literal

COVEY = "covey"
FLOOR = "floor: "  # begins the name of a contestant that only shows what the machine allows

# A sample is always a cost: seconds, bytes, or a share. "/s" and "B/s" show seconds as a rate.
Unit = Literal["s", "/s", "B/s", "B", "%"]


def quartiles(values: list[float]) -> tuple[float, float]:
    if len(values) == 1:
        return values[0], values[0]
    low, _, high = statistics.quantiles(values, method="inclusive")
    return low, high


@dataclass
class Row:
    title: str
    unit: Unit
    at_least: float | None = None  # for the fastest peer's cost over covey's
    at_most: float | None = None  # for covey's cost over the other's, or alone if there is none
    or_within_noise: bool = False
    samples: dict[str, list[float]] = field(default_factory=dict)  # by contestant and round
    notes: list[str] = field(default_factory=list)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def fastest_peer(self) -> str | None:
        names = [name for name in self.samples if not name.startswith((COVEY, FLOOR))]
        return min(names, key=self.median, default=None)

    def ratio(self) -> float | None:
        peer = self.fastest_peer()
        return None if peer is None else self._divide(self.median(peer), self.median(COVEY))

    def ratios_by_round(self) -> list[float]:
        peer, ours = self.fastest_peer(), self.samples[COVEY]
        if peer is None:
            return []
        theirs = self.samples[peer]
        if len(theirs) != len(ours):
            theirs = [self.median(peer)] * len(ours)
        return list(map(self._divide, theirs, ours))

    def noise(self) -> float:
        """Two standard errors of the ratio, as a share of it."""
        ratios = self.ratios_by_round()
        if len(ratios) < 2:
            return 0
        return 2 * statistics.stdev(map(math.log, ratios)) / math.sqrt(len(ratios))

    def held(self) -> bool | None:
        """None without a target, or without the peer that the target needs."""
        ratio = self.ratio()
        if self.at_most is not None:
            return (self.median(COVEY) if ratio is None else ratio) <= self.at_most
        if self.at_least is None or ratio is None:
            return None
        return ratio >= self.at_least or (self.or_within_noise and ratio >= 1 - self.noise())

    def verdict(self) -> dict[str, object]:
        return {
            "medians": {name: self.median(name) for name in self.samples},
            "fastest_peer": self.fastest_peer(),
            "ratio": self.ratio(),
            "held": self.held(),
        }

    def _divide(self, theirs: float, ours: float) -> float:
        return theirs / ours if self.at_most is None else ours / theirs
