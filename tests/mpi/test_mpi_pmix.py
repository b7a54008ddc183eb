"""PMIx as MPICH uses it, in builds such as Ubuntu's that speak no PMI-1."""

import subprocess
from pathlib import Path

import pytest

from mpi_support import HERE, MPI_DIR, lines_of_run


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Path:
    program = tmp_path_factory.mktemp("pmix") / "client"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "pmix"], text=True)
    subprocess.run(["cc", HERE / "pmix_probe.c", "-o", program, *flags.split()], check=True)
    return program


@pytest.fixture(autouse=True, params=["system", "openmpi5"])
def libpmix(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.param != "system":
        monkeypatch.setenv("LD_LIBRARY_PATH", str(MPI_DIR / request.param / "lib/openmpi"))


def test_ranks_learn_their_place_and_exchange_cards(client: Path) -> None:
    assert lines_of_run("-n", 2, client, ":", "-n", 1, client) == [
        f"{rank} of 3 app {rank // 2} node 0 1 2 next card-{(rank + 1) % 3}" for rank in range(3)
    ]


def test_spawned_ranks_find_their_parent(client: Path) -> None:
    assert lines_of_run("-n", 2, client, "spawn") == [
        f"{rank} of 2 app 0 node 0 1 next card-{1 - rank}{ending}"
        for rank in range(2)
        for ending in ("", " has the parent's port")
    ]
