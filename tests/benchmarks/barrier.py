"""A barrier of Python ranks, against one built on PyTorch's TCPStore, in the same processes."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import covey


def store_barrier(me: covey.Rank) -> Callable[[], None]:
    from torch.distributed import TCPStore

    if me.rank == 0:
        store = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
        me.put("port", store.port)
    else:
        store = TCPStore("127.0.0.1", me.get("port", rank=0))
    serials = iter(range(sys.maxsize))

    def barrier() -> None:
        serial = next(serials)
        if store.add(f"arrived/{serial}", 1) == me.size:
            store.set(f"open/{serial}", "")
        else:
            store.wait([f"open/{serial}"])

    return barrier


def microseconds_each(barrier: Callable[[], None], count: int) -> float:
    barrier()
    start = time.perf_counter()
    for _ in range(count):
        barrier()
    return (time.perf_counter() - start) / count * 1e6


def measure(count: int) -> None:
    me = covey.init()
    contestants = (store_barrier(me), me.barrier)
    rounds = [[microseconds_each(each, count) for each in contestants] for _ in range(5)]
    peer, ours = (statistics.median(column) for column in zip(*rounds, strict=True))
    if me.rank == 0:
        print(f"TCPStore {peer:.0f} µs, covey {ours:.0f} µs: ratio {peer / ours:.2f}", end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only show that it runs")
    parser.add_argument("--as-rank", type=int, metavar="BARRIERS", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_rank:
        measure(arguments.as_rank)
        return
    cases = [(2, 20, 3)] if arguments.quick else [(2, 2000, 3), (16, 400, 2)]
    for ranks, count, target in cases:
        result = covey.run([sys.executable, __file__, "--as-rank", count], ranks=ranks)
        print(f"{ranks} ranks: {result.stdout} (target {target})")


if __name__ == "__main__":
    main()
