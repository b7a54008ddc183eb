from collections.abc import Iterator

import pytest

import covey


@pytest.fixture
def session() -> Iterator[covey.Session]:
    """A session with four slots, however many cores there are."""
    session = covey.Session(slots=4)
    yield session
    session.stop()
