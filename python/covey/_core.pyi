"""The native module. Everything in it is private."""

from typing import final

from covey._errors import Error
from covey._names import Persistence, Range

# Connections

FINAL_ANSWER_WAIT: float

@final
class Connection:
    @property
    def process(self) -> tuple[int, int]: ...
    @property
    def session(self) -> str: ...
    @property
    def head_pid(self) -> int: ...
    @property
    def folder(self) -> str: ...
    @property
    def contact(self) -> str: ...
    def new_id(self) -> int: ...
    def call(self, service: int, method: int, body: bytes, timeout: float | None, /) -> bytes: ...
    def start(
        self, id: int, service: int, method: int, body: bytes, timeout: float | None, /
    ) -> None: ...
    def abandon(self, id: int, service: int, /) -> None: ...
    def receive(self, timeout: float | None, /) -> list[tuple[int, bytes | Error]]: ...
    def wake(self) -> None: ...
    def close(self) -> None: ...

def connect(
    contact: bytes, rank: tuple[int, int] | None, timeout: float | None, /
) -> Connection: ...
def start_head(
    executable: bytes,
    name: bytes,
    detach: bool,
    listed: bool,
    hosts: list[bytes],
    hostfile: bytes,
    slots: int | None,
    launcher: bytes,
    /,
) -> Connection: ...
def in_process() -> Connection: ...
def await_head_exit(pid: int, /) -> None: ...

# Names, sessions and settings

def publish_name(
    connection: Connection,
    name: bytes,
    value: bytes,
    binary: bool,
    range: bytes,
    persistence: bytes,
    replace: bool,
    timeout: float | None,
    /,
) -> None: ...
def lookup_name(
    connection: Connection, name: bytes, range: bytes | None, wait: bool, timeout: float | None, /
) -> tuple[bytes, bool]: ...
def unpublish_name(
    connection: Connection, name: bytes, range: bytes | None, timeout: float | None, /
) -> None: ...
def list_names(
    connection: Connection, timeout: float | None, /
) -> tuple[
    list[tuple[bytes, bytes, bool, Range, Persistence, int, int, bool | None]], list[str]
]: ...
def attach(
    name: bytes | None,
    pid: int | None,
    system: bytes | None,
    retries: int | None,
    retry_wait: float | None,
    connect: bool | None,
    timeout: float | None,
    /,
) -> Connection: ...
def list_sessions() -> list[tuple[str, int, bool]]: ...
def setting(name: str, /) -> str: ...

# Process names

def parse_process_name(text: str, /) -> tuple[int, int]: ...
def process_name_text(job: int, rank: int, /) -> str: ...
def process_names_match(job: int, rank: int, other_job: int, other_rank: int, /) -> bool: ...
