"""What only shows over many jobs: the two long programs in brief, and a growing helper."""

import subprocess
import sys

import covey
from fault_support import HERE, command_of
from job_helpers import PATIENCE, first_line, wait_until


def output_of(program, *options):
    words = [sys.executable, HERE / program, *options]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_launches_under_load_give_the_right_status_and_leave_nothing():
    assert output_of("launches.py", "--count", "28").startswith("28 launches of 14 kinds")


def test_a_session_ends_with_what_it_began_with():
    assert "left nothing" in output_of("soak.py", "--minutes", "0.04", "--duty", "1")


def test_a_pmix_host_is_replaced_after_a_hundred_jobs_when_it_is_idle(nursery, probe):
    def hosts():
        return [pid for pid in nursery.processes() if command_of(pid)[0].endswith("covey-pmix")]

    with covey.Session(slots=3) as session:
        holding = session.submit([probe, "hold"])
        first_line(holding)
        (first,) = hosts()
        for job in [session.submit([probe, "sum"]) for _ in range(100)]:
            job.result(PATIENCE)
        assert hosts() == [first]
        holding.terminate()
        wait_until(lambda: not hosts())
        assert session.run([probe, "sum"]).stdout == "0 of 1 sum 1\n"
        assert len(list(session.tmpdir.glob("pmix-*"))) == 1
