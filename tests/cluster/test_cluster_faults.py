"""Nodes that crash or fall silent, covey's own processes killed, and allocations that end."""

import concurrent.futures
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

import covey
from cluster_support import (
    NODES,
    PATIENCE,
    QUICK_HEARTBEAT,
    UNTIDY_RANK,
    agent_on,
    assert_clean,
    await_clean,
    by_both_launchers,
    leftovers,
    output_of,
    script,
    started,
    wait_until,
)

Fault = Callable[[str, str], None]
UNTIDY_RUN = ["covey", "run", "-N", 1, sys.executable, "-c", UNTIDY_RANK]


@by_both_launchers
def test_a_crash_fails_the_job_and_names_the_node(allocation: str, fault: Fault) -> None:
    with started(*UNTIDY_RUN, lines=3) as run:
        fault("crash", "n2")
        _, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 125
    assert errors.startswith("covey: node n2 was lost: ")
    assert_clean("n1", "n3")


@pytest.mark.usefixtures("allocation")
def test_by_default_a_node_that_is_cut_off_is_given_up_on_both_sides(fault: Fault) -> None:
    with started(*UNTIDY_RUN, lines=3) as run:
        fault("cut", "n2")
        _, errors = run.communicate(timeout=PATIENCE)
    assert (run.returncode, errors) == (
        125,
        "covey: node n2 was lost: nothing came from it for 10 s\n",
    )
    assert_clean("n1", "n3")
    await_clean("n2")


@by_both_launchers
@pytest.mark.parametrize("kind", ["crash", "cut"])
@pytest.mark.usefixtures("quick_heartbeat")
def test_a_campaign_with_retries_outlives_a_node(
    allocation: str, fault: Fault, kind: str, tmp_path: Path
) -> None:
    # Jobs on n2 never end by themselves, so the fault is sure to hit two.
    work = f"[ $(hostname) != n2 ] || {{ touch {tmp_path}/$COVEY_JOB.began; sleep 600; }}; hostname"
    with covey.Session() as session:
        jobs = [session.submit(["sh", "-c", work], retries=1) for _ in range(100)]
        wait_until(lambda: len(list(tmp_path.glob("*.began"))) == 2, "n2 is busy")
        fault(kind, "n2")
        assert {job.result(PATIENCE).stdout for job in jobs} == {"n1\n", "n3\n"}
        assert sorted(job.attempts for job in jobs) == [1] * 98 + [2] * 2
        assert [node.state for node in session.nodes] == ["up", "lost", "up"]
        assert session.registry["covey.nodes"].at("n2")["state"] == "lost"
    assert_clean("n1", "n3")


@pytest.mark.usefixtures("allocation")
def test_a_loss_costs_only_the_nodes_jobs_and_those_that_no_longer_fit(fault: Fault) -> None:
    own = (
        "import covey, time; covey.init().registry['s'].put({'k': 1}, owner='job'); time.sleep(600)"
    )
    with covey.Session() as session:
        doomed = session.submit([sys.executable, "-c", own], hosts=["n2"])
        spared = session.submit(["sleep", 600], hosts=["n1"])
        too_wide = session.submit(["true"], ranks=6)
        behind = session.submit(["hostname"], hosts=["n3"])
        session.registry["s"].wait("k", timeout=PATIENCE)
        fault("crash", "n2")
        for job in (doomed, too_wide):
            with pytest.raises(covey.JobFailed, match="node n2 was lost") as caught:
                job.result(PATIENCE)
            assert (caught.value.reason, caught.value.node) == ("lost", "n2")
        assert "k" not in session.registry["s"]
        assert behind.result(PATIENCE).stdout == "n3\n"
        assert spared.state == "running"
        with pytest.raises(covey.MappingError):
            session.submit(["true"], ranks=5)
        spared.terminate()


@by_both_launchers
def test_nothing_outlives_a_killed_launcher(allocation: str) -> None:
    with started(*UNTIDY_RUN, lines=3) as run:
        run.kill()
    await_clean(*NODES)


@by_both_launchers
def test_nothing_outlives_a_killed_agent(allocation: str) -> None:
    with started(*UNTIDY_RUN, lines=3) as run:
        os.kill(agent_on("n3"), signal.SIGKILL)
        _, errors = run.communicate(timeout=PATIENCE)
    assert run.returncode == 125
    assert "node n3 was lost" in errors
    await_clean(*NODES)


@by_both_launchers
def test_nothing_outlives_a_sessions_killed_owner(allocation: str) -> None:
    owner = (
        "import covey, sys\n"
        "for line in covey.Session().submit(sys.argv[1:], ranks=3, map_by='node').lines():\n"
        "    print(line, flush=True)"
    )
    with started(sys.executable, "-c", owner, sys.executable, "-c", UNTIDY_RANK, lines=3) as run:
        run.kill()
    await_clean(*NODES)


@pytest.mark.usefixtures("allocation", "quick_heartbeat")
def test_agents_that_stop_hearing_the_head_stop_their_ranks() -> None:
    with started(*UNTIDY_RUN, lines=3) as run:
        run.send_signal(signal.SIGSTOP)
        wait_until(lambda: not any(map(leftovers, NODES)), "the nodes are clean")
        run.send_signal(signal.SIGCONT)
        assert run.wait(PATIENCE) == 125


@pytest.mark.usefixtures("allocation", "quick_heartbeat")
def test_a_session_that_is_held_up_as_a_whole_loses_no_node() -> None:
    with covey.Session() as session:
        everyone = [session.pid, *map(agent_on, NODES)]
        for pid in everyone:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(1.5 * float(QUICK_HEARTBEAT))
        for pid in everyone:
            os.kill(pid, signal.SIGCONT)
        session.run(["sleep", 1], ranks=6, timeout=PATIENCE)


def saving_rank(folder: Path) -> Path:
    """On SIGTERM it takes longer to save than covey waits for anything but the grace."""
    return script(
        folder / "rank",
        f"trap 'trap \"\" TERM; sleep 2; echo saved; touch {folder}/$RANK.saved; exit' TERM\n"
        f"touch {folder}/$RANK.began; while :; do sleep 0.1; done",
    )


def count(folder: Path, stage: str) -> int:
    return len(list(folder.glob(f"*.{stage}")))


@pytest.mark.usefixtures("allocation")
def test_an_agent_that_is_terminated_gives_its_own_jobs_their_grace(tmp_path: Path) -> None:
    with covey.Session() as session:
        job = session.submit([saving_rank(tmp_path)], hosts=["n2"], grace=PATIENCE)
        wait_until(lambda: count(tmp_path, "began"), "the rank runs")
        os.kill(agent_on("n2"), signal.SIGTERM)
        assert not concurrent.futures.wait([job], PATIENCE).not_done
        failure = job.exception()
        assert isinstance(failure, covey.JobFailed) and "agent got SIGTERM" in str(failure)
        assert failure.result.stdout == "saved\n"
        wait_until(lambda: not leftovers("n2"), "n2 is clean")
        assert session.run(["hostname"], ranks=4).stdout == "n1\nn1\nn3\nn3\n"


@pytest.mark.usefixtures("slurm")
@pytest.mark.parametrize(
    ("holder", "face"),
    # salloc does not signal its command, so without a step nothing tells covey.
    [(holder, face) for holder in ("salloc", "sbatch") for face in ("command", "python")]
    + [("sbatch", "ssh")],
)
def test_scancel_gives_ranks_their_grace(tmp_path: Path, holder: str, face: str) -> None:
    rank = saving_rank(tmp_path)
    run = f"import covey; covey.run(['{rank}'], ranks=3, grace=25)"
    line = {
        "command": f"covey run --grace 25 {rank}",
        "ssh": f"covey run --launcher ssh --grace 25 {rank}",
        "python": f'{sys.executable} -c "{run}"',
    }[face]
    log = ["-o", tmp_path / "log"] if holder == "sbatch" else []
    with started(holder, "-N3", *log, script(tmp_path / "batch", line)):
        wait_until(lambda: count(tmp_path, "began") == 3, "the ranks run")
        output_of("scancel", "--me")
        wait_until(lambda: not output_of("squeue", "-h"), "the allocation is over")
        await_clean(*NODES)
    assert count(tmp_path, "saved") == 3
