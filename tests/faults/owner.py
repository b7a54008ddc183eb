"""owner.py PROBE [VICTIM_LEFT_STOPPED]: gives every process of a session something to do.

It prints each milestone as it passes, and in the end how each piece of work turned out, as JSON.
"""

import concurrent.futures
import json
import subprocess
import sys

import covey

PATIENCE = 60
NUMBERS = "".join(f"{number}\n" for number in range(1, 20001))


def outcome_of(future, expected):
    try:
        value = future.result(0)
    except covey.JobFailed as failure:
        return f"{failure.reason} {failure.result.returncode}"
    except covey.Error as error:
        return type(error).__name__
    if isinstance(value, covey.JobResult):
        if value.truncated:
            return "truncated"
        value = value.stdout
    return "right" if value == expected else f"wrong: {value!r:.200}"


def outcome_of_client(client):
    output, complaint = client.communicate(timeout=PATIENCE)
    if client.returncode == 0:
        return "right" if output == NUMBERS else "wrong"
    return str(client.returncode) if complaint or client.returncode < 0 else "silent"


def work(session, probe, left_stopped, futures, outcomes):
    stray = "setsid sleep 600 >/dev/null 2>&1 &"
    futures["output"] = session.submit(["sh", "-c", f"{stray} seq 20000"], ranks=2), NUMBERS * 2
    futures["failure"] = session.submit(["sh", "-c", f"{stray} exit 3"]), None
    futures["limited"] = session.submit(["sleep", "600"], timeout=0.05), None
    futures["mpi"] = session.submit([probe, "sum"], ranks=2), "0 of 2 sum 3\n1 of 2 sum 3\n"
    jobs = [job for job, _ in futures.values()]
    executor = session.executor(max_workers=1, grace=0.2)
    for number in range(3):
        futures[f"call {number}"] = executor.submit(pow, number, 2), number**2
    endless = session.submit(["sh", "-c", f"{stray} echo begun; exec sleep 600"])
    awaited = jobs if left_stopped == "worker" else [future for future, _ in futures.values()]
    futures["endless"] = endless, None
    command = ["covey", "run", "--pid", str(session.pid), "-n", "1", "seq", "20000"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    client = subprocess.Popen(command, text=True, **pipes)
    try:
        print("submitted", flush=True)
        next(endless.lines(timeout=PATIENCE), None)
        assert not concurrent.futures.wait(awaited, PATIENCE).not_done
        if left_stopped != "client":
            outcomes["client"] = outcome_of_client(client)
        print("finished", flush=True)
        session.stop()
    finally:
        client.kill()
        client.wait()


def main(probe, left_stopped=None):
    futures, outcomes = {}, {}
    print("imported", flush=True)
    try:
        with covey.Session(slots=10) as session:
            print("started", flush=True)
            work(session, probe, left_stopped, futures, outcomes)
    except covey.Disconnected:
        outcomes["session"] = "Disconnected"
    assert not concurrent.futures.wait([future for future, _ in futures.values()], 0).not_done
    print(json.dumps(outcomes | {name: outcome_of(*futures[name]) for name in futures}))


if __name__ == "__main__":
    main(*sys.argv[1:])
