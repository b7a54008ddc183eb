"""Executors and stacks across nodes."""

import os
import signal
import sys

import covey
from cluster_support import PATIENCE, wait_until


def test_functions_run_on_remote_workers_and_survive_a_death() -> None:
    def fatal_at(number: int) -> int:
        if number == 150:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    with covey.Session(hosts=["n1:1", "n2:1"], launcher="ssh") as session:
        with session.executor(ranks=2) as executor:
            assert executor.submit(lambda: os.uname().nodename).result(PATIENCE) == ["n1", "n2"]
        executor = session.executor()
        futures = [executor.submit(fatal_at, number) for number in range(300)]
        assert [n for n, future in enumerate(futures) if future.exception(PATIENCE)] == [150]


def test_stacks_come_from_every_node() -> None:
    def shown() -> bool:
        return [(row.node, "in get" in row.text) for row in job.stacks()] == expected

    expected = [("n1", True), ("n2", True)]
    with covey.Session(hosts=["n1:1", "n2:1"], launcher="ssh") as session:
        program = "import covey; covey.init().get('never', rank=0)"
        job = session.submit([sys.executable, "-c", program], ranks=2)
        try:
            wait_until(shown, "both ranks wait")
            assert str(job.stacks()).startswith("ranks 0-1 on 2 nodes:")
        finally:
            job.terminate()
