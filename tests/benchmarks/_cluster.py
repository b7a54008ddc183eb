"""Moves a benchmark into a throwaway cluster."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def enter_cluster(*options: str) -> None:
    """Runs this script again on the head of a new test cluster, unless that is where it is."""
    if "TESTCLUSTER_SHARED" in os.environ:
        os.environ["XDG_CACHE_HOME"] = os.environ["TESTCLUSTER_SHARED"]
        return
    script = [sys.executable, os.path.abspath(sys.argv[0]), *sys.argv[1:]]
    testcluster = ROOT / "tests" / "cluster" / "testcluster"
    os.chdir(ROOT)
    os.execv(testcluster, [testcluster, *options, "--", *script])
