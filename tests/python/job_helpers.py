"""Commands and waits that the tests of jobs and ranks share."""

import subprocess
import sys
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import covey

PATIENCE = 60.0
FOREVER = ["sleep", "600"]


def sh(script: str, *arguments: object) -> list[str]:
    return ["sh", "-c", script, "sh", *map(str, arguments)]


def python(source: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", textwrap.dedent(source), *map(str, arguments)]


def rank_program(source: str, *arguments: object) -> list[str]:
    """A script in which `me` is the rank."""
    return python(
        "import covey, os, sys\nme = covey.init()\n" + textwrap.dedent(source), *arguments
    )


def until_exists(gate: Path) -> list[str]:
    """Says `ready`, and runs until the test creates the file."""
    return sh('echo ready; until [ -e "$1" ]; do sleep 0.02; done; echo released', gate)


def run_script(source: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = python(source, *arguments)
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def first_line(job: covey.Job) -> str:
    return next(job.lines(timeout=PATIENCE))


def failure(job: covey.Job) -> covey.JobFailed:
    error = job.exception(PATIENCE)
    assert isinstance(error, covey.JobFailed), error
    return error


def exists(pid: int) -> bool:
    return Path(f"/proc/{pid}").exists()


def is_running(pid: int) -> bool:
    """An orphan may stay a zombie where the first process reaps nothing."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
