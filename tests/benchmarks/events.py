"""Writes that reach subscribers in other Python processes, against Redis's publish."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection

import covey
import peers
from harness import check, compare, serve, sized, wanted
from processes import forked
from rows import COVEY, Row

Write = Callable[[float], object]
Measure = Callable[[Write, list[Connection]], float]


def report_delays(line: Connection, values: Iterator[float]) -> None:
    """A value below zero is only counted. Any other is the time of its write, and gets a reply."""
    line.send("ready")
    count = 0
    for value in values:
        count += 1
        if value > 0:
            line.send((time.perf_counter() - value, count))
            count = 0


def covey_subscriber(line: Connection) -> None:
    events = covey.attach(pid=line.recv()).registry["events"].subscribe(keys="event")
    report_delays(line, (event.value for event in events))


def redis_subscriber(line: Connection) -> None:
    channel = peers.redis_client(line.recv()).pubsub()
    channel.subscribe("event")
    channel.get_message(timeout=None)
    report_delays(line, (float(message["data"]) for message in channel.listen()))


def longest_delay(subscribers: list[Connection], events: int) -> float:
    delays, counts = zip(*(line.recv() for line in subscribers), strict=True)
    check(set(counts), {events}, "the events that each subscriber got")
    return float(max(delays))


def latency(write: Write, subscribers: list[Connection]) -> float:
    delays = []
    for _ in range(sized(25, quick=3)):
        time.sleep(0.002)  # until the server and the subscriber are both asleep
        write(time.perf_counter())
        delays.append(longest_delay(subscribers, 1))
    return statistics.median(delays)


def fan_out(write: Write, subscribers: list[Connection]) -> float:
    count = sized(300, quick=20)
    start = time.perf_counter()
    for number in range(1, count):
        write(-float(number))
    write(time.perf_counter())
    longest_delay(subscribers, count)
    return (time.perf_counter() - start) / (count * len(subscribers))


def compare_with_subscribers(row: Row, count: int, measure: Measure, seconds: float) -> None:
    def subscribe(subscribers: list[Connection], address: object) -> list[Connection]:
        for line in subscribers:
            line.send(address)
        check({line.recv() for line in subscribers}, {"ready"}, "the subscribers")
        return subscribers

    if not wanted(row):
        return
    # The subscribers start before the servers, and also go before them.
    with (
        contextlib.ExitStack() as servers,
        forked(covey_subscriber, count) as ours,
        forked(redis_subscriber, count * peers.present(peers.REDIS)) as theirs,
    ):
        session = servers.enter_context(covey.Session())
        write = partial(session.registry["events"].__setitem__, "event")
        turns = {COVEY: partial(measure, write, subscribe(ours, session.pid))}
        if theirs:
            path, _ = servers.enter_context(peers.redis_server())
            publish = partial(peers.redis_client(path).publish, "event")
            turns[peers.REDIS] = partial(measure, publish, subscribe(theirs, path))
        compare(row, turns, seconds=seconds)


def delivery() -> None:
    if peers.present(peers.REDIS):
        import redis  # noqa: F401 (once, rather than in each subscriber)
    crowd = sized(32, quick=2)
    row = Row("A write to one sleeping subscriber", "s", at_least=1.5)
    compare_with_subscribers(row, 1, latency, seconds=2)
    row = Row(f"Events delivered to {crowd} Python subscribers", "/s", at_least=3)
    compare_with_subscribers(row, crowd, fan_out, seconds=5)


if __name__ == "__main__":
    serve(delivery)
