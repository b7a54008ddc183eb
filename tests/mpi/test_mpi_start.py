"""Unmodified MPI programs find their peers."""

import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

import covey
from mpi_support import (
    MPI_DIR,
    Mpi,
    covey_command,
    lines_of_run,
    sums,
    under,
    under_open_mpi,
)

MPI4PY_SUM = """from mpi4py import MPI
world = MPI.COMM_WORLD
print(f"{world.rank} of {world.size} sum {world.allreduce(world.rank + 1)}\\n", end="")"""


@pytest.mark.parametrize("size", [1, 2, 5])
def test_allreduce_by_the_command(mpi: Mpi, size: int) -> None:
    done = covey_command("run", "-n", size, mpi.probe, "sum")
    assert (done.returncode, sorted(done.stdout.splitlines()), done.stderr) == (0, sums(size), "")


def test_allreduce_in_a_session(mpi: Mpi) -> None:
    with covey.Session(slots=5) as session:
        jobs = {size: session.submit([mpi.probe, "sum"], ranks=size) for size in (1, 2, 5)}
        for size, job in jobs.items():
            assert job.result().stdout.splitlines() == sums(size)


def test_one_session_serves_every_library_at_once(library: Callable[[str], Mpi]) -> None:
    probes = [library(name).probe for name in ("openmpi4", "openmpi5", "mpich4", "mpich5")]
    with covey.Session(slots=8) as session:
        jobs = [session.submit([probe, "sum"], ranks=2) for probe in probes]
        assert [job.result().stdout.splitlines() for job in jobs] == [sums(2)] * 4


def test_behind_wrappers(mpi: Mpi) -> None:
    script = 'env -u UNUSED "$0" sum && true'
    assert lines_of_run("-n", 2, "sh", "-c", script, mpi.probe) == sums(2)


@under("openmpi5", "mpich5")
def test_two_programs_in_turn(mpi: Mpi) -> None:
    script = '"$0" sum && "$0" sum'
    assert lines_of_run("-n", 2, "sh", "-c", script, mpi.probe) == sorted(sums(2) * 2)


def test_mpi4py(mpi: Mpi) -> None:
    assert lines_of_run("-n", 2, *mpi.python, "-m", "mpi4py", "-c", MPI4PY_SUM) == sums(2)


def test_apps_share_one_world_and_know_their_number_node_and_universe(mpi: Mpi) -> None:
    with covey.Session(slots=7) as session:
        apps = [covey.App([mpi.probe, "identity"], ranks=ranks) for ranks in (1, 2)]
        assert session.run(apps).stdout.splitlines() == [
            f"{rank} app {app} node 3 universe 7" for rank, app in enumerate([0, 1, 1])
        ]


@under("openmpi5", "mpich4", "mpich5")
def test_mpi_sessions(mpi: Mpi) -> None:
    assert lines_of_run("-n", 3, mpi.probe, "sessions") == sorted(sums(3) * 2)


def test_covey_run_from_a_process_that_has_begun_mpi(mpi: Mpi) -> None:
    inner = shlex.join(["covey", "run", "-n", "3", str(mpi.probe), "sum"])
    assert lines_of_run("-n", 2, mpi.probe, "shell", inner) == [*sums(3), "status 0"]


def test_covey_run_under_another_launcher(mpi: Mpi, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    outer = [MPI_DIR / mpi.name / "bin" / "mpiexec", "-n", "1"]
    output = subprocess.check_output(
        [*outer, "covey", "run", "-n", "2", mpi.probe, "sum"], stdin=subprocess.DEVNULL, text=True
    )
    assert sorted(output.splitlines()) == sums(2)


@under_open_mpi
def test_open_mpi_knows_which_ranks_share_a_core(mpi: Mpi) -> None:
    with covey.Session() as session:
        ranks = min(2, session.nodes[0].slots)
        assert session.run([mpi.probe, "core"], ranks=ranks).stdout.split() == ["1"] * ranks


def test_the_protocol_can_be_named(mpi: Mpi) -> None:
    protocol = "pmix" if mpi.name.startswith("openmpi") else "pmi"
    assert lines_of_run("--mpi", protocol, "-n", 2, mpi.probe, "sum") == sums(2)


def test_without_wire_up_each_rank_is_alone(library: Callable[[str], Mpi]) -> None:
    assert lines_of_run("--mpi", "none", "-n", 2, library("mpich4").probe, "sum") == sums(1) * 2


def test_scripts_read_their_place_from_open_mpis_variables() -> None:
    names = ["RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE", "NODE_RANK"]
    script = "echo " + " ".join(f"$OMPI_COMM_WORLD_{name}" for name in names)
    assert lines_of_run("-n", 2, "sh", "-c", script) == ["0 2 0 2 0", "1 2 1 2 1"]


@under_open_mpi
def test_a_libpmix_that_cannot_be_loaded_is_an_error_not_singletons(
    mpi: Mpi, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setenv("COVEY_LIBPMIX", str(tmp_path / "libpmix.so.2"))
    done = covey_command("run", "-n", 2, mpi.probe, "sum")
    assert (done.returncode, done.stdout) == (125, "")
    assert re.fullmatch(r"covey: .*needs libpmix.*libpmix\.so\.2.*install .*\n", done.stderr)
    assert lines_of_run("-n", 2, "echo", "fine") == ["fine"] * 2


@under("openmpi4")
def test_the_setting_names_another_libpmix(mpi: Mpi, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COVEY_LIBPMIX", str(MPI_DIR / "openmpi5/lib/openmpi/libpmix.so.2"))
    assert lines_of_run("-n", 2, mpi.probe, "sum") == sums(2)


@under_open_mpi
def test_endpoints_can_be_fetched_on_demand(mpi: Mpi) -> None:
    lazily = ["--mca", "pmix_base_async_modex", "1", "--mca", "pmix_base_collect_data", "0"]
    assert lines_of_run(*lazily, "-n", 3, mpi.probe, "sum") == sums(3)


def test_the_pmix_host_exports_nothing_of_its_cpp_runtime() -> None:
    host = Path(covey.__file__).parent / "bin" / "covey-pmix"
    exported = subprocess.check_output(["nm", "-D", "--defined-only", host], text=True).split()
    assert {"listen", "accept", "read"} <= set(exported)
    assert "__cxa_throw" not in exported
