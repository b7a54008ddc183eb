"""One rank on each of 32 nodes, against Hydra, with real sshd and Slurm in a test cluster.

The nodes share this machine's cores, so the times are mostly the CPU that a launch costs.
"""

import os
from collections.abc import Callable
from functools import partial

import covey
import peers
from harness import Turn, again, check, compare, serve, sized, timed, wanted
from processes import run
from rows import COVEY, Row

NODES = sized(32, quick=2)


def by_ssh() -> None:
    peers.run_in_cluster(again(on_the_head, "ssh"), "--nodes", str(NODES))


def by_slurm() -> None:
    command = ["salloc", "-Q", f"-N{NODES}", *again(on_the_head, "slurm")]
    peers.run_in_cluster(command, "--slurm", "--nodes", str(NODES))


def on_the_head(launcher: str) -> None:
    hosts = os.environ["TESTCLUSTER_NODES"].split(",")
    listed = ["-hosts", ",".join(hosts)] if launcher == "ssh" else []
    options = ["-launcher", launcher, *listed, "-n", str(NODES), "hostname"]

    def seconds(output_of_job: Callable[[], str]) -> float:
        elapsed, output = timed(output_of_job)
        check(sorted(output.split()), sorted(hosts), "the nodes that ran a rank")
        return elapsed

    def launch(*program: str) -> Turn:
        return partial(seconds, lambda: run([*program, *options])[1])

    hydras = {mpi.launcher_name: launch(mpi.mpiexec()) for mpi in peers.hydras()}
    row = Row(f"Launch on {NODES} nodes by {launcher}", "s", at_least=0.91)
    compare(row, {COVEY: launch(peers.covey_path(), "run"), **hydras}, seconds=12, patience=30)
    row = Row(f"A job on the {NODES} nodes of a standing session, by {launcher}", "s", at_least=10)
    if wanted(row):
        with covey.Session(hosts=hosts) as session:
            job = partial(seconds, lambda: session.run(["hostname"], ranks=NODES).stdout)
            job()
            compare(row, {COVEY: job, **hydras}, warm_up=False, patience=30)


if __name__ == "__main__":
    serve(by_ssh, by_slurm, on_the_head)
