"""Where the ranks of a job run."""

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
