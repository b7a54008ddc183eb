"""covey runs parallel jobs, and gives them a shared registry and a name service."""

from covey._errors import (
    AlreadyExists,
    Cancelled,
    Conflict,
    Disconnected,
    Error,
    InvalidArgument,
    MappingError,
    NotFound,
    NotOwner,
    Overflow,
    PeerFailed,
    Timeout,
)
from covey._future import Future
from covey._names import Names, Publication
from covey._process_name import ProcessName
from covey._table import Table

__all__ = [
    "AlreadyExists",
    "Cancelled",
    "Conflict",
    "Disconnected",
    "Error",
    "Future",
    "InvalidArgument",
    "MappingError",
    "Names",
    "NotFound",
    "NotOwner",
    "Overflow",
    "PeerFailed",
    "ProcessName",
    "Publication",
    "Table",
    "Timeout",
]
