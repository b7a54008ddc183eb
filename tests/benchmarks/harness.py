"""What every workload shares: taking turns, warming up, time limits, retries and reporting.

The command starts each group as `python SCRIPT FUNCTION ARGUMENT...`, and reads a row of JSON from
each line of its output. So a workload can move into a rank or a cluster, and report from there.
"""

import contextlib
import dataclasses
import json
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NoReturn, TypeVar

from rows import COVEY, FLOOR, Row

QUICK_VARIABLE = "BENCHMARKS_QUICK"
ONLY_VARIABLE = "BENCHMARKS_ONLY"
QUICK = bool(os.environ.get(QUICK_VARIABLE))

PATIENCE = 200  # seconds for a turn
PEER_TRIES = 3
FAR_BEHIND = 2  # a peer that costs this many times the fastest one sits out the later rounds
GROWTH_LIMIT = 1.5

T = TypeVar("T")
Costs = float | tuple[float, ...]  # one for each row
Turn = Callable[[], Costs]


class Failure(Exception):
    """A wrong result, or none in time."""


def check(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise Failure(f"{what}: expected {expected!r:.200}, got {actual!r:.200}")


def sized(full: T, *, quick: T) -> T:
    return quick if QUICK else full


def wanted(*rows: Row) -> bool:
    return any(os.environ.get(ONLY_VARIABLE, "").lower() in row.title.lower() for row in rows)


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited in vain until {what}")
        time.sleep(0.01)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """By a signal, since waits with a timeout poll, which would blur the times."""

    def expire(*_: object) -> NoReturn:
        raise Failure(f"no result within {seconds} s")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Contest:
    """Gives out turns. A peer that fails may try again, and is counted; covey may not."""

    def __init__(self, turns: Mapping[str, Turn], ours: Collection[str], patience: float) -> None:
        self.playing = dict(turns)
        self.costs: dict[str, list[tuple[float, ...]]] = {name: [] for name in turns}
        self._ours = {COVEY, *ours}
        self._patience = patience
        self._failures: Counter[str] = Counter()
        self._given_up: list[str] = []
        self._random = random.Random(0)

    def warm_up(self, but: Collection[str]) -> None:
        for name in [name for name in self.playing if name not in but]:
            self._turn(name)

    def play_round(self) -> None:
        # In a new order each time, so that nobody always pays for the same neighbour's aftermath.
        for name in self._random.sample([*self.playing], len(self.playing)):
            if (costs := self._turn(name)) is not None:
                self.costs[name].append(costs if isinstance(costs, tuple) else (costs,))

    def retire(self, names: Collection[str]) -> None:
        self.playing = {name: turn for name, turn in self.playing.items() if name not in names}

    def far_behind(self) -> list[str]:
        medians = {
            name: statistics.median(costs[0] for costs in self.costs[name])
            for name in self.playing
            if name not in self._ours and not name.startswith(FLOOR)
        }
        return [name for name in medians if medians[name] > FAR_BEHIND * min(medians.values())]

    def notes(self) -> list[str]:
        return [
            f"{name} failed {count} of its tries{' and was given up' * (name in self._given_up)}"
            for name, count in self._failures.items()
        ]

    def _turn(self, name: str) -> Costs | None:
        if name in self._ours:
            with time_limit(PATIENCE):
                return self.playing[name]()
        for _ in range(PEER_TRIES):
            try:
                with time_limit(self._patience):
                    return self.playing[name]()
            except Exception as problem:
                print(f"{name} failed: {problem}", file=sys.stderr)
                self._failures[name] += 1
        self._given_up.append(name)
        self.retire([name])
        return None


def compare(
    rows: Row | list[Row],
    turns: Mapping[str, Turn],
    *,
    seconds: float = 0,
    rounds: int = 3,
    warm_up: bool = True,
    once: Collection[str] = (),
    ours: Collection[str] = (),
    patience: float = PATIENCE,
) -> None:
    """Plays at least `rounds` rounds, and more until `seconds` have passed, then reports the rows.

    `once` names peers so slow that they get a single turn. `ours` names further contestants that
    are covey. `patience` is the peers' time limit for a turn.
    """
    rows = rows if isinstance(rows, list) else [rows]
    if not wanted(*rows):
        return
    contest = Contest(turns, ours, sized(patience, quick=PATIENCE))
    if warm_up and not QUICK:
        contest.warm_up(but=once)
    contest.play_round()
    contest.retire(once)
    deadline = time.monotonic() + seconds
    if not QUICK:
        for _ in range(rounds - 1):
            contest.play_round()
        contest.retire(contest.far_behind())
        while time.monotonic() < deadline:
            contest.play_round()
    for column, row in enumerate(rows):
        played = {name: costs for name, costs in contest.costs.items() if costs}
        row.samples = {name: [each[column] for each in costs] for name, costs in played.items()}
        row.notes += contest.notes()
        emit(row)


def compare_growth(
    work: str, item: str, size: int, cost: Callable[[int], tuple[float, float]], *, seconds: float
) -> None:
    """`cost` gives the seconds and bytes that so many items take."""

    def for_each(count: int) -> Costs:
        return tuple(total / count for total in cost(count))

    title = f"{work}, {size:,} to {10 * size:,} {item}s"
    rows = [
        Row(f"{title}: time for each", "s", at_most=GROWTH_LIMIT),
        Row(f"{title}: memory for each", "B", at_most=GROWTH_LIMIT),
    ]
    turns = {"at a tenth": partial(for_each, size), COVEY: partial(for_each, 10 * size)}
    if not QUICK:
        cost(size)
    compare(rows, turns, seconds=seconds, warm_up=False, ours=turns)


def emit(row: Row) -> None:
    print(json.dumps(dataclasses.asdict(row)), flush=True)


def exit_when_terminated() -> None:
    """Through every `with` and `finally`, so that servers and folders go."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def serve(*functions: Callable[..., None]) -> None:
    """A script's `main`: calls the function that the command line names."""
    exit_when_terminated()
    name, *arguments = sys.argv[1:]
    {function.__name__: function for function in functions}[name](*arguments)


def again(function: Callable[..., None], *arguments: str) -> list[str]:
    """The command that calls another function that this script serves."""
    return [sys.executable, os.path.abspath(sys.argv[0]), function.__name__, *arguments]
