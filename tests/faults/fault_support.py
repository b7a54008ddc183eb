"""Confines each fault to the test's own processes and folders, and finds what is left after it."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).absolute().parent
sys.path += [str(HERE.parent / "python"), str(HERE.parent / "mpi")]

from job_helpers import PATIENCE, is_running, sh  # noqa: E402
from mpi_support import Mpi  # noqa: E402
from run_helpers import descendants, left_behind  # noqa: E402

ROUNDS = int(os.environ.get("COVEY_TEST_FAULT_ROUNDS", "1"))
SEED = os.environ.get("COVEY_TEST_FAULT_SEED", "0")
PR_SET_CHILD_SUBREAPER = 36


def numbers(count):
    """What `seq` prints."""
    return "".join(f"{number}\n" for number in range(1, count + 1))


def build_probe(folder, library="openmpi4"):
    return Mpi.build(library, folder).probe


def finished(command, **options):
    words = [str(word) for word in command]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(words, timeout=PATIENCE, **(pipes | options))


def use_folders(root):
    """For the long programs: what tests/conftest.py does for each test."""
    for name, folder in {
        "COVEY_RUNTIME_DIR": "run",
        "TMPDIR": "tmp",
        "XDG_STATE_HOME": "state",
    }.items():
        (root / folder).mkdir()
        os.environ[name] = str(root / folder)


class Nursery:
    """Adopts every orphan below this process, so that none can hide, and kills them in the end."""

    def __init__(self, folders):
        self.folders = folders
        self.shared_memory = folders / "shm"
        self.shared_memory.mkdir()

    def __enter__(self):
        assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        self.elders = set(descendants(os.getpid()))
        return self

    def __exit__(self, *_):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)

    def processes(self):
        """Parents first."""
        return [pid for pid in descendants(os.getpid()) if pid not in self.elders]

    def leftovers(self):
        files = [*left_behind([], self.folders), *self.shared_memory.iterdir()]
        return [f"{pid} {command_of(pid)}" for pid in self.processes() if is_running(pid)] + files

    def await_nothing_left(self):
        deadline = time.monotonic() + PATIENCE
        while left := self.leftovers():
            assert time.monotonic() < deadline, f"left behind: {left}"
            time.sleep(0.01)

    def with_own_shared_memory(self, command):
        """The command, with a /dev/shm in which any file is of its making."""
        script = 'mount --bind "$1" /dev/shm && shift && exec "$@"'
        return with_private_mounts(sh(script, self.shared_memory, *command))


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    except OSError:
        return [""]


def with_private_mounts(command):
    return ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), *command]


@contextlib.contextmanager
def small_disk(mount_point, options):
    """A tmpfs that only its holder has mounted. Without the holder the path leads nowhere."""
    mount_point.mkdir()
    script = 'mount -t tmpfs -o "$1" none "$2" && echo mounted && exec cat'
    command = with_private_mounts(sh(script, options, mount_point))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{mount_point}")


def with_few_processes(count, folders, command):
    """The limit counts a user's processes and spares root, so the command gets its own user."""
    assert os.geteuid() == 0, "acting as another user takes root"
    user = 2**30 + os.getpid()
    for folder in folders.iterdir():
        os.chown(folder, user, user)
    # It may read everything, so that Python and covey can be installed anywhere.
    rights = "--securebits +no_setuid_fixup --inh-caps +dac_read_search"
    rights += f" --ambient-caps +dac_read_search --reuid {user} --regid {user} --clear-groups"
    return ["setpriv", *rights.split(), "prlimit", f"--nproc={count}", *command]
