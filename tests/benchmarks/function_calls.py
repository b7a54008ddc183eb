"""Tiny function calls on two workers, against multiprocessing.Pool and ProcessPoolExecutor."""

import argparse
import concurrent.futures
import multiprocessing
import statistics
import time
from collections.abc import Callable
from typing import Any

import covey

WORKERS = 2


def square(number: int) -> int:
    return number * number


def calls_per_second(submit: Callable[[int], Callable[[], Any]], count: int) -> float:
    start = time.perf_counter()
    values = [wait() for wait in [submit(number) for number in range(count)]]
    elapsed = time.perf_counter() - start
    assert values == [square(number) for number in range(count)]
    return count / elapsed


def round_trip(submit: Callable[[int], Callable[[], Any]], count: int) -> float:
    times = []
    for number in range(count):
        start = time.perf_counter()
        submit(number)()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    count, rounds = (100, 1) if parser.parse_args().quick else (3000, 9)
    with (
        multiprocessing.Pool(WORKERS) as pool,
        concurrent.futures.ProcessPoolExecutor(
            WORKERS, multiprocessing.get_context("spawn")
        ) as ppe,
        covey.Session(slots=WORKERS) as session,
        session.executor() as executor,
    ):
        contestants = {
            "Pool": lambda number: pool.apply_async(square, (number,)).get,
            "ProcessPoolExecutor": lambda number: ppe.submit(square, number).result,
            "covey": lambda number: executor.submit(square, number).result,
        }
        for submit in contestants.values():
            calls_per_second(submit, count)
        rates = {name: [] for name in contestants}
        trips = {name: [] for name in contestants}
        for _ in range(rounds):
            for name, submit in contestants.items():
                rates[name].append(calls_per_second(submit, count))
                trips[name].append(round_trip(submit, count // 10))
    rate = {name: statistics.median(values) for name, values in rates.items()}
    trip = {name: statistics.median(values) for name, values in trips.items()}
    for name in contestants:
        print(f"{name}: {rate[name]:,.0f} calls/s, {trip[name]:.0f} us there and back")
    our_rate, our_trip = rate.pop("covey"), trip.pop("covey")
    print(f"{count:,} calls: ratio {our_rate / max(rate.values()):.2f} (target 1.5)")
    print(f"one call: ratio {min(trip.values()) / our_trip:.2f} (target 2)")


if __name__ == "__main__":
    main()
