"""A queue of 100,000 jobs: whether the last run as fast as the first, and what the head holds."""

import argparse
import re
from pathlib import Path

import covey


def resident_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024


def rate(jobs: list[covey.Job]) -> float:
    return len(jobs) / (jobs[-1].ended - jobs[0].started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    count, window = (200, 50) if parser.parse_args().quick else (100_000, 1000)
    with covey.Session(slots=2) as session:
        session.run(["true"])
        gate = session.submit(["sleep", 3600], ranks=2)
        empty = resident_bytes(session.pid)
        jobs = [session.submit(["true", number]) for number in range(count)]
        queued = resident_bytes(session.pid)
        gate.terminate()
        for job in jobs:
            job.result()
        finished = resident_bytes(session.pid)
    first, last = rate(jobs[:window]), rate(jobs[-window:])
    print(f"first {first:,.0f} jobs/s, last {last:,.0f}: ratio {last / first:.2f} (target 0.9)")
    for state, size in (("queued", queued), ("finished", finished)):
        print(f"the head holds {(size - empty) / count:,.0f} B a {state} job (limit 2,000)")


if __name__ == "__main__":
    main()
