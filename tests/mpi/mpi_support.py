"""The four MPI libraries of the tests, and ways to watch what their jobs leave."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MPI_DIR = Path(os.environ.get("COVEY_TEST_MPI_DIR", HERE.parents[1] / "build" / "mpi")).absolute()
ALL = ("openmpi4", "openmpi5", "mpich4", "mpich5")
PATIENCE = 120


def under(*names: str) -> pytest.MarkDecorator:
    """Runs a test under these libraries only."""
    return pytest.mark.parametrize("mpi", names, indirect=True)


under_open_mpi = under("openmpi4", "openmpi5")
# Debian's MPICH 4 can neither spawn nor open a port, under any launcher.
under_dynamic_mpi = under("openmpi4", "openmpi5", "mpich5")


@dataclass(frozen=True)
class Mpi:
    name: str
    probe: Path  # probe.c, compiled

    @property
    def python(self) -> list[str]:
        """The command for a Python whose mpi4py uses this library."""
        prefix = MPI_DIR / self.name
        return ["env", f"LD_LIBRARY_PATH={prefix / 'lib'}", str(prefix / "bin" / "python")]

    @classmethod
    def build(cls, name: str, folder: Path) -> "Mpi":
        compiler = MPI_DIR / name / "bin" / "mpicc"
        assert compiler.exists(), f"{compiler} is missing; run tests/mpi/install"
        subprocess.run([compiler, HERE / "probe.c", "-o", folder / name], check=True)
        return cls(name, folder / name)


def covey_command(*words: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["covey", *map(str, words)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def lines_of_run(*words: object) -> list[str]:
    """The sorted output of a `covey run` that must succeed."""
    done = covey_command("run", *words)
    assert done.returncode == 0, done.stdout + done.stderr
    return sorted(done.stdout.splitlines())


def sums(size: int) -> list[str]:
    """What `probe sum` prints, sorted."""
    return sorted(f"{rank} of {size} sum {size * (size + 1) // 2}" for rank in range(size))


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.01)


def descendants(pid: int) -> dict[int, str]:
    """The living ones, each with its program's file name."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(stat.parent.name)] = int(parent)
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    programs = {}
    for child in found[1:]:
        with contextlib.suppress(OSError):
            programs[child] = Path(f"/proc/{child}/exe").readlink().name
    return programs


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def shared_memory_of(pid: int) -> set[Path]:
    """The entries of /dev/shm that hold what the process maps."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    mapped = [line.split(maxsplit=5)[-1] for line in maps.splitlines()]
    names = [path.split()[0].split("/")[3] for path in mapped if path.startswith("/dev/shm/")]
    return {Path("/dev/shm", name) for name in names}


@contextlib.contextmanager
def held_job(mpi: Mpi) -> Iterator[tuple[subprocess.Popen[str], list[int]]]:
    """A `covey run` of two ranks that wait inside MPI, and the ranks' process ids."""
    command = ["covey", "run", "-n", "2", str(mpi.probe), "hold"]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
    ) as launcher:
        try:
            assert launcher.stdout
            yield launcher, [int(launcher.stdout.readline().split()[1]) for _ in range(2)]
        finally:
            launcher.kill()
