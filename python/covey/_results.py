"""What a job leaves behind."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from covey import _core
from covey._errors import Error
from covey._shown import Row
from covey._table import Table

# How much of a failed rank's stderr a traceback shows.
STDERR_TAIL_LINES = 20
STDERR_TAIL_CHARACTERS = 4000


@dataclass(frozen=True, slots=True, repr=False)
class RankResult(Row):
    """How one rank ended. `cpu_time` is in seconds and `peak_memory` in bytes.

    A rank killed by a signal has that `signal`, and 128 more as its `returncode`, which is `None`
    only for a rank that never started or whose node was lost.
    """

    rank: int
    node: str
    returncode: int | None
    signal: int | None
    stdout: str
    stderr: str
    cpu_time: float
    peak_memory: int


@dataclass(frozen=True, slots=True, repr=False)
class JobResult(Row):
    """A job's last attempt. Output is joined in rank order, and outlives the session.

    Text is UTF-8 with errors replaced; `stdout_bytes` and `stderr_bytes` are exact. Past 64 MiB in
    all, the longest streams lose their beginnings and `truncated` is set.
    """

    returncode: int
    stdout: str
    stderr: str
    duration: float
    ranks: Table[RankResult] = field(repr=False)
    stdout_bytes: bytes = field(default=b"", repr=False)
    stderr_bytes: bytes = field(default=b"", repr=False)
    truncated: bool = False


class JobFailed(Error):
    """A job failed. `rank` and `node` are to blame, or `None`.

    `reason` is `rank`, `launch`, `timeout`, `terminated`, `dependency` or `lost`.
    """

    def __init__(
        self,
        message: str,
        result: JobResult,
        reason: str,
        rank: int | None = None,
        node: str | None = None,
    ) -> None:
        super().__init__(message)
        self.result = result
        self.reason = reason
        self.rank = rank
        self.node = node

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result, self.reason), self.__dict__


def result_of(status: _core.JobStatus, output: _core.OutputCollector, *, whole: bool) -> JobResult:
    exact: tuple[list[bytes], list[bytes]] = ([], [])
    texts: tuple[list[str], list[str]] = ([], [])
    by_rank: dict[tuple[int, bool], str] = {}
    for job, rank, is_stderr, data in output.take():
        text = data.decode(errors="replace")
        exact[is_stderr].append(data)
        texts[is_stderr].append(text)
        if job == status.id:
            by_rank[rank, is_stderr] = text
    ranks = Table(
        RankResult(
            rank,
            place[1],
            returncode,
            signal or None,
            by_rank.get((rank, False), ""),
            by_rank.get((rank, True), ""),
            cpu_time,
            peak_memory,
        )
        for rank, (place, (_, returncode, signal, cpu_time, peak_memory)) in enumerate(
            zip(status.places, status.ranks, strict=False)
        )
    )
    if not ranks:
        ranks._row_type = RankResult
    failure = status.failure
    return JobResult(
        0 if failure is None else failure[1],
        "".join(texts[0]),
        "".join(texts[1]),
        status.duration,
        ranks,
        b"".join(exact[0]),
        b"".join(exact[1]),
        output.truncated or not whole,
    )


def failure_of(status: _core.JobStatus, result: JobResult) -> JobFailed | None:
    if status.failure is None:
        return None
    reason, _, rank, node, why = status.failure
    attempts = f" after {status.attempts} attempts" if status.attempts > 1 else ""
    lines = [f"job {status.id} ({status.name}) failed{attempts}: {why}"]
    if rank is not None and rank < len(result.ranks):
        whose, stderr = f"rank {rank}'s", result.ranks[rank].stderr
    else:
        whose, stderr = "its", result.stderr
    if tail := stderr[-STDERR_TAIL_CHARACTERS:].rstrip().splitlines()[-STDERR_TAIL_LINES:]:
        lines.append(f"The end of {whose} stderr:")
        lines.extend(f"    {line.expandtabs()}" for line in tail)
    message = "\n".join(_core.printable(line.encode(errors="replace")) for line in lines)
    return JobFailed(message, result, reason, rank, node or None)
