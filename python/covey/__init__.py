"""covey runs parallel jobs, and gives them a shared registry and a name service."""

import importlib as _importlib
import os as _os
import threading as _threading
import typing as _typing

# Loaded now, so that exit handlers that a program registers later still run before covey's.
from covey import _connection  # noqa: F401
from covey._absent import ABSENT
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

if _typing.TYPE_CHECKING:
    from covey._attach import SessionInfo, attach, sessions
    from covey._executor import Executor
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
else:
    # Making these classes takes most of the time of an import, so each waits until it is used.
    _HOMES = {
        "_attach": ("SessionInfo", "attach", "sessions"),
        "_executor": ("Executor",),
        "_history": ("HistoryEntry", "history"),
        "_job": ("Job",),
        "_lines": ("Line",),
        "_names": ("Names", "Publication"),
        "_placement": ("Place", "Placement"),
        "_plan": ("plan",),
        "_process_name": ("ProcessName",),
        "_rank": ("Rank", "init"),
        "_registry": ("Batch", "Container", "Registry", "Segment"),
        "_registry_rows": ("Event", "Firing", "Record", "Watch"),
        "_registry_watches": ("Subscription", "Trigger"),
        "_results": ("JobFailed", "JobResult", "RankResult"),
        "_run": ("run",),
        "_session": ("Node", "Session"),
        "_stacks": ("Stack",),
        "_submission": ("App",),
        "_table": ("Table",),
        "_track": ("track",),
    }

    # A child that was forked during an import would wait for ever for that module.
    _loading = _threading.RLock()
    _os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                with _loading:
                    module = _importlib.import_module(f"covey.{home}")
                globals()[name] = found = getattr(module, name)
                return found
        raise AttributeError(f"module 'covey' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})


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
