"""One rank on each of 32 nodes, against Hydra, with real sshd and Slurm in a test cluster.

The nodes share this machine's cores, so the times are mostly the CPU that a launch costs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import covey
from _cluster import enter_cluster

HYDRA = "/usr/bin/mpiexec.hydra"


def seconds(hosts: list[str], run: Callable[[], str]) -> float:
    start = time.perf_counter()
    output = run()
    elapsed = time.perf_counter() - start
    assert sorted(output.split()) == sorted(hosts), "not every node ran its rank"
    return elapsed


def output_of(*command: str) -> str:
    words = ["timeout", "120", *command, "hostname"]
    return subprocess.check_output(words, stdin=subprocess.DEVNULL, text=True)


def compare(
    title: str, hosts: list[str], hydra: Callable[[], str], ours: Callable[[], str], rounds: int
) -> None:
    pairs = [(seconds(hosts, hydra), seconds(hosts, ours)) for _ in range(rounds)]
    peer, own = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
    ratios = [peer / own for peer, own in pairs]
    print(
        f"{len(hosts)} nodes, {title}: Hydra {peer:.0f} ms, covey {own:.0f} ms: "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def measure(launcher: str, hydra_path: str, rounds: int) -> None:
    hosts = os.environ["TESTCLUSTER_NODES"].split(",")
    listed = ["-hosts", ",".join(hosts)] if launcher == "ssh" else []
    options = ["-launcher", launcher, *listed, "-n", str(len(hosts))]
    hydra = partial(output_of, hydra_path, *options)
    command = partial(output_of, "covey", "run", *options)
    command()  # each node learns its topology once for each boot
    compare(f"launch by {launcher} (target 0.91)", hosts, hydra, command, rounds)
    with covey.Session(hosts=hosts) as session:
        title = f"job in a standing session, by {launcher} (target 10)"
        job = partial(session.run, ["hostname"], ranks=len(hosts))
        compare(title, hosts, hydra, lambda: job().stdout, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    parser.add_argument("--hydra", default=HYDRA, help="which Hydra to compare with")
    options = parser.parse_args()
    nodes, rounds = (2, 1) if options.quick else (32, 5)
    enter_cluster("--slurm", "--nodes", str(nodes))
    if "SLURM_JOB_ID" in os.environ:
        measure("slurm", options.hydra, 2 * rounds + 1)
    else:
        measure("ssh", options.hydra, rounds)
        subprocess.run(["salloc", "-Q", f"-N{nodes}", sys.executable, *sys.argv], check=True)


if __name__ == "__main__":
    main()
