"""Ways to call `covey map`, which contacts none of the invented hosts."""

import json
import shlex
import subprocess
from typing import Any

EIGHT_CORES = "package:2 numa:1 l3:1 core:4 pu:1"
SMT = "package:2 numa:1 l3:1 core:2 pu:2"


def covey_map(*words: str, topology: str | None = EIGHT_CORES) -> subprocess.CompletedProcess[str]:
    hardware = [] if topology is None else ["--topology", topology]
    return subprocess.run(
        ["covey", "map", *hardware, *words], capture_output=True, text=True, timeout=120
    )


def rows(line: str, topology: str | None = EIGHT_CORES) -> list[dict[str, Any]]:
    done = covey_map("--json", *shlex.split(line), topology=topology)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def nodes(line: str = "") -> list[str]:
    return [row["node"] for row in rows(line)]


def picture(line: str, topology: str = EIGHT_CORES) -> str:
    """Such as `a:0,1 b:-`."""
    return " ".join(
        f"{row['node']}:{','.join(map(str, row['cpus'] or '-'))}" for row in rows(line, topology)
    )


def refusal(line: str, topology: str = EIGHT_CORES) -> str:
    done = covey_map(*shlex.split(line), topology=topology)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (125, "", 1), done.stderr
    return done.stderr
