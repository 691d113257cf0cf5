"""Runs the command in forks of a process that has imported it, which saves a second or two a run.

Each fork is a process of its own, which enters by `main`, and has its own output and exit status.
"""

import atexit
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

#: The command, and the slow libraries that it imports once it needs them.
MODULES = (
    "offpath_bench.cli",
    "jinja2",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "pandas",
    "scipy.optimize",
    "scipy.stats",
)


def lasting(environment):
    return {name: value for name, value in environment.items() if name != "PYTEST_CURRENT_TEST"}


class Preloaded:
    """Starts its process when first used. Any thread may call it."""

    def __init__(self):
        self._environment = lasting(os.environ)
        self._busy = threading.Lock()
        self._server = None
        atexit.register(self._stop)

    def run(self, command, env, cwd, timeout):
        """As `subprocess.run`, with the output captured. None if it takes a fresh process.

        That is while another thread is served, and when the environment has changed, since Python
        and the libraries read theirs as they load.
        """
        if lasting(env) != self._environment or not self._busy.acquire(blocking=False):
            return None
        try:
            with tempfile.TemporaryDirectory() as folder:
                outputs = [Path(folder, name) for name in ("stdout", "stderr")]
                status = self._ask([command, Path(cwd or ".").absolute(), outputs, timeout])
                return subprocess.CompletedProcess(command, status, *map(Path.read_text, outputs))
        except BaseException:
            # Its answer would be taken for that of the next request.
            self._stop()
            raise
        finally:
            self._busy.release()

    def _ask(self, request):
        self._server = self._server or subprocess.Popen(
            [sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            text=True,
        )
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)
        return int(self._server.stdout.readline())

    def _stop(self):
        server, self._server = self._server, None
        if server:
            server.kill()
            server.communicate()


def redirect(descriptor, file, flags):
    opened = os.open(file, flags, 0o600)
    os.dup2(opened, descriptor)
    os.close(opened)


def become(command, cwd, outputs, timeout):
    signal.alarm(timeout)
    redirect(0, os.devnull, os.O_RDONLY)
    for descriptor, file in enumerate(outputs, start=1):
        redirect(descriptor, file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.chdir(cwd)
    sys.argv = command
    try:
        sys.modules["offpath_bench.cli"].main()
    except SystemExit as leaving:
        return leaving.code
    return 0


def leave(statuses):
    """Skips the last step of an exit, the taking apart of modules, which outlasts most commands."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0] or 0)


def serve():
    # The command must not find the tests' modules.
    sys.path[:] = [each for each in sys.path if Path(each) != Path(__file__).resolve().parent]
    # Registered first, it runs last.
    atexit.register(leave, statuses := [])
    for module in MODULES:
        importlib.import_module(module)
    # Or each fork's collector would copy every page.
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            statuses.append(become(*json.loads(line)))
            return
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
