"""A whole MPI allreduce program, under covey and under its library's own mpiexec."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "mpi"))
from mpi_support import ALL, MPI_DIR, Mpi, sums

# Given to both launchers for the comparison with equal settings.
TUNING = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp", "UCX_MEM_EVENTS": "no"}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
PEER_TRIES = 3


def seconds(launcher: list[str], mpi: Mpi, ranks: int, variables: dict[str, str]) -> float:
    start = time.perf_counter()
    output = subprocess.check_output(
        ["timeout", "60", *launcher, "-n", str(ranks), mpi.probe, "sum"],
        stdin=subprocess.DEVNULL,
        env={**os.environ, **AS_ROOT, **variables},
        text=True,
    )
    elapsed = time.perf_counter() - start
    assert sorted(output.splitlines()) == sums(ranks), "the ranks did not all meet"
    return elapsed


def peer_seconds(mpi: Mpi, ranks: int, variables: dict[str, str]) -> float:
    launcher = [str(MPI_DIR / mpi.name / "bin" / "mpiexec")]
    if mpi.name.startswith("openmpi"):
        launcher.append("--oversubscribe")
    for _ in range(PEER_TRIES - 1):
        try:
            return seconds(launcher, mpi, ranks, variables)
        except subprocess.CalledProcessError:
            print(f"{mpi.name}'s mpiexec failed, and gets another try")
    return seconds(launcher, mpi, ranks, variables)


def compare(mpi: Mpi, ranks: int, equal: bool, rounds: int) -> None:
    variables = TUNING if equal else {}
    pairs = [
        (peer_seconds(mpi, ranks, variables), seconds(["covey", "run"], mpi, ranks, variables))
        for _ in range(rounds)
    ]
    peer, ours = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
    ratios = [peer / ours for peer, ours in pairs]
    print(
        f"{mpi.name:9}{ranks:3} ranks, {'equal settings' if equal else 'defaults':15}"
        f"mpiexec {peer:6.0f} ms, covey {ours:6.0f} ms: "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    parser.add_argument("libraries", nargs="*", default=ALL, help=f"any of {', '.join(ALL)}")
    options = parser.parse_args()
    sizes, rounds = ([2], 1) if options.quick else ([2, 16], 5)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.libraries:
            mpi = Mpi.build(name, Path(folder))
            for ranks in sizes:
                for equal in (False, True):
                    compare(mpi, ranks, equal, rounds)


if __name__ == "__main__":
    main()
