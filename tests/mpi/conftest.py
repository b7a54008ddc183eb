"""Gives each test that asks for `mpi` one run under each library."""

import functools
from collections.abc import Callable

import pytest

from mpi_support import ALL, Mpi


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    chosen = any(mark.args[0] == "mpi" for mark in metafunc.definition.iter_markers("parametrize"))
    if "mpi" in metafunc.fixturenames and not chosen:
        metafunc.parametrize("mpi", ALL, indirect=True)


@pytest.fixture(scope="session")
def library(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Mpi]:
    """Gives a library by name, and compiles its probe once."""
    folder = tmp_path_factory.mktemp("probes")
    return functools.cache(lambda name: Mpi.build(name, folder))


@pytest.fixture
def mpi(request: pytest.FixtureRequest, library: Callable[[str], Mpi]) -> Mpi:
    return library(request.param)


@pytest.fixture
def with_ports(mpi: Mpi, monkeypatch: pytest.MonkeyPatch) -> None:
    """MPICH 5 opens ports only over libfabric."""
    if mpi.name == "mpich5":
        monkeypatch.setenv("MPIR_CVAR_CH4_NETMOD", "ofi")
