"""Lines of 100 bytes from four ranks into a pipe, against Hydra and Open MPI."""

import contextlib
import tempfile
from collections.abc import Iterator
from functools import partial

import peers
from harness import check, compare, compare_growth, serve, sized
from processes import stream
from rows import COVEY, FLOOR, Row

RANKS = 4
LINE = b"x" * 99 + b"\n"
BLOCK = LINE * 2500


@contextlib.contextmanager
def file_for_each_rank(total_lines: int) -> Iterator[str]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(LINE * (total_lines // RANKS))
        file.flush()
        yield file.name


def read_lines(command: list[str], lines: int) -> tuple[float, int, bool]:
    """The seconds, the launcher's peak memory, and whether every line came whole."""
    size, whole = 0, True

    def take(block: bytearray) -> None:
        nonlocal size, whole
        size += len(block)
        whole &= BLOCK.startswith(block)

    seconds, peak = stream(command, len(BLOCK), take)
    check(size, lines * len(LINE), "the bytes of output")
    return seconds, peak, whole


def throughput() -> None:
    lines = sized(2_000_000, quick=20_000)
    size = lines * len(LINE)
    row = Row(f"{size // 10**6} MB of lines from {RANKS} ranks", "B/s", at_least=0.9)

    def turn(name: str, command: list[str]) -> float:
        seconds, _, whole = read_lines(command, lines)
        check(whole or name != COVEY, True, "every line is whole")
        if not whole and (note := f"{name} tears lines") not in row.notes:
            row.notes.append(note)
        return seconds / size

    with file_for_each_rank(lines) as file:
        commands = {name: [*words(RANKS), "cat", file] for name, words in peers.launchers().items()}
        commands[f"{FLOOR}cat"] = ["cat", *[file] * RANKS]
        turns = {name: partial(turn, name, command) for name, command in commands.items()}
        slow = [mpi.launcher_name for mpi in peers.mpis() if mpi.is_open_mpi]
        compare(row, turns, seconds=5, once=slow, patience=30)


def growth() -> None:
    def cost(lines: int) -> tuple[float, float]:
        with file_for_each_rank(lines) as file:
            seconds, peak, whole = read_lines([*peers.covey_run(RANKS), "cat", file], lines)
        check(whole, True, "every line is whole")
        return seconds, peak

    compare_growth("Output", "line", sized(400_000, quick=100_000), cost, seconds=2)


if __name__ == "__main__":
    serve(throughput, growth)
