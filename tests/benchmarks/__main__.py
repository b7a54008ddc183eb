"""Runs covey and its peers in turns, checks every result, and compares their costs.

A ratio is the fastest peer's median cost divided by covey's, so above 1 covey wins. Where the
target is an upper limit, it is covey's cost divided by the one beside it. The exit status is 1 if a
result was wrong or covey failed; a missed target only shows in the tables.
"""

import argparse
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import harness
import peers
import report
from groups import GROUPS, Group
from processes import started
from rows import Row


def named(name: str) -> list[Group]:
    found = [group for group in GROUPS if name == "all" or f"{group.name}-".startswith(f"{name}-")]
    if not found:
        raise argparse.ArgumentTypeError(f"no group is named {name!r}; --list shows them")
    return found


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python tests/benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "groups",
        nargs="*",
        type=named,
        metavar="GROUP",
        help="a group, its first words (mpi, mpi-start), or all; by default all but the extras",
    )
    add("--skip", type=named, action="extend", default=[], metavar="GROUP", help="leave this out")
    add("--only", default="", metavar="TEXT", help="just the workloads with this in their title")
    add("--runs", type=int, default=1, metavar="N", help="do it all N times, and sum up")
    add("--quick", action="store_true", help="only show that it works; the figures mean nothing")
    add("--json", type=Path, metavar="FILE", help="also write the results, with every sample")
    add("--list", action="store_true", help="describe the groups")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs takes a number of at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


@contextlib.contextmanager
def throwaway_folders() -> Iterator[None]:
    """Each lies on the file system of the folder that it stands in for, and so costs the same."""
    usual = {
        "TMPDIR": Path(tempfile.gettempdir()),
        "XDG_CACHE_HOME": Path.home() / ".cache",
        "XDG_STATE_HOME": Path.home() / ".local" / "state",
    }
    with contextlib.ExitStack() as stack:
        for variable, default in usual.items():
            real = Path(os.environ.get(variable) or default).absolute()
            parent = next(folder for folder in (real, *real.parents) if folder.is_dir())
            folder = tempfile.TemporaryDirectory(prefix="cb", dir=parent)
            os.environ[variable] = stack.enter_context(folder)
        yield


def measure(group: Group, rows: list[Row]) -> bool:
    """In a new process, so that no group inherits another's heap, threads or imports."""
    start = time.monotonic()
    with started(group.command(), stdout=subprocess.PIPE) as process:
        assert process.stdout
        for line in process.stdout:
            rows.append(Row(**json.loads(line)))
            print(report.line(rows[-1]), flush=True)
    outcome = "FAILED after" if process.returncode else "took"
    print(f"({group.name} {outcome} {time.monotonic() - start:.1f} s)", file=sys.stderr)
    return process.returncode == 0


def main() -> int:
    options = parse_options()
    if options.list:
        for group in GROUPS:
            print(f"{group.name:20}{'extra: ' * group.extra}{group.about}")
        return 0
    asked = [group for found in options.groups for group in found]
    asked = asked or [group for group in GROUPS if not group.extra]
    chosen = [group for group in dict.fromkeys(asked) if group not in options.skip]
    os.environ[harness.QUICK_VARIABLE] = "1" * options.quick
    os.environ[harness.ONLY_VARIABLE] = options.only
    os.environ.update(peers.AS_ROOT)

    setting = {**report.machine(), **peers.versions()}
    missing = {name: remedy for name, remedy in peers.REMEDIES.items() if not peers.present(name)}
    print(report.heading(setting, missing, quick=options.quick))
    for group in chosen.copy():
        if group.needs in missing:
            print(f"Left out: {group.name}, which needs {group.needs}")
            chosen.remove(group)
    runs: list[list[Row]] = []
    failed: list[str] = []
    with throwaway_folders():
        for run in range(options.runs):
            print(f"\nRun {run + 1} of {options.runs}\n\n{report.COLUMNS}", flush=True)
            runs.append([])
            failed += [group.name for group in chosen if not measure(group, runs[-1])]
    print(f"\n{report.summary(runs)}")
    if failed:
        print(f"Failed: {', '.join(failed)}")
    if options.json:
        described = [[dataclasses.asdict(row) | row.verdict() for row in rows] for rows in runs]
        results = {"version": 1, "quick": options.quick, "setting": setting, "runs": described}
        options.json.write_text(json.dumps(results | {"missing": [*missing], "failed": failed}))
    return 1 if failed else 0


if __name__ == "__main__":
    harness.exit_when_terminated()
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
