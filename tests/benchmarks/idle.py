"""The share of a core that a session uses while it has nothing to do."""

import contextlib
import os
import queue
import time
from functools import partial

import covey
from harness import PATIENCE, check, compare, serve, sized
from peers import covey_path
from processes import cpu_seconds, family, run
from rows import COVEY, Row

LIMIT = 0.001
SETTLE = 0.1  # seconds in which the last piece of work may end


def cpu_by_process(head: int) -> dict[int, float]:
    """Of the session's processes, and of this client's threads but the one that measures."""
    used = {}
    for pid in {*family(head), *family(os.getpid())}:
        with contextlib.suppress(OSError):
            used[pid] = cpu_seconds(pid)
    return used | {os.getpid(): time.process_time() - time.thread_time()}


def share(head: int) -> float:
    """Over one long window: the median of short ones would hide a timer that seldom fires."""
    window = sized(2.5, quick=0.05)
    time.sleep(SETTLE)
    before = cpu_by_process(head)
    time.sleep(window)
    after = cpu_by_process(head)
    check(head in after, True, "the head is alive")
    return sum(max(used - before.get(pid, 0), 0) for pid, used in after.items()) / window


def measure(when: str, head: int) -> None:
    row = Row(f"An idle session's share of a core, {when}", "%", at_most=LIMIT)
    compare(row, {COVEY: partial(share, head)}, rounds=1, warm_up=False)


def cpu_share() -> None:
    count = sized(200, quick=4)
    creator = covey.Session(slots=2, detach=True)
    head = creator.pid
    try:
        creator.close()
        measure("alone", head)
        with covey.attach(pid=head) as session:
            box = session.registry["idle"]
            events: queue.SimpleQueue[covey.Event] = queue.SimpleQueue()
            box.subscribe(events.put)
            measure("with a subscribed client", head)
            for job in [session.submit(["echo"]) for _ in range(count)]:
                job.result()
            with session.executor() as executor:
                check(sum(executor.map(abs, [-1] * 10 * count)), 10 * count, "the calls' sum")
                for _ in range(10 * count):
                    check(box.add("step"), events.get(timeout=PATIENCE).value, "the event")
                measure("with warm workers, after a burst", head)
    finally:
        # By the command: a detached session must go even if it was the Python face that failed.
        run([covey_path(), "stop", "--pid", str(head)])


if __name__ == "__main__":
    serve(cpu_share)
