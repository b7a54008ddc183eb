"""`covey run -n N true`, 200 MB of output, and the launcher's memory, against MPICH's Hydra."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Launcher = list[str]
LINE = b"x" * 99 + b"\n"


def launch_ms(launcher: Launcher, ranks: int) -> float:
    words = [*launcher, "-n", str(ranks), "true"]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(words[0], words, os.environ), 0)
    assert status == 0, words
    return (time.perf_counter() - start) * 1000


def output_ms(launcher: Launcher, lines: Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen([*launcher, "-n", "4", "cat", lines], stdout=subprocess.PIPE) as job:
        counted = subprocess.run(["wc", "-c"], stdin=job.stdout, capture_output=True, check=True)
    assert (job.returncode, int(counted.stdout)) == (0, 4 * lines.stat().st_size)
    return (time.perf_counter() - start) * 1000


def own_memory_kb(pid: int) -> int:
    """The PSS of a process and its descendants, less the ranks."""
    process = Path(f"/proc/{pid}")
    if (process / "comm").read_text() == "sleep\n":
        return 0
    own = int((process / "smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    children = subprocess.run(
        ["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, check=False
    )
    return own + sum(own_memory_kb(int(child)) for child in children.stdout.split())


def memory_kb(launcher: Launcher) -> float:
    words = [*launcher, "-n", "16", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        assert job.stdout is not None
        job.stdout.read(16)
        time.sleep(0.2)
        size = own_memory_kb(job.pid)
        job.terminate()
        job.communicate()
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    quick = parser.parse_args().quick
    hydra, covey = shutil.which("mpiexec.hydra"), shutil.which("covey")
    if not hydra or not covey:
        sys.exit("this benchmark needs covey and mpiexec.hydra (Debian's mpich) on PATH")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def compare(work: str, unit: str, rounds: int, measure: Callable[[Launcher], float]) -> None:
        turns = [(measure([hydra]), measure([covey, "run"])) for _ in range(1 if quick else rounds)]
        peer, ours = (statistics.median(column) for column in zip(*turns, strict=True))
        print(
            f"{work}: Hydra {peer:,.1f} {unit}, covey {ours:,.1f} {unit}: ratio {peer / ours:.2f}"
        )

    for ranks in (2, 16, 64):
        compare(f"launch {ranks} ranks", "ms", 101, lambda words, n=ranks: launch_ms(words, n))
    with tempfile.TemporaryDirectory() as folder:
        lines = Path(folder, "lines")
        lines.write_bytes(LINE * (1000 if quick else 500_000))
        compare("output of 4 ranks", "ms", 15, lambda words: output_ms(words, lines))
    compare("memory with 16 ranks", "kB", 3, memory_kb)


if __name__ == "__main__":
    main()
