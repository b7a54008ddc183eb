"""One-rank jobs of `true` on two slots, against plain subprocess in two threads."""

import argparse
import concurrent.futures
import statistics
import subprocess
import time

import covey


def by_subprocess(count: int) -> float:
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        start = time.perf_counter()
        for run in [threads.submit(subprocess.run, ["true"], check=True) for _ in range(count)]:
            run.result()
        return count / (time.perf_counter() - start)


def by_covey(count: int) -> float:
    with covey.Session(slots=2) as session:
        start = time.perf_counter()
        for job in [session.submit(["true"]) for _ in range(count)]:
            job.result()
        return count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    count, rounds = (50, 1) if parser.parse_args().quick else (1000, 7)
    rates = [(by_subprocess(count), by_covey(count)) for _ in range(rounds)]
    peer, ours = (statistics.median(column) for column in zip(*rates, strict=True))
    ratio = statistics.median(ours / peer for peer, ours in rates)
    print(f"subprocess {peer:,.0f} jobs/s, covey {ours:,.0f} jobs/s: ratio {ratio:.2f} (target 1)")


if __name__ == "__main__":
    main()
