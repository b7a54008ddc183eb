"""Executors, torch and stacks across nodes."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

import covey
from cluster_support import NODES, PATIENCE, assert_clean, by_both_launchers, wait_until

TRAIN = Path(__file__).parents[1] / "python" / "train.py"


@by_both_launchers
def test_a_function_runs_on_ranks_of_every_node(allocation: str) -> None:
    def where(block: bytes) -> tuple[list[str], bytes]:
        me = covey.init()
        return me.allgather(os.uname().nodename), block[me.rank :]

    def fail_on_n3() -> None:
        if os.uname().nodename == "n3":
            raise KeyError("only here")

    block = os.urandom(2_000_000)
    with covey.Session() as session:
        executor = session.executor(ranks=3, map_by="node", max_workers=1)
        values = executor.submit(where, block).result(PATIENCE)
        assert values == [(NODES, block[rank:]) for rank in range(3)]
        with pytest.raises(KeyError, match="only here"):
            executor.submit(fail_on_n3).result(PATIENCE)
        assert list(session.executor().map(abs, range(0, -500, -1))) == list(range(500))
    assert_clean(*NODES)


@pytest.mark.usefixtures("allocation")
def test_a_lost_node_fails_only_its_own_call(
    fault: Callable[[str, str], None], tmp_path: Path
) -> None:
    def wait_for(path: Path) -> str:
        import time

        node = os.uname().nodename
        path.with_name(f"{node}.began").touch()
        while not path.exists():
            time.sleep(0.01)
        return node

    with covey.Session(hosts=NODES) as session:
        executor = session.executor()
        calls = [executor.submit(wait_for, tmp_path / "go") for _ in NODES]
        wait_until(lambda: len(list(tmp_path.glob("*.began"))) == 3, "each node has a call")
        fault("crash", "n2")
        (tmp_path / "go").touch()
        (failure,) = filter(None, (call.exception(PATIENCE) for call in calls))
        assert isinstance(failure, covey.JobFailed) and failure.node == "n2"
        assert set(executor.map(wait_for, [tmp_path / "go"] * 20)) <= {"n1", "n3"}


@pytest.mark.parametrize("meeting", ["env", "store"])
def test_torch_trains_over_two_nodes(meeting: str) -> None:
    result = covey.run(
        [sys.executable, TRAIN, meeting], hosts=["n1", "n2"], ranks=2, timeout=PATIENCE
    )
    first, second = json.loads(result.stdout)
    assert first["weights"] == second["weights"]
    assert [second["variables"][name] for name in ("RANK", "LOCAL_RANK", "GROUP_RANK")] == [*"101"]


@pytest.mark.usefixtures("allocation")
def test_stacks_come_from_every_node() -> None:
    rank = (
        "import covey, time\ndef dozes(): print(flush=True); time.sleep(600)\ncovey.init(); dozes()"
    )
    with covey.Session() as session:
        job = session.submit([sys.executable, "-c", rank], ranks=3, map_by="node")
        wait_until(lambda: len(list(job.lines(follow=False))) == 3, "the ranks doze")
        assert [(row.node, "dozes" in row.text) for row in job.stacks()] == [
            (node, True) for node in NODES
        ]
        job.terminate()
