"""Runs `covey run` many times in a row. Each must give the right status and leave nothing."""

import argparse
import collections
import contextlib
import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from fault_support import Nursery, build_probe, numbers, use_folders

PATIENCE = 120
STRAYS = "setsid sleep 600 >/dev/null 2>&1 & (sleep 600 >/dev/null 2>&1 &);"


def shell(script):
    return ["sh", "-c", script]


def last_rank(ending):
    return shell(f"[ $COVEY_RANK = $((COVEY_SIZE - 1)) ] && {ending}; exec sleep 600")


def kinds(ranks, probe):
    """By name: what follows `covey run -n RANKS`, the status, and what stdout or stderr must be."""
    sums = "".join(f"{rank} of {ranks} sum {ranks * (ranks + 1) // 2}\n" for rank in range(ranks))
    return {
        "success": (["true"], 0, ""),
        "output": (["seq", "3000"], 0, numbers(3000) * ranks),
        "strays": (shell(f"{STRAYS} echo done"), 0, "done\n" * ranks),
        "failure": (last_rank("exit 3"), 3, f"rank {ranks - 1} "),
        "failure with strays": (shell(f"{STRAYS} exit 4"), 4, "status 4"),
        "signal": (last_rank("kill -KILL $$"), 137, "SIGKILL"),
        "timeout": (["--timeout", "0.02", "sleep", "600"], 124, "time limit"),
        "deaf": (["--timeout", "0.02", *shell("trap '' TERM; sleep 600")], 124, "time limit"),
        "interrupted": (shell("echo begun; exec sleep 600"), 143, ""),
        "missing program": (["./missing"], 127, "missing"),
        "not executable": (["/dev/null"], 126, "/dev/null"),
        "mpi": ([probe, "sum"], 0, sums),
        "mpi abort": ([probe, "end", "abort", "0", "5"], 5, "rank 0 "),
        "mpi unfinalized": ([probe, "end", "exit", "0", "0"], 1, "MPI_Finalize"),
    }


def launch(nursery, kind, ranks, probe):
    words, status, expected = kinds(ranks, probe)[kind]
    # A process forked while SIGTERM is on its way misses it, and sits out the grace.
    command = ["covey", "run", "-n", str(ranks), "--grace", "0.1", *words]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(nursery.with_own_shared_memory(command), text=True, **pipes) as launcher:
        try:
            if kind == "interrupted":
                launcher.stdout.readline()
                launcher.send_signal(signal.SIGTERM)
            output, complaint = launcher.communicate(timeout=PATIENCE)
        finally:
            launcher.kill()
    assert launcher.returncode == status, (launcher.returncode, complaint)
    if status == 0:
        assert (sorted(output.splitlines()), complaint) == (sorted(expected.splitlines()), "")
    else:
        assert expected in complaint, complaint
    # Nothing may outlast the command even briefly, or be left for another process to reap.
    assert not nursery.leftovers(), nursery.leftovers()
    assert not nursery.processes()


@contextlib.contextmanager
def busy_cores(count):
    # Each ends by itself if this process is killed.
    spin = shell('while kill -0 "$PPID" 2>/dev/null; do :; done')
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen(spin)).kill)
        yield


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--load", type=int, default=cores, help="spinning processes: one a core")
    parser.add_argument("--mpi", nargs="+", default=["openmpi4", "mpich4"], metavar="LIBRARY")
    options = parser.parse_args()
    generator = random.Random(options.seed)
    names = list(kinds(1, ""))
    began, done = time.monotonic(), collections.Counter()
    with tempfile.TemporaryDirectory() as folder, busy_cores(options.load):
        root = Path(folder)
        use_folders(root)
        probes = [build_probe(root, library) for library in options.mpi]
        with Nursery(root) as nursery:
            for number in range(options.count):
                kind = names[number % len(names)]
                ranks = generator.choice((1, 2, 3) if kind.startswith("mpi") else (1, 2, 3, 8, 16))
                probe = generator.choice(probes)
                try:
                    launch(nursery, kind, ranks, probe)
                except Exception as error:
                    error.add_note(f"in launch {number}: {kind}, {ranks} ranks, {probe.name}")
                    raise
                done[kind] += 1
    print(
        f"{done.total()} launches of {len(done)} kinds in {time.monotonic() - began:.0f} s:",
        end=" ",
    )
    print("each had the right status and left nothing")


if __name__ == "__main__":
    main()
