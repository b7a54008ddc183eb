"""`import covey` against `import asyncio`, each in a new interpreter."""

import os
import sys
import tempfile
from functools import partial

from harness import compare, serve
from processes import run
from rows import COVEY, Row

PROGRAM = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def import_seconds(module: str) -> float:
    return float(run([sys.executable, "-c", PROGRAM.format(module)])[1])


def against_asyncio() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # which `-c` searches first
        # The warm-up compiles both, as installing them does.
        os.environ.update(PYTHONPYCACHEPREFIX=folder, PYTHONDONTWRITEBYTECODE="")
        turns = {name: partial(import_seconds, name) for name in (COVEY, "asyncio")}
        compare(Row("`import covey`", "s", at_least=1), turns, seconds=2.5)


if __name__ == "__main__":
    serve(against_asyncio)
