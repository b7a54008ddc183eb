"""Runs the ```python and ```sh blocks of a Markdown page in order, in the current folder.

The Python blocks share one namespace. Each shell block has a shell of its own.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
# These blocks set up what is running them.
SET_UP = re.compile(r"pip install|tests/run|\.ci/run|^cmake ", re.MULTILINE)


def run_page(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The padding gives errors the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        if block[1] == "python":
            exec(compile(code, page, "exec"), namespace)
        elif block[1] == "sh" and not SET_UP.search(code):
            subprocess.run(["bash", "-exc", code, page.name], check=True)


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
