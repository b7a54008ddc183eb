"""MPI jobs that go wrong say so, and leave nothing behind."""

import os
import signal
import sys
from pathlib import Path

import pytest

import covey
from mpi_support import (
    PATIENCE,
    Mpi,
    covey_command,
    descendants,
    held_job,
    is_alive,
    shared_memory_of,
    sums,
    under,
    under_open_mpi,
    wait_until,
)


def failure_of(job: covey.Job) -> tuple[int, int | None]:
    with pytest.raises(covey.JobFailed) as caught:
        job.result(PATIENCE)
    return caught.value.result.returncode, caught.value.rank


def test_abort_gives_its_code_and_names_the_rank(mpi: Mpi) -> None:
    done = covey_command("run", "-n", 3, mpi.probe, "end", "abort", 1, 42)
    assert done.returncode == 42
    assert "rank 1 on" in done.stderr
    assert "aborted the job with code 42" in done.stderr


def test_exit_without_finalize_while_peers_wait(mpi: Mpi) -> None:
    done = covey_command("run", "-n", 3, mpi.probe, "end", "exit", 2, 0)
    assert done.returncode == 1
    assert "rank 2 on" in done.stderr
    assert "without calling MPI_Finalize" in done.stderr


def test_exit_without_init_while_peers_wait(mpi: Mpi) -> None:
    done = covey_command("run", "-n", 1, mpi.probe, "sum", ":", "-n", 1, "true")
    assert (done.returncode, done.stdout) == (1, "")
    assert "rank 1 on" in done.stderr
    assert "without calling MPI_Init" in done.stderr


def test_the_first_failure_decides_and_the_session_goes_on(mpi: Mpi) -> None:
    with covey.Session(slots=2) as session:
        crash = session.submit([mpi.probe, "end", "signal", 1, int(signal.SIGKILL)], ranks=2)
        assert failure_of(crash) == (137, 1)
        assert failure_of(session.submit([mpi.probe, "end", "exit", 0, 3], ranks=2)) == (3, 0)
        assert session.run([mpi.probe, "sum"], ranks=2).stdout.splitlines() == sums(2)


def test_ranks_that_exit_right_after_init_always_give_their_status(mpi: Mpi) -> None:
    rounds = int(os.environ.get("COVEY_TEST_ROUNDS", "25"))
    command = ["run", "-n", 2, mpi.probe, "end", "exit", "all", 3]
    assert [covey_command(*command).returncode for _ in range(rounds)] == [3] * rounds


def test_a_retry_is_wired_up_afresh(mpi: Mpi, tmp_path: Path) -> None:
    script = 'test -e tried && exec "$0" sum; "$0" end exit all 3; touch tried; exit 3'
    with covey.Session(slots=2) as session:
        job = session.submit(
            ["sh", "-c", script, mpi.probe], ranks=2, cwd=tmp_path, retries=1, grace=0
        )
        assert (job.result(PATIENCE).stdout.splitlines(), job.attempts) == (sums(2), 2)


def test_python_dash_m_mpi4py_turns_an_exception_into_an_abort(mpi: Mpi) -> None:
    script = "from mpi4py import MPI; 1 / (MPI.COMM_WORLD.rank - 1); MPI.COMM_WORLD.Barrier()"
    done = covey_command("run", "-n", 2, *mpi.python, "-m", "mpi4py", "-c", script)
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr
    assert "rank 1 on" in done.stderr


def test_ranks_killed_together_leave_no_shared_memory(mpi: Mpi) -> None:
    with held_job(mpi) as (launcher, ranks):
        files = shared_memory_of(ranks[0])
        for rank in ranks:
            os.kill(rank, signal.SIGSTOP)
        for rank in ranks:
            if is_alive(rank):
                os.kill(rank, signal.SIGKILL)
        assert launcher.wait(PATIENCE) == 137
    assert [file for file in files if file.exists()] == []


def test_kill_9_of_any_covey_process_leaves_nothing(mpi: Mpi, private_folders: Path) -> None:
    victim = 0
    while True:
        with held_job(mpi) as (launcher, ranks):
            family = descendants(launcher.pid)
            ours = [launcher.pid, *(pid for pid in family if family[pid].startswith("covey"))]
            files = shared_memory_of(ranks[0]) | shared_memory_of(ranks[1])
            os.kill(ours[victim], signal.SIGKILL)
            assert launcher.wait(PATIENCE) != 0

        def leftovers(family: dict[int, str] = family, files: set[Path] = files) -> list[object]:
            kept = [*private_folders.glob("tmp/*"), *private_folders.glob("run/*")]
            return [*filter(is_alive, family), *filter(Path.exists, files), *kept]

        wait_until(lambda: not leftovers(), f"{leftovers()} had gone")
        victim += 1
        if victim == len(ours):
            break


@under_open_mpi
def test_a_dead_pmix_host_fails_its_jobs_and_is_replaced(mpi: Mpi) -> None:
    with covey.Session(slots=3) as session:
        bystander = session.submit(["sleep", "1000"])
        job = session.submit([mpi.probe, "hold"], ranks=2)
        next(iter(job.lines()))
        (host,) = [pid for pid, name in descendants(session.pid).items() if name == "covey-pmix"]
        os.kill(host, signal.SIGKILL)
        assert failure_of(job) == (125, None)
        assert session.run([mpi.probe, "sum"], ranks=2).stdout.splitlines() == sums(2)
        assert bystander.state == "running"
        bystander.terminate()


@under("openmpi5")
def test_stray_connections_to_the_pmix_port_disturb_nothing(mpi: Mpi) -> None:
    script = """import os, socket, subprocess, sys
address = "127.0.0.1", int(os.environ["PMIX_SERVER_URI41"].rpartition(":")[2])
silent, cut_short, noisy = (socket.create_connection(address) for _ in range(3))
cut_short.sendall(b"covey-")
noisy.sendall(b"x" * 10000)
socket.create_connection(address).close()
subprocess.run(sys.argv[1:], check=True)"""
    done = covey_command("run", "-n", 2, sys.executable, "-c", script, mpi.probe, "sum")
    assert (done.returncode, sorted(done.stdout.splitlines())) == (0, sums(2))


def test_the_pmix_port_refuses_another_user() -> None:
    # A rank's own first words, but from a socket that belongs to someone else.
    script = """import os, socket
port = int(os.environ["PMIX_SERVER_URI41"].rpartition(":")[2])
os.setuid(65534)
with socket.create_connection(("127.0.0.1", port)) as link:
    try:
        link.sendall(os.environ["PMIX_NAMESPACE"].encode() + bytes(5))
        print(link.recv(1))
    except ConnectionError:
        print(b"")"""
    assert os.geteuid() == 0, "only root can act as another user"
    # Had it been admitted, the rank would have begun MPI, and failed for not finalizing.
    done = covey_command("run", "-n", 1, sys.executable, "-c", "import encodings.idna\n" + script)
    assert (done.returncode, done.stdout) == (0, "b''\n")


def test_a_rank_that_speaks_nonsense_on_its_pmi_socket() -> None:
    script = "import os, time; os.write(int(os.environ['PMI_FD']), b'hello\\n'); time.sleep(1000)"
    done = covey_command("run", "-n", 1, sys.executable, "-c", script)
    assert done.returncode == 125
    assert "rank 0 does not keep to PMI-1: there is no request 'hello'" in done.stderr
