"""Names, connecting and spawning, from unmodified MPI programs."""

from collections.abc import Callable
from pathlib import Path

import pytest

import covey
from mpi_support import (
    ALL,
    PATIENCE,
    Mpi,
    covey_command,
    lines_of_run,
    under,
    under_dynamic_mpi,
    under_open_mpi,
)


def steps(session: covey.Session, mpi: Mpi, words: str) -> list[str]:
    """The outcome of each of `probe names`' steps."""
    return session.run([mpi.probe, "names", *words.split()], timeout=PATIENCE).stdout.splitlines()


def test_both_families_python_and_the_command_share_one_directory(
    library: Callable[[str], Mpi], monkeypatch: pytest.MonkeyPatch
) -> None:
    with covey.Session() as session:
        monkeypatch.setenv("COVEY_SESSION", session.name)
        session.names.publish("python", "from-python")
        assert covey_command("names", "publish", "command", "from-command").returncode == 0
        for name in ALL:
            assert steps(session, library(name), f"publish {name} from-{name}") == ["ok"]
        everyone = [*ALL, "python", "command"]
        values = [f"from-{name}" for name in everyone]
        for name in ALL:
            assert steps(session, library(name), "lookup " + " lookup ".join(everyone)) == values
        assert [session.names.lookup(name) for name in everyone] == values
        assert [
            covey_command("names", "lookup", name).stdout.strip() for name in everyone
        ] == values


def test_errors_of_names_have_their_classes(mpi: Mpi) -> None:
    with covey.Session() as session:
        session.names.publish("theirs", "1")
        outcomes = steps(
            session,
            mpi,
            "lookup a publish a 1 publish a 2 lookup a unpublish a unpublish a unpublish theirs",
        )
    if mpi.name.startswith("openmpi"):
        refused = "ERR_ACCESS" if mpi.name == "openmpi5" else "error"
        expected = ["ERR_NAME", "ok", "ERR_FILE_EXISTS", "1", "ok", "ERR_SERVICE", refused]
    else:
        expected = ["ERR_NAME", "ok", "ERR_NAME", "1", "ok", "ERR_SERVICE", "ERR_SERVICE"]
    assert outcomes == expected


def test_a_live_publisher_takes_a_dead_ones_name(mpi: Mpi) -> None:
    with covey.Session() as session:
        assert steps(session, mpi, "publish service old") == ["ok"]
        assert steps(session, mpi, "publish service new lookup service") == ["ok", "new"]


@under_open_mpi
def test_range_and_persistence_info_keys(mpi: Mpi) -> None:
    with covey.Session() as session:
        session.names.publish("wide", "0", range="global")
        assert steps(
            session,
            mpi,
            "info range nspace publish inner 1 info range nspace lookup inner lookup inner "
            "info persistence proc publish brief 2 info persistence app publish job 3 "
            "info persistence indef publish lasting 4 info range nowhere publish bad 5 "
            "publish pmix.range 6 lookup wide",
        ) == ["ok", "1", "1", "ok", "ok", "ok", "ERR_ARG", "ok", "0"]
        later = steps(session, mpi, "lookup inner lookup brief lookup job lookup lasting")
        assert later == ["ERR_NAME", "ERR_NAME", "ERR_NAME", "4"]
    with covey.Session() as session:
        assert session.names.lookup("lasting") == "4"


def test_names_and_values_with_spaces_are_whole_or_refused(mpi: Mpi) -> None:
    with covey.Session() as session:
        result = session.run([mpi.probe, "names", "publish", "a b", "c d", "lookup", "a b"])
        assert session.names.lookup("a b") == "c d"
    refused = "cannot reach this MPI library" in result.stderr
    assert result.stdout.splitlines() == ["ok", "ERR_NAME" if refused else "c d"]
    assert not refused or mpi.name == "mpich4"


@under_dynamic_mpi
@pytest.mark.usefixtures("with_ports")
def test_separate_jobs_connect_and_exchange(mpi: Mpi) -> None:
    with covey.Session(slots=7) as session:
        server = session.submit([mpi.probe, "serve", 3], ranks=2, timeout=PATIENCE)
        session.names.lookup("service", wait=True, timeout=PATIENCE)
        clients: list[covey.Job] = []
        for ranks in (1, 1, 3):
            # MPICH 5's server can crash when clients call at once, under its own launcher too.
            after = clients[-1:] if mpi.name == "mpich5" else []
            command = [mpi.probe, "client"]
            clients.append(session.submit(command, ranks=ranks, after=after, timeout=PATIENCE))
        assert [job.result(PATIENCE).stdout for job in clients] == ["client got 3\n"] * 3
        assert sorted(server.result().stdout.splitlines()) == [f"server got {n}" for n in (1, 1, 6)]


@under_dynamic_mpi
@pytest.mark.usefixtures("with_ports")
def test_a_spawned_job_inherits_variables_and_folder(mpi: Mpi, tmp_path: Path) -> None:
    options = ["-n", 2, "-x", "MODE=fast", "-wdir", tmp_path]
    assert lines_of_run(*options, mpi.probe, "spawn", 3, mpi.probe, "child", "hi") == [
        *(f"child {rank} app 0 word hi mode fast in {tmp_path}" for rank in range(3)),
        "child got 3",
        "parent got 6",
    ]


@under_dynamic_mpi
@pytest.mark.usefixtures("with_ports")
def test_spawn_multiple_and_the_slots_come_back(mpi: Mpi, tmp_path: Path) -> None:
    (tmp_path / "inner").mkdir()
    with covey.Session(slots=2) as session:
        command = [mpi.probe, "spawn-two", mpi.probe, "inner"]
        result = session.run(command, cwd=tmp_path, timeout=PATIENCE)
        assert [node.slots_in_use for node in session.nodes] == [0]
    assert sorted(result.stdout.splitlines()) == [
        f"child 0 app 0 word one word mode unset in {tmp_path}",
        f"child 1 app 1 word a=b mode unset in {tmp_path}/inner",
        f"child 2 app 1 word a=b mode unset in {tmp_path}/inner",
        "child got 1",
        "parent got 6",
    ]


@under_dynamic_mpi
@pytest.mark.usefixtures("with_ports")
def test_a_spawn_that_cannot_start_is_an_error(mpi: Mpi, tmp_path: Path) -> None:
    done = covey_command("run", "-n", 1, mpi.probe, "spawn", 2, tmp_path / "absent")
    assert done.stdout in ("spawn ERR_SPAWN\n", "spawn error\n")
    assert f"{tmp_path}/absent" in done.stderr


@under("openmpi5", "mpich5")
@pytest.mark.usefixtures("with_ports")
@pytest.mark.parametrize(("exit_with", "status"), [(0, 1), (7, 7)])
def test_a_spawned_program_that_never_joins_fails_the_job(
    mpi: Mpi, exit_with: int, status: int
) -> None:
    done = covey_command("run", "-n", 1, mpi.probe, "spawn", 2, "sh", "-c", f"exit {exit_with}")
    assert done.returncode == status


@under_dynamic_mpi
@pytest.mark.usefixtures("with_ports")
def test_mpi_pool_executor(mpi: Mpi, tmp_path: Path) -> None:
    script = tmp_path / "pool.py"
    script.write_text("""from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=2) as pool:
        print(*pool.map(pow, range(5), [2] * 5))""")
    assert lines_of_run("-n", 1, *mpi.python, script) == ["0 1 4 9 16"]
