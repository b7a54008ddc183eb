"""Map, bind and print a large job on 64-core nodes, under covey and under Open MPI 5."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "mpi"))
from mpi_support import MPI_DIR

CORES = 64
TOPOLOGY = "package:2 numa:1 l3:1 core:32 pu:1"
COVEY = ["covey", "map", "--json", "--topology", TOPOLOGY]
# It launches nothing, resolves no name and has no ssh.
OPEN_MPI = [
    *(str(MPI_DIR / "openmpi5" / "bin" / "mpirun"), "--allow-run-as-root"),
    *("--prtemca", "plm_ssh_agent", "false", "--prtemca", "prte_do_not_resolve", "1"),
    *("--runtime-options", "donotlaunch", "--display", "map"),
]


def seconds(launcher: list[str], ranks: int, mark_of_a_rank: bytes) -> float:
    with tempfile.NamedTemporaryFile("w") as hosts:
        for node in range(-(-ranks // CORES)):
            print(f"127.1.{node // 250}.{node % 250 + 1} slots={CORES}", file=hosts)
        hosts.flush()
        job = ["--hostfile", hosts.name, "-n", str(ranks), "--map-by", "core", "--bind-to", "core"]
        with tempfile.TemporaryFile() as output:
            start = time.perf_counter()
            subprocess.run(
                [*launcher, *job, "true"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                env={**os.environ, "HWLOC_SYNTHETIC": TOPOLOGY},
                check=True,
            )
            elapsed = time.perf_counter() - start
            output.seek(0)
            assert output.read().count(mark_of_a_rank) == ranks, "not every rank was bound"
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    quick = parser.parse_args().quick
    *compared, largest = (1_000, 10_000) if quick else (10_000, 100_000, 1_000_000)
    for ranks in (*compared, largest):
        ours = statistics.median(seconds(COVEY, ranks, b'"cpus": [') for _ in range(5))
        line = f"{ranks:9,} ranks: covey {ours:6.3f} s, {1e6 * ours / ranks:.2f} us a rank"
        if ranks in compared:
            peer = seconds(OPEN_MPI, ranks, b"Binding: package")
            line += f"; Open MPI 5 {peer:.2f} s: ratio {peer / ours:.0f}"
        print(line)


if __name__ == "__main__":
    main()
