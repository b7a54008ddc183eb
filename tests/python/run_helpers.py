"""Starts `covey run` as a user would, and looks for what it leaves behind."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from job_helpers import PATIENCE, is_running, wait_until


def command(*words):
    return ["covey", "run", *map(str, words)]


def run(*words, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    options.setdefault("text", True)
    return subprocess.run(command(*words), capture_output=True, timeout=PATIENCE, **options)


def shell(script, *arguments, **options):
    return subprocess.run(
        ["bash", "-c", script, "bash", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )


@contextlib.contextmanager
def started(*words, **options):
    pipes = {
        "text": True,
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    with subprocess.Popen(command(*words), **(pipes | options)) as launcher:
        try:
            yield launcher
        finally:
            launcher.kill()


def stat_fields(pid):
    """From the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def descendants(root):
    children = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children.setdefault(int(stat_fields(entry.name)[1]), []).append(int(entry.name))
    found = list(children.get(root, []))
    for pid in found:
        found.extend(children.get(pid, []))
    return found


def shepherds_of(root):
    found = []
    for pid in descendants(root):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text() == "shepherd\n":
                found.append(pid)
    return found


def only_shepherd_of(root):
    """A session is ready before its first shepherd has run and taken its name."""
    wait_until(lambda: shepherds_of(root))
    (shepherd,) = shepherds_of(root)
    return shepherd


def left_behind(pids, folders):
    files = [*folders.glob("tmp/*"), *folders.glob("run/*"), *folders.glob("xdg/*")]
    return [pid for pid in pids if is_running(pid)] + files


def kill(pid):
    os.kill(pid, signal.SIGKILL)
