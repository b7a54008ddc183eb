"""Keeps each test apart from the others and from the user's own sessions, settings and files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

# Variables that would put a test inside someone's session, job or batch allocation.
FOREIGN_PREFIXES = ("COVEY_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE", "PMI_", "PMIX_", "OMPI_")
OWN_PREFIX = "COVEY_TEST_"


@pytest.fixture(scope="session")
def covey_exe() -> Path:
    """The native `covey` command of the package under test."""
    found = shutil.which("covey")
    assert found, "covey is not on PATH; tests/run installs it"
    return Path(found)


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One cache for all tests, so that the machine's topology is read once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def private_folders(monkeypatch: pytest.MonkeyPatch, shared_cache: Path) -> Iterator[Path]:
    """Points covey at empty folders, which are the children of the one it gives."""
    for name in list(os.environ):
        if name.startswith(FOREIGN_PREFIXES) and not name.startswith(OWN_PREFIX):
            monkeypatch.delenv(name)
    # Not under tmp_path, whose long names leave MPI libraries no room for a socket's path.
    root = Path(tempfile.mkdtemp(prefix="ct"))
    folders = {
        "COVEY_RUNTIME_DIR": "run",
        "TMPDIR": "tmp",
        "XDG_RUNTIME_DIR": "xdg",
        "XDG_CONFIG_HOME": "config",
        "XDG_STATE_HOME": "state",
    }
    for name, folder in folders.items():
        (root / folder).mkdir(mode=0o700)
        monkeypatch.setenv(name, str(root / folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    yield root
    shutil.rmtree(root, ignore_errors=True)
