from collections.abc import Iterator

import pytest

import covey
from registry_tools import IN_RANK, ME, own_segments


@pytest.fixture
def session() -> Iterator[covey.Session]:
    """A session with four slots, however many cores there are."""
    session = covey.Session(slots=4)
    yield session
    session.stop()


@pytest.fixture(params=["rank"] if IN_RANK else ["process", "session"])
def registry(request):
    if request.param == "process":
        yield covey.Registry()
    elif request.param == "session":
        with covey.Session() as session:
            yield session.registry
    else:
        yield ME.registry
        for watch in reversed(ME.registry.watches()):
            ME.registry.cancel(watch.id)
        for name in own_segments(ME.registry):
            del ME.registry[name]


@pytest.fixture
def sim(registry):
    return registry["sim"]
