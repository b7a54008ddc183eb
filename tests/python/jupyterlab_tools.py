"""JupyterLab on loopback, and a headless Chromium that is driven through its DevTools pipe."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

# Starting both on a busy machine takes far longer than anything else in the tests.
BROWSER_PATIENCE = 200.0

# Neither program may reach for another host.
LAB_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.terminals_enabled=False",
    "--ServerApp.jpserver_extensions=jupyter_lsp=False",
]
CHROMIUM_OPTIONS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # containers have no user namespaces to build one from
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1100",
]
LAB_SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/extensionmanager-extension:plugin": {"enabled": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
}


def _environment(folder: Path) -> dict[str, str]:
    homes = ("HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    return {**os.environ, **dict.fromkeys(homes, str(folder))}


@contextlib.contextmanager
def jupyterlab(folder: Path, *cells: str) -> Iterator[str]:
    """Serves a notebook with these cells, and gives its address."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "campaign.ipynb")
    for plugin, settings in LAB_SETTINGS.items():
        path = folder / "lab/user-settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]  # if it is taken meanwhile, the server finds another
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", f"--port={port}", *LAB_OPTIONS]
    environment = {**_environment(folder), "JUPYTER_TOKEN": token}
    with subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            yield f"{_address_of(server, folder)}lab/tree/campaign.ipynb?token={token}"
        finally:
            server.terminate()


def _address_of(server: subprocess.Popen[bytes], folder: Path) -> str:
    deadline = time.monotonic() + BROWSER_PATIENCE
    while True:
        with contextlib.suppress(OSError, ValueError):
            facts = json.loads((folder / f"jpserver-{server.pid}.json").read_text())
            socket.create_connection(("127.0.0.1", facts["port"])).close()
            return str(facts["url"])
        assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
        time.sleep(0.1)


class Browser:
    """One tab."""

    def __init__(self, process: subprocess.Popen[bytes], address: str) -> None:
        self._process = process
        self._unread = b""
        self._asked = 0
        self._tab: dict[str, str] = {}
        target = self.ask("Target.createTarget", url=address)
        self._tab = self.ask("Target.attachToTarget", **target, flatten=True)

    def ask(self, method: str, **parameters: object) -> Any:
        """The result, or for an error, `{"error": ...}`."""
        assert self._process.stdin and self._process.stdout
        self._asked += 1
        request = {"id": self._asked, "method": method, "params": parameters, **self._tab}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._unread:
                more = os.read(self._process.stdout.fileno(), 1 << 20)
                assert more, "Chromium has ended"
                self._unread += more
            message, _, self._unread = self._unread.partition(b"\0")
            if (answer := json.loads(message)).get("id") == self._asked:
                return answer.get("result", answer)

    def evaluate(self, script: str) -> Any:
        """`None` if it throws, as it may while the page loads."""
        answer = self.ask("Runtime.evaluate", expression=script, returnByValue=True)
        return answer.get("result", {}).get("value")

    def wait_for(self, script: str) -> Any:
        deadline = time.monotonic() + BROWSER_PATIENCE
        while not (value := self.evaluate(script)):
            assert time.monotonic() < deadline, (script, self.evaluate("document.body.innerText"))
            time.sleep(0.2)
        return value

    def run_all_cells(self) -> None:
        notebook = "jupyterapp.shell.currentWidget"
        self.wait_for(f"{notebook}.sessionContext.session.kernel.status == 'idle'")
        self.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")


@contextlib.contextmanager
def chromium(folder: Path, address: str) -> Iterator[Browser]:
    # The pipe is descriptors 3 and 4, and Chromium ends when it closes.
    wiring = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
    command = [*wiring, *CHROMIUM_OPTIONS, f"--user-data-dir={folder / 'chromium'}", "about:blank"]
    with subprocess.Popen(
        command, env=_environment(folder), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            yield Browser(process, address)
        finally:
            process.terminate()
