"""covey runs parallel jobs, and gives them a shared registry and a name service."""

from covey._absent import ABSENT
from covey._attach import SessionInfo, attach, sessions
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
from covey._executor import Executor
from covey._future import Future
from covey._history import HistoryEntry, history
from covey._job import Job
from covey._lines import Line
from covey._names import Names, Publication
from covey._placement import Place, Placement
from covey._plan import plan
from covey._process_name import ProcessName
from covey._rank import Rank, init
from covey._registry import Batch, Container, Registry, Segment
from covey._registry_rows import Event, Firing, Record, Watch
from covey._registry_watches import Subscription, Trigger
from covey._results import JobFailed, JobResult, RankResult
from covey._run import run
from covey._session import Node, Session
from covey._stacks import Stack
from covey._submission import App
from covey._table import Table
from covey._track import track

__all__ = [
    "ABSENT",
    "AlreadyExists",
    "App",
    "Batch",
    "Cancelled",
    "Conflict",
    "Container",
    "Disconnected",
    "Error",
    "Event",
    "Executor",
    "Firing",
    "Future",
    "HistoryEntry",
    "InvalidArgument",
    "Job",
    "JobFailed",
    "JobResult",
    "Line",
    "MappingError",
    "Names",
    "Node",
    "NotFound",
    "NotOwner",
    "Overflow",
    "PeerFailed",
    "Place",
    "Placement",
    "ProcessName",
    "Publication",
    "Rank",
    "RankResult",
    "Record",
    "Registry",
    "Segment",
    "Session",
    "SessionInfo",
    "Stack",
    "Subscription",
    "Table",
    "Timeout",
    "Trigger",
    "Watch",
    "attach",
    "history",
    "init",
    "plan",
    "run",
    "sessions",
    "track",
]
