"""Where the ranks of a job run."""

from collections.abc import Iterable
from dataclasses import dataclass

from covey._table import Table


@dataclass(frozen=True, slots=True)
class Place:
    """Where one rank runs. `cpus` holds sorted OS indices, or is `None` for an unbound rank."""

    rank: int
    app: int
    node: str
    local_rank: int
    cpus: list[int] | None
    gpus: list[str]


class Placement(Table[Place]):
    """A `Place` for each rank, in order."""

    # Where it is known, what every node looks like: the OS indices of each core of each package.
    _packages: list[list[list[int]]] | None = None


def placement_of(rows: Iterable[tuple[int, str, int, list[int], list[str]]]) -> Placement:
    """From the rows of `_core`, which are in rank order."""
    return Placement(
        Place(rank, app, node, local_rank, cpus or None, gpus)
        for rank, (app, node, local_rank, cpus, gpus) in enumerate(rows)
    )
