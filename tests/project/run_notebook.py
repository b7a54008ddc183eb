"""run_notebook.py FILE: runs it in a real kernel, and fails if it leaves a session or a process.

The kernel's end would take its sessions with it, so one more cell looks while it still lives.
"""

import sys

import nbclient
import nbformat

NOTHING_IS_LEFT = """
import contextlib, os, pathlib, time
import covey

def strays():
    mark = b"COVEY_RUNTIME_DIR=" + os.environb[b"COVEY_RUNTIME_DIR"]
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            ours = mark in (process / "environ").read_bytes().split(b"\\0")
            if ours and int(process.name) not in (os.getpid(), os.getppid()):
                yield (process / "cmdline").read_bytes()

assert covey.sessions() == [], "a session is left"
deadline = time.monotonic() + 60
while left := list(strays()):
    assert time.monotonic() < deadline, f"processes are left: {left}"
    time.sleep(0.05)
"""

notebook = nbformat.read(sys.argv[1], as_version=4)
notebook.cells.append(nbformat.v4.new_code_cell(NOTHING_IS_LEFT))
nbclient.execute(notebook, kernel_name="python3", timeout=240)
