"""mpi4py inside an executor's functions, and in a job that hangs."""

import subprocess
import textwrap
from pathlib import Path

import cloudpickle
import pytest

import covey
from mpi_support import PATIENCE, Mpi, under, wait_until


@pytest.fixture
def importable(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Lets the libraries' own Pythons import covey."""
    for package in (covey, cloudpickle):
        (tmp_path / package.__name__).symlink_to(Path(package.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


@pytest.mark.usefixtures("importable")
def test_functions_use_mpi4py_on_warm_workers(mpi: Mpi) -> None:
    script = textwrap.dedent("""
        import covey

        def total(base):
            from mpi4py import MPI
            world = MPI.COMM_WORLD
            return world.allreduce(base or 1 / world.rank)

        with covey.Session(slots=2) as session:
            with session.executor(ranks=2, grace=0.2) as executor:
                print(list(executor.map(total, [1, 2])))
                print(type(executor.submit(total, 0).exception()).__name__)
                print(executor.submit(total, 3).result())
            print([job.state for job in session.jobs])
        """)
    output = subprocess.check_output([*mpi.python, "-c", script], text=True, timeout=PATIENCE)
    assert output.splitlines() == [
        "[[2, 2], [4, 4]]",
        "ZeroDivisionError",
        "[6, 6]",
        "['failed', 'done']",
    ]


@under("openmpi5", "mpich4")
@pytest.mark.usefixtures("importable")
def test_stacks_show_the_rank_that_raised_and_hangs_in_finalize(mpi: Mpi) -> None:
    script = textwrap.dedent("""
        import covey
        from mpi4py import MPI

        def read_mesh():
            raise FileNotFoundError("mesh.h5")

        if covey.init().rank == 1:
            read_mesh()
        covey.init().get("mesh", rank=1)
        """)
    with covey.Session(slots=2) as session:
        job = session.submit([*mpi.python, "-c", script], ranks=2)
        try:
            next(job.lines(timeout=PATIENCE))
            wait_until(lambda: "mpi_finalize" in job.stacks()[1].text.lower(), "rank 1 finalizes")
            waiting, failed = job.stacks()
        finally:
            job.terminate()
    assert "in get" in waiting.text
    assert "in read_mesh" in failed.text
    assert "FileNotFoundError: mesh.h5" in failed.text
