"""These tests run on the head of a test cluster, which tests/cluster/run builds."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from cluster_support import NODES, QUICK_HEARTBEAT, cluster, output_of, started, wait_until

sys.path.append(str(Path(__file__).parents[1] / "mpi"))

if "TESTCLUSTER_NODES" not in os.environ:
    collect_ignore_glob = ["test_*.py"]


def slurm_is_idle() -> bool:
    return output_of("sinfo", "-h", "-o", "%t %D").strip() == f"idle {len(NODES)}"


@pytest.fixture
def slurm() -> Iterator[None]:
    """Starts with every node free, and cancels whatever the test leaves."""
    wait_until(slurm_is_idle, "Slurm's nodes are idle")
    yield
    output_of("scancel", "--me")


@pytest.fixture
def allocation(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> Iterator[str]:
    """Puts the test in an allocation of two slots on each node: PBS's, or for "slurm" Slurm's."""
    kind = getattr(request, "param", "ssh")
    if kind == "ssh":
        (tmp_path / "nodes").write_text("".join(f"{node}\n" * 2 for node in NODES))
        monkeypatch.setenv("PBS_NODEFILE", str(tmp_path / "nodes"))
        yield kind
        return
    request.getfixturevalue("slurm")
    hold = "env | grep ^SLURM_; echo; read end"
    with started("salloc", "-N3", "--ntasks-per-node=2", "--no-kill", "sh", "-c", hold) as salloc:
        assert salloc.stdout and salloc.stdin
        while line := salloc.stdout.readline().strip():
            monkeypatch.setenv(*line.split("=", 1))
        monkeypatch.setenv("COVEY_REMOTE_SHELL", "false")
        yield kind
        salloc.stdin.close()
        salloc.wait()


@pytest.fixture
def fault() -> Iterator[Callable[[str, str], None]]:
    """Gives a way to "crash" or "cut" a node, and repairs it after the test."""
    struck: set[str] = set()

    def strike(kind: str, node: str) -> None:
        struck.add(node)
        cluster(kind, node)

    yield strike
    for node in struck:
        # A restart, even after a cut, from which Slurm would take a minute to recover.
        cluster("crash", node)
        litter = os.listdir(f"/run/testcluster/host/{node}/tmp/upper")
        cluster("on", node, "env", "-C", "/tmp", "rm", "-rf", "--", *litter)
        cluster("on", node, "find", "/dev/shm", "-mindepth", 1, "-delete")
        cluster("heal", node)
        cluster("boot", node)


@pytest.fixture
def quick_heartbeat(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COVEY_HEARTBEAT_TIMEOUT", QUICK_HEARTBEAT)


@pytest.fixture(autouse=True)
def patient_start(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COVEY_START_TIMEOUT", "60")


@pytest.fixture(autouse=True)
def shared_home(private_folders: Path, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """The history is meant to stay, so it must not lie in a node's own /tmp."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
