"""SIMULATED: the real head, with up to 256 simulated agents of 128 ranks each.

Each agent is simulated_agent.cpp, which stands in for ssh and starts no rank. A job goes through
start, an exchange of 64 bytes for each rank, a barrier and exit. Every node needs every rank's
bytes, so the data that must move grows with the square of the nodes.
"""

import argparse
import os
import time
from pathlib import Path

import covey
from _cluster import ROOT, enter_cluster

RANKS_PER_NODE = 128


def figure(pid: int, file: str, label: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(label)[1].split()[0])


def usage(pid: int) -> tuple[float, int]:
    """A process's CPU seconds, and the bytes that it has read and written."""
    cpu = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    return cpu, figure(pid, "io", "rchar:") + figure(pid, "io", "wchar:")


def measure(nodes: int) -> None:
    ranks = nodes * RANKS_PER_NODE
    hosts = [f"simulated{number}:{RANKS_PER_NODE}" for number in range(nodes)]
    with covey.Session(hosts=hosts) as session:
        cpu_before, moved_before = usage(session.pid)
        start = time.perf_counter()
        result = session.run(["simulated"], ranks=ranks, timeout=120)
        elapsed = time.perf_counter() - start
        cpu, moved = usage(session.pid)
        peak = figure(session.pid, "status", "VmHWM:") / 1000
    assert [rank.returncode for rank in result.ranks] == [0] * ranks
    cpu, megabytes = cpu - cpu_before, (moved - moved_before) / 1e6
    print(
        f"{nodes:5}{ranks:7}{megabytes:10.1f}{1000 * elapsed:9.0f}{1000 * cpu:13.0f}"
        f"{1000 * cpu / megabytes:11.2f}{peak:14.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    parser.add_argument(
        "--agent",
        type=Path,
        default=max(ROOT.glob("build/*/tests/cpp/simulated_agent"), default=None),
        help="the simulated agent, which is built with the C++ tests",
    )
    options = parser.parse_args()
    assert options.agent, "simulated_agent is not built; run tests/run, or pass --agent"
    enter_cluster("--nodes", "1")
    os.environ.update(COVEY_REMOTE_SHELL=str(options.agent), COVEY_START_TIMEOUT="60")
    print("Simulated agents and ranks; the head is real.")
    print("nodes  ranks  moved MB  wall ms  head CPU ms  ms per MB  head peak MB")
    for nodes in (2, 4) if options.quick else (32, 64, 128, 256):
        measure(nodes)


if __name__ == "__main__":
    main()
