import contextlib
import itertools

import pytest

from fault_support import Nursery, build_probe, small_disk


@pytest.fixture(autouse=True)
def nursery(private_folders):
    """Every test here must end with no process and no file left."""
    with Nursery(private_folders) as nursery:
        yield nursery
        nursery.await_nothing_left()


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    return build_probe(tmp_path_factory.mktemp("probe"))


@pytest.fixture
def disk(nursery, private_folders):
    """Makes a small file system, given tmpfs's options."""
    points = (private_folders / f"disk{number}" for number in itertools.count())
    with contextlib.ExitStack() as disks:
        yield lambda options: disks.enter_context(small_disk(next(points), options))
