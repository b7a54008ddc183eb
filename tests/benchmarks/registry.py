"""The registry against Redis and PyTorch's TCPStore. A ratio above 1 means that covey wins.

Needs redis-server, and the packages redis, hiredis and torch.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import redis

import covey

Contestants = dict[str, Callable[[], float]]


@contextlib.contextmanager
def redis_server() -> Iterator[tuple[redis.Redis, str]]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/socket"
        command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                while not os.path.exists(path) and server.poll() is None:
                    time.sleep(0.01)
                yield redis.Redis(unix_socket_path=path), path
            finally:
                server.terminate()


def timed(work: Callable[[], object], count: int) -> Callable[[], float]:
    def microseconds_each() -> float:
        start = time.perf_counter()
        for _ in range(count):
            work()
        return (time.perf_counter() - start) / count * 1e6

    return microseconds_each


def compare(title: str, target: float, unit: str, rounds: int, costs: Contestants) -> None:
    turns = [[cost() for cost in costs.values()] for _ in range(rounds)]
    medians = dict(zip(costs, map(statistics.median, zip(*turns, strict=True)), strict=True))
    figures = ", ".join(f"{name} {cost:.1f} {unit}" for name, cost in medians.items())
    ours = medians.pop("covey")
    print(f"{title}: {figures}: ratio {min(medians.values()) / ours:.2f} (target {target})")


def calls(registry: covey.Registry, where: str, quick: bool) -> None:
    from torch.distributed import TCPStore

    store = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    box, count, rounds = registry["calls"], *((20, 1) if quick else (2000, 7))
    pairs = {f"key{i}": i for i in range(1000)}
    keys, texts = list(pairs), [str(value) for value in pairs.values()]

    def pipeline() -> None:
        with peer.pipeline(transaction=False) as pipe:
            for key, value in pairs.items():
                pipe.set(key, value)
            pipe.execute()

    def assignments() -> None:
        with registry.batch() as batch:
            for key, value in pairs.items():
                batch["calls"][key] = value

    def additions() -> None:
        with registry.batch() as batch:
            for key in pairs:
                batch["calls"].add(key)

    def row(title: str, target: float, count: int, **works: Callable[[], object]) -> None:
        costs = {name: timed(work, count) for name, work in works.items()}
        compare(f"{title}, from {where}", target, "µs", rounds, costs)

    with redis_server() as (peer, _):
        row(
            "set",
            3,
            count,
            Redis=lambda: peer.set("k", 1),
            TCPStore=lambda: (store.set("k", "1"), store.check(["k"])),
            covey=lambda: box.__setitem__("k", 1),
        )
        for name, theirs, stores, ours in [
            ("get", peer.get, store.get, box.__getitem__),
            ("add", peer.incr, lambda key: store.add(key, 1), box.add),
        ]:
            works = {"Redis": theirs, "TCPStore": stores, "covey": ours}
            row(name, 3, count, **{who: lambda f=call: f("k") for who, call in works.items()})
        row(
            "1,000 pairs in a put",
            1.5,
            count // 20,
            Redis=lambda: peer.mset(pairs),
            TCPStore=lambda: (store.multi_set(keys, texts), store.check(["k"])),
            covey=lambda: box.put(pairs),
        )
        for title, batch in (("assignments", assignments), ("additions", additions)):
            row(f"1,000 {title} in a batch", 5, count // 200 + 1, Redis=pipeline, covey=batch)


def listen(kind: str, address: str) -> None:
    """A subscriber. An event's value is 0, or else the time, for which it prints the delay."""
    values: Iterator[Any]
    if kind == "Redis":
        channel = redis.Redis(unix_socket_path=address).pubsub()
        channel.subscribe("event")
        channel.get_message(timeout=None)
        values = (float(message["data"]) for message in channel.listen())
    else:
        events = covey.attach(pid=int(address)).registry["events"].subscribe(keys="event")
        values = (event.value for event in events)
    print("ready", flush=True)
    for value in values:
        if value:
            print(time.perf_counter() - value, flush=True)


@contextlib.contextmanager
def subscribers(kind: str, address: object, count: int) -> Iterator[Callable[[], float]]:
    """Gives a function that waits for every subscriber's next delay, and returns the longest."""
    command = [sys.executable, __file__, "--listen", kind, str(address)]
    with contextlib.ExitStack() as stack:
        outputs = []
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(process.kill)
            outputs.append(process.stdout)
        assert all(output.readline() == b"ready\n" for output in outputs)
        yield lambda: max(float(output.readline()) for output in outputs)


def events(session: covey.Session, quick: bool) -> None:
    box = session.registry["events"]
    crowd, count, rounds = (2, 20, 1) if quick else (32, 1000, 5)

    def latency(write: Callable[[float], object], delay: Callable[[], float]) -> float:
        delays = []
        for _ in range(count // 5):
            time.sleep(0.002)  # until the server and the subscriber are both asleep
            write(time.perf_counter())
            delays.append(delay())
        return statistics.median(delays) * 1e6

    def fan_out(write: Callable[[float], object], delay: Callable[[], float]) -> float:
        start = time.perf_counter()
        for _ in range(count - 1):
            write(0.0)
        write(time.perf_counter())
        delay()
        return (time.perf_counter() - start) / (count * crowd) * 1e6

    for title, target, listeners, measure in [
        ("a write to one sleeping subscriber", 1.5, 1, latency),
        (f"an event for each of {crowd} subscribers", 3, crowd, fan_out),
    ]:
        with (
            redis_server() as (peer, path),
            subscribers("Redis", path, listeners) as theirs,
            subscribers("covey", session.pid, listeners) as ours,
        ):
            costs: Contestants = {
                "Redis": lambda m=measure: m(lambda value: peer.publish("event", value), theirs),
                "covey": lambda m=measure: m(lambda value: box.__setitem__("event", value), ours),
            }
            compare(title, target, "µs", rounds, costs)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def memory(quick: bool) -> None:
    total = 20_000 if quick else 1_000_000
    chunks = [range(start, start + 1000) for start in range(0, total, 1000)]

    def in_redis(grouped: bool) -> float:
        with redis_server() as (peer, _):
            pid = peer.info()["process_id"]
            before = resident_bytes(pid)
            for chunk in chunks:
                with peer.pipeline(transaction=False) as pipe:
                    for i in chunk[::4] if grouped else ():
                        pipe.hset(f"box{i}", mapping=dict.fromkeys("abcd", i))
                    if not grouped:
                        pipe.mset({f"key{i}": i for i in chunk})
                    pipe.execute()
            return (resident_bytes(pid) - before) / total

    def in_covey(grouped: bool) -> float:
        with covey.Session() as session:
            before = resident_bytes(session.pid)
            for chunk in chunks:
                with session.registry.batch() as batch:
                    for i in chunk[::4] if grouped else ():
                        batch["data"].at(f"box{i}").put(dict.fromkeys("abcd", i))
                    if not grouped:
                        batch["data"].put({f"key{i}": i for i in chunk})
            return (resident_bytes(session.pid) - before) / total

    for title, target, grouped in [("in one container", 1, False), ("four to one", 0.6, True)]:
        costs = {"Redis": lambda g=grouped: in_redis(g), "covey": lambda g=grouped: in_covey(g)}
        compare(f"memory for a pair, {title}", target, "B", 1, costs)


def scaling(quick: bool) -> None:
    """In this process, where no round trip hides a difference. The crowd shares the segment."""
    containers, watches, count = (4000, 100, 100) if quick else (1_000_000, 10_000, 20_000)
    empty, crowded = covey.Registry(), covey.Registry()
    for start in range(0, containers, 1000):
        with crowded.batch() as batch:
            for i in range(start, start + 1000):
                batch["sim"].at("run", f"other{i}")["step"] = i
    sim = crowded["sim"]
    kinds = itertools.cycle(
        [
            lambda name: sim.subscribe(tokens=["run", name], keys="step"),
            lambda name: sim.subscribe(tokens=["run", name], match="only"),
            lambda name: sim.subscribe(keys=name),
            lambda name: sim.at("run", name).trigger("step", equals=-1),
        ]
    )
    for i in range(watches):
        next(kinds)(f"other{i}")

    def write(registry: covey.Registry) -> Callable[[], float]:
        box = registry["sim"].at("run", "mine")
        return timed(lambda: box.add("step"), count)

    title = f"a write beside {containers:,} containers and {watches:,} watches"
    compare(title, 0.5, "µs", 7, {"alone": write(empty), "covey": write(crowded)})


def main() -> None:
    topics = ["calls", "events", "memory", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=topics, action="append", help="measure just this")
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--listen", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    quick, wanted = arguments.quick, arguments.only or topics
    if arguments.listen:
        listen(*arguments.listen)
        return
    if arguments.as_rank:
        calls(covey.init().registry, "a rank", quick)
        return
    with covey.Session() as session:
        if "calls" in wanted:
            calls(session.registry, "a script", quick)
        if "calls" in wanted and not quick:
            command = [sys.executable, __file__, "--as-rank"]
            print(session.run(command, bind_to="none").stdout, end="")
        if "events" in wanted:
            events(session, quick)
    if "memory" in wanted:
        memory(quick)
    if "scaling" in wanted:
        scaling(quick)


if __name__ == "__main__":
    main()
