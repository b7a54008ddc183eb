"""What the tests of names, attach and settings share."""

import subprocess
import sys
import textwrap
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
PATIENCE = 120


def python(code: str, *arguments: str) -> list[str]:
    """A command that runs `code` with the usual modules imported."""
    prelude = "import os, signal, sys, time, covey\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(code), *arguments]


def command(*words: object, **options) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["covey", *map(str, words)], capture_output=True, text=True, timeout=PATIENCE, **options
    )


def digest(data: bytes) -> str:
    """FNV-1a with 128 bits."""
    state = 0x6C62272E07BB014262B821756295C58D
    for byte in data:
        state = (state ^ byte) * (2**88 + 0x13B) % 2**128
    return f"{state:032x}"


def record_fields(path: Path) -> dict[str, str]:
    return dict(line.split(" ", 1) for line in path.read_text().splitlines())


def rewrite_record(path: Path, **changes: object) -> None:
    """Change fields of a contact file or durable name, and keep its checksum right."""
    fields = record_fields(path) | changes
    del fields["check"]
    body = "".join(f"{key} {value}\n" for key, value in fields.items())
    path.write_text(f"{body}check {digest(body.encode())}\n")
