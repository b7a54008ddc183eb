"""The benchmarks run."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BENCHMARKS = [path for path in sorted(ROOT.glob("tests/benchmarks/*.py")) if path.name[0] != "_"]


@pytest.mark.parametrize("script", BENCHMARKS, ids=lambda path: path.name)
def test_a_benchmark_runs(script: Path, tmp_path: Path) -> None:
    subprocess.run([sys.executable, script, "--quick"], cwd=tmp_path, check=True, timeout=280)
