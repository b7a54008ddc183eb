"""Counts the primes below twenty million, in parallel: `python -m covey.demo`.

The script serves intervals of numbers from a socket, and publishes its address under a name. The
ranks look that name up, sieve intervals until none is left, and add their counts in the registry.
The last to finish fires a trigger, whose snapshot holds the answer.
"""

import math
import os
import socket
import socketserver
import sys
import threading

import covey

_LIMIT = 20_000_000
_PRIMES_BELOW_LIMIT = 1_270_607
_INTERVAL = 500_000
_SERVICE = "demo/intervals"


def _count_primes(start: int, stop: int) -> int:
    start = max(start, 2)
    sieve = bytearray([1]) * (stop - start)
    for factor in (2, *range(3, math.isqrt(stop - 1) + 1, 2)):
        first = max(factor * factor, -(-start // factor) * factor) - start
        sieve[first::factor] = bytes(len(range(first, len(sieve), factor)))
    return sieve.count(1)


def _work() -> None:
    me = covey.init()
    primes = me.registry["primes"]
    port = int(me.names.lookup(_SERVICE, wait=True))
    me.barrier()
    intervals = 0
    while True:
        with socket.create_connection(("127.0.0.1", port)) as service, service.makefile() as answer:
            words = answer.read().split()
        if not words:
            break
        primes.add("found", _count_primes(*map(int, words)))
        intervals += 1
    primes.at(f"rank{me.rank}")["intervals"] = intervals
    primes.add("finished")


def _serve_intervals() -> socketserver.TCPServer:
    starts = iter(range(0, _LIMIT, _INTERVAL))

    class NextInterval(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            if (start := next(starts, None)) is not None:
                self.wfile.write(b"%d %d" % (start, start + _INTERVAL))

    server = socketserver.TCPServer(("127.0.0.1", 0), NextInterval)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    return server


def _direct() -> int:
    # Two ranks even on one core, where they share it unbound.
    ranks = min(max(len(os.sched_getaffinity(0)), 2), 4)
    with covey.Session(hosts=["localhost"], slots=ranks) as session, _serve_intervals() as server:
        port = server.server_address[1]
        session.names.publish(_SERVICE, str(port))
        print(f"Published {_SERVICE!r}, a service on port {port}.")

        primes = session.registry["primes"]
        everyone = primes.trigger("finished", equals=ranks, snapshot={"keys": "found"})
        job = session.submit([sys.executable, "-m", "covey.demo", "--rank"], ranks=ranks)
        job.result()
        server.shutdown()

        for place in job.placement or ():
            cpus = "unbound" if place.cpus is None else f"CPUs {place.cpus}"
            intervals = primes.at(f"rank{place.rank}")["intervals"]
            print(f"  rank {place.rank} on {place.node} ({cpus}) sieved {intervals} intervals")
        firing = everyone.wait()
        found = sum(record.values["found"] for record in firing.records or ())
        print(f"The trigger fired at revision {firing.revision}, when all {ranks} had finished.")
    print(f"There are {found:,} primes below {_LIMIT:,}.")
    if found != _PRIMES_BELOW_LIMIT:
        print(f"That is wrong: there are {_PRIMES_BELOW_LIMIT:,}.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    if sys.argv[1:] == ["--rank"]:
        _work()
    else:
        sys.exit(_direct())
