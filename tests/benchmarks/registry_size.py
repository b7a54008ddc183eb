"""A large registry: its memory against Redis's, its growth, and a write beside a crowd."""

import itertools
from collections.abc import Callable
from functools import partial

import covey
import peers
from harness import Turn, check, compare, compare_growth, serve, sized, timed
from processes import memory, memory_gauge
from rows import COVEY, Row

CHUNK = 1000
FIELDS = "abcd"


def chunks(total: int) -> list[range]:
    return [range(start, start + CHUNK) for start in range(0, total, CHUNK)]


def fill_one_container(registry: covey.Registry, pairs: int) -> None:
    for chunk in chunks(pairs):
        registry["flat"].put({f"key{number}": number for number in chunk})


def fill_small_containers(registry: covey.Registry, pairs: int) -> None:
    for chunk in chunks(pairs):
        with registry.batch() as batch:
            for number in chunk[:: len(FIELDS)]:
                batch["small"].at(f"box{number}").put(dict.fromkeys(FIELDS, number))


def pairs_in(registry: covey.Registry) -> int:
    return len(registry["flat"]) + len(FIELDS) * registry["small"].count()


def in_covey(pairs: int, grouped: bool) -> float:
    with covey.Session() as session:
        before = memory(session.pid)
        (fill_small_containers if grouped else fill_one_container)(session.registry, pairs)
        grown = memory(session.pid) - before
        check(pairs_in(session.registry), pairs, "the pairs")
    return max(grown, 1) / pairs


def in_redis(pairs: int, grouped: bool) -> float:
    with peers.redis_server() as (path, pid), peers.redis_client(path) as redis:
        redis.ping()
        before = memory(pid)
        for chunk in chunks(pairs):
            if not grouped:
                redis.mset({f"key{number}": number for number in chunk})
                continue
            with redis.pipeline(transaction=False) as pipeline:
                for number in chunk[:: len(FIELDS)]:
                    pipeline.hset(f"box{number}", mapping=dict.fromkeys(FIELDS, number))
                pipeline.execute()
        grown = memory(pid) - before
        check(redis.dbsize() * (len(FIELDS) if grouped else 1), pairs, "the pairs")
    return max(grown, 1) / pairs


def memory_for_pairs() -> None:
    pairs = sized(1_000_000, quick=10_000)
    for shape, grouped, target in [("in one container", False, 1), ("four to one", True, 0.6)]:
        turns = {COVEY: partial(in_covey, pairs, grouped)}
        if peers.present(peers.REDIS):
            turns[peers.REDIS] = partial(in_redis, pairs, grouped)
        row = Row(f"Memory for each of {pairs:,} pairs, {shape}", "B", at_least=target)
        compare(row, turns, rounds=1, warm_up=False)


def growth() -> None:
    def cost(pairs: int) -> tuple[float, float]:
        def fill() -> None:
            fill_one_container(session.registry, pairs // 2)
            fill_small_containers(session.registry, pairs // 2)

        with covey.Session() as session:
            grown = memory_gauge(session.pid)
            costs = timed(fill)[0], grown()
            check(pairs_in(session.registry), pairs, "the pairs")
        return costs

    compare_growth("Registry", "pair", sized(50_000, quick=2000), cost, seconds=2)


def crowded() -> None:
    """In this process, where no round trip hides a difference. The crowd shares the segment."""
    containers, watches, count = sized((1_000_000, 10_000, 5000), quick=(2000, 100, 100))
    empty, full = covey.Registry(), covey.Registry()
    for chunk in chunks(containers):
        with full.batch() as batch:
            for number in chunk:
                batch["sim"].at("run", f"other{number}")["step"] = number
    sim = full["sim"]
    kinds: list[Callable[[str], object]] = [
        lambda name: sim.subscribe(tokens=["run", name], keys="step"),
        lambda name: sim.subscribe(tokens=["run", name], match="only"),
        lambda name: sim.subscribe(keys=name),
        lambda name: sim.at("run", name).trigger("step", equals=-1),
    ]
    for number, watch in zip(range(watches), itertools.cycle(kinds)):
        watch(f"other{number}")

    def writes(registry: covey.Registry) -> Turn:
        box = registry["sim"].at("run", "mine")

        def turn() -> float:
            box["step"] = 0
            seconds, sums = timed(lambda: [box.add("step") for _ in range(count)])
            check(sums[-1], count, "the counter")
            return seconds / count

        return turn

    row = Row(f"A write beside {containers:,} containers and {watches:,} watches", "s", at_most=2)
    turns = {"alone": writes(empty), COVEY: writes(full)}
    compare(row, turns, seconds=0.5, ours=turns)


if __name__ == "__main__":
    serve(memory_for_pairs, growth, crowded)
