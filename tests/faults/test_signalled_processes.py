"""Kills, pauses and stops each process of covey at seeded random moments.

A moment is a milestone in the output plus a delay. The case's name, which a failure shows, seeds
both. COVEY_TEST_FAULT_ROUNDS multiplies the rounds, and COVEY_TEST_FAULT_SEED gives other ones.
"""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import covey
from fault_support import HERE, ROUNDS, SEED, command_of, finished, numbers
from job_helpers import FOREVER, PATIENCE, failure, first_line, sh
from run_helpers import command, only_shepherd_of, stat_fields

# "pause" is SIGSTOP and a later SIGCONT. After "stop" the test sends no SIGCONT.
BLOWS = ["kill", "pause", "stop"]
# Only their user can continue these, so after a "stop" the test kills the process that it started.
USERS_OWN = ("launcher", "owner", "head")
MAX_MISSES_A_ROUND = 50


def process_ids():
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def roles_below(root, strangers):
    """By process id. A child that has yet to exec still looks like its parent, and is left out."""
    parents, names = {}, {}
    for pid in process_ids() - strangers:
        with contextlib.suppress(OSError):
            names[pid] = Path(f"/proc/{pid}/comm").read_text().strip()
            parents[pid] = int(stat_fields(pid)[1])

    def children(parent, name=None):
        return [
            pid for pid in sorted(parents) if parents[pid] == parent and name in (None, names[pid])
        ]

    roles = {}
    if names.get(root) == "covey":
        roles[root] = "launcher"
    elif str(HERE / "owner.py") in command_of(root)[:2]:
        roles[root] = "owner"
        for pid in children(root, "covey"):
            roles[pid] = {"_head": "head", "run": "client"}.get([*command_of(pid), ""][1], "")
    for head in [pid for pid, role in roles.items() if role in ("launcher", "head")]:
        roles |= dict.fromkeys(children(head, "covey-pmix"), "host")
        for shepherd in children(head, "shepherd"):
            roles[shepherd] = "busy shepherd" if children(shepherd) else "idle shepherd"
            for rank in children(shepherd):
                if "covey._worker" in " ".join(command_of(rank)):
                    roles[rank] = "worker"
    return roles


def strike(process, strangers, victim, blow, generator):
    """Waits for such a victim. Returns whether there was one before the process ended."""
    while process.poll() is None:
        roles = roles_below(process.pid, strangers)
        if found := [pid for pid, role in roles.items() if role.endswith(victim)]:
            with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as stack:
                handle = os.pidfd_open(generator.choice(found))
                stack.callback(os.close, handle)
                signal.pidfd_send_signal(
                    handle, signal.SIGKILL if blow == "kill" else signal.SIGSTOP
                )
                if blow == "pause" or (blow == "stop" and victim in USERS_OWN):
                    time.sleep(generator.uniform(0, 0.05))
                if blow == "pause":
                    with contextlib.suppress(ProcessLookupError):
                        signal.pidfd_send_signal(handle, signal.SIGCONT)
                if blow == "stop" and victim in USERS_OWN:
                    process.kill()
                return True
        time.sleep(0.0005)
    return False


def struck_runs(nursery, words, victim, blow, rounds, milestones, longest_delay):
    """Runs the command until the blow has fallen `rounds` times, and yields each run."""
    hits = 0
    for attempt in range(rounds * MAX_MISSES_A_ROUND):
        case = f"{SEED}/{victim}/{blow}/{attempt}"
        generator = random.Random(case)
        print("case", case)
        strangers = process_ids()
        with subprocess.Popen(
            nursery.with_own_shared_memory(words),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        ) as process:
            try:
                early = [process.stdout.readline() for _ in range(generator.choice(milestones))]
                # Most can go wrong just after a milestone.
                time.sleep(longest_delay * generator.random() ** 4)
                hits += strike(process, strangers, victim, blow, generator)
                output, complaint = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        nursery.await_nothing_left()
        yield process.returncode, b"".join([*early, output]).decode(), complaint.decode()
        if hits == rounds:
            return
    pytest.fail(f"the {victim} was hardly ever there")


def check_command(runs, victim, blow, whole_output):
    for status, output, complaint in runs:
        if status == 0:
            assert (sorted(output.splitlines()), complaint) == (
                sorted(whole_output.splitlines()),
                "",
            )
        elif victim == "launcher":
            assert (status, blow != "pause") == (-signal.SIGKILL, True)
        else:
            assert (status, blow) == (125, "kill"), complaint
            assert {"shepherd": "shepherd process was killed", "host": "covey-pmix"}[
                victim
            ] in complaint


@pytest.mark.parametrize("blow", BLOWS)
@pytest.mark.parametrize("victim", ["launcher", "shepherd"])
def test_covey_run(victim, blow, nursery):
    script = "setsid sleep 600 >/dev/null 2>&1 & echo begun; sleep 0.02; seq 2000"
    # Before any rank has begun, when they have, and as they end.
    runs = struck_runs(
        nursery, command("-n", 2, *sh(script)), victim, blow, 6 * ROUNDS, (0, 1, 3), 0.03
    )
    check_command(runs, victim, blow, ("begun\n" + numbers(2000)) * 2)


@pytest.mark.parametrize("blow", BLOWS)
@pytest.mark.parametrize("victim", ["launcher", "shepherd", "host"])
def test_covey_run_of_an_mpi_program(victim, blow, nursery, probe):
    runs = struck_runs(
        nursery, command("-n", 2, probe, "sum"), victim, blow, ROUNDS, (0, 0, 1), 0.1
    )
    check_command(runs, victim, blow, "0 of 2 sum 3\n1 of 2 sum 3\n")


def harm_allowed(victim, blow, piece):
    if blow == "stop" and victim == "worker" and piece.startswith("call"):
        return {"terminated 143", "terminated 137", "Cancelled"}
    if blow != "kill":
        return set()
    if victim == "head":
        return {"Disconnected", "truncated", "125"}
    if victim.endswith("shepherd"):
        return {"lost 125", "125"}
    struck = {
        "host": ("mpi", "launch 125"),
        "worker": ("call", "rank 137"),
        "client": ("client", "-9"),
    }
    return (
        {struck[victim][1]} if victim in struck and piece.startswith(struck[victim][0]) else set()
    )


@pytest.mark.parametrize("blow", BLOWS)
@pytest.mark.parametrize(
    "victim", ["owner", "head", "busy shepherd", "idle shepherd", "host", "worker", "client"]
)
def test_a_session(victim, blow, nursery, probe):
    unharmed = {"failure": "rank 3", "limited": "timeout 124", "endless": "terminated 143"}
    words = [sys.executable, HERE / "owner.py", probe, *([victim] if blow == "stop" else [])]
    # A head that is stopped before its first instruction can do nothing about it.
    milestones = range(2 if (victim, blow) == ("head", "stop") else 1, 5)
    for status, output, complaint in struck_runs(
        nursery, words, victim, blow, ROUNDS, milestones, 0.1
    ):
        assert complaint == ""
        if status == -signal.SIGKILL:
            assert victim in USERS_OWN
            continue
        assert status == 0
        outcomes = json.loads(output.splitlines()[-1])
        harmed = {
            piece: how for piece, how in outcomes.items() if how != unharmed.get(piece, "right")
        }
        assert all(how in harm_allowed(victim, blow, piece) for piece, how in harmed.items()), (
            harmed
        )
        assert victim == "head" or len(harmed) <= (3 if blow == "stop" else 1)


@pytest.mark.parametrize("ending", ["timeout", "terminate", "stop"])
def test_a_stopped_shepherd_holds_up_no_ending(ending):
    with covey.Session() as session:
        os.kill(only_shepherd_of(session.pid), signal.SIGSTOP)
        limit = 1 if ending == "timeout" else None
        job = session.submit(sh("kill -STOP $PPID; echo; exec sleep 600"), timeout=limit)
        if ending != "timeout":
            first_line(job)
            job.terminate() if ending == "terminate" else session.stop(timeout=PATIENCE)
        assert failure(job).reason == ("timeout" if ending == "timeout" else "terminated")


def test_its_owner_can_stop_a_session_whose_head_is_stopped():
    session = covey.Session()
    job = session.submit(FOREVER)
    os.kill(session.pid, signal.SIGSTOP)
    with pytest.raises(covey.Timeout):
        session.stop(timeout=0.05)
    session.stop()
    assert failure(job).reason == "terminated"


def test_stopped_helpers_end_with_a_stopped_launcher_that_is_killed(nursery, probe):
    words = nursery.with_own_shared_memory(command("-n", 2, probe, "hold"))
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, launcher.pid, os.WSTOPPED)
        for pid in nursery.processes():
            os.kill(pid, signal.SIGSTOP)
        launcher.kill()
    nursery.await_nothing_left()


@pytest.mark.parametrize("blow", ["STOP", "KILL"])
@pytest.mark.parametrize("when", ["before", "midway", "after"])
def test_the_topology_helper(blow, when, tmp_path, monkeypatch):
    """It lives for milliseconds, so a wrapper picks the moment."""
    programs = Path(covey.__file__).parent / "bin"
    shutil.copy(programs / "covey", tmp_path)
    real, hit = f'"{programs / "covey-topology"}" "$@"', f"kill -{blow} $$"
    script = {
        "before": f"{hit}; exec {real}",
        "midway": f'{real} >"$0.out"; head -c 30 "$0.out"; {hit}; tail -c +31 "$0.out"',
        "after": f"{real}; {hit}",
    }[when]
    (tmp_path / "covey-topology").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "covey-topology").chmod(0o755)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    done = finished([tmp_path / "covey", "run", "-n", 1, "echo", "ran"])
    if blow == "KILL" and when != "after":
        assert done.returncode == 125
        assert "covey-topology" in done.stderr and "SIGKILL" in done.stderr
        assert not list(tmp_path.glob("cache/covey/*"))
    else:
        assert (done.returncode, done.stdout, done.stderr) == (0, "ran\n", "")
