"""Start-up savings go to ranks only where nobody has chosen otherwise."""

import subprocess
from pathlib import Path

import pytest

import covey
from mpi_support import MPI_DIR, Mpi, covey_command, lines_of_run, under

SAVINGS = {"OMPI_MCA_pml", "OMPI_MCA_mtl", "OMPI_MCA_btl", "OMPI_MCA_osc", "UCX_MEM_EVENTS"}


@pytest.fixture(autouse=True)
def plain_user(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("UCX_MEM_EVENTS", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def offered() -> set[str]:
    """The savings that `covey info` promises: none on a machine with GPUs or RDMA."""
    words = covey_command("info").stdout.partition("MPI tuning:")[2].split()
    assert words[0] in ("on;", "off,")
    return SAVINGS if words[0] == "on;" else set()


def savings(*options: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in lines_of_run("-n", 1, *options, "env"))
    return {name: value for name, _, value in pairs if name in SAVINGS}


def test_ranks_get_what_info_shows(offered: set[str]) -> None:
    assert set(savings()) == offered
    assert all(f"{name}=" in covey_command("info").stdout for name in offered)


def test_one_switch_turns_them_off(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COVEY_MPI_TUNING", "false")
    assert savings() == {}
    assert "off, since the setting mpi_tuning is false" in covey_command("info").stdout


def test_gpus_turn_them_off(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert savings() == {}


def test_the_users_variables_and_flags_stand(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("UCX_MEM_EVENTS", "yes")
    given = savings("--mca", "btl", "self,tcp")
    assert (given["UCX_MEM_EVENTS"], given["OMPI_MCA_btl"]) == ("yes", "self,tcp")


def test_the_users_file_stands(offered: set[str], tmp_path: Path) -> None:
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi" / "mca-params.conf").write_text("btl = ^vader\r\n")
    assert set(savings()) == offered - {"OMPI_MCA_btl"}


def test_the_sites_file_stands(
    offered: set[str], monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc" / "openmpi-mca-params.conf").write_text("pml = cm\nbtl = ^tcp\n")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    given = savings()
    assert set(given) == offered - {"OMPI_MCA_pml", "OMPI_MCA_mtl"}
    assert not offered or "tcp" in given["OMPI_MCA_btl"].split(",")


@pytest.mark.parametrize("run_path", ["{site}/lib", "/absent:$ORIGIN/../../site/lib"])
def test_the_file_of_the_site_that_a_program_was_linked_at_stands(
    offered: set[str], monkeypatch: pytest.MonkeyPatch, tmp_path: Path, run_path: str
) -> None:
    for folder in ("site/etc", "site/lib", "own/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "site/etc/openmpi-mca-params.conf").write_text("btl = self,tcp\n")
    link = ["-o", tmp_path / "own/bin/env", f"-Wl,-rpath,{run_path.format(site=tmp_path / 'site')}"]
    source = 'int system(const char*); int main(void) { return system("/usr/bin/env"); }'
    subprocess.run(["cc", "-xc", "-", *link], input=source, text=True, check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "own/bin"), prepend=":")
    assert set(savings()) == offered - {"OMPI_MCA_btl"}


@under("openmpi5")
def test_overriding_a_site_that_was_out_of_sight_is_reported(mpi: Mpi, tmp_path: Path) -> None:
    libraries, site = MPI_DIR / mpi.name / "lib", tmp_path / "site"
    (site / "etc").mkdir(parents=True)
    (site / "lib").mkdir()
    (site / "lib/libmpi.so.40").write_bytes((libraries / "libmpi.so.40").read_bytes())
    parameters = site / "etc/openmpi-mca-params.conf"
    wrapped = [
        "env",
        f"LD_LIBRARY_PATH={libraries}:{libraries}/openmpi",
        f"LD_PRELOAD={site}/lib/libmpi.so.40",
        mpi.probe,
    ]
    for text, warnings in [("mpi_param_check = 1", 0), ("osc_sm_backing_directory = /tmp", 1)]:
        parameters.write_text(text)
        done = covey_command("run", "-n", 2, *wrapped, "sum")
        assert (done.returncode, done.stderr.count(str(parameters))) == (0, warnings), done.stderr


def test_ranks_yield_only_when_they_share_cores() -> None:
    script = "echo ${OMPI_MCA_mpi_yield_when_idle-spin}"
    with covey.Session() as session:
        crowd = session.nodes[0].slots + 1
    assert lines_of_run("-n", 1, "sh", "-c", script) == ["spin"]
    assert lines_of_run("-n", crowd, "sh", "-c", script) == ["1"] * crowd
