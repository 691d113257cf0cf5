"""Runs things on a node through its launcher, and says what its failures mean.

Launchers disagree on quoting (ssh joins its arguments, srun does not), so they all get a bare `sh`,
which reads what to do from stdin.
"""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from importlib.resources import files

from offpath.errors import OffpathError
from offpath_bench.testbed import Node

STDERR_KEPT = 600
_OUTPUT_BEGINS = "--- offpath ---"
_PROMPT = re.compile(r"(password|passphrase|verification code)[^\n]*: ?\Z", re.IGNORECASE)
_WITHOUT_PASSWORD = (
    "It must log in without asking: install a key with ssh-copy-id, or add yours to ssh-agent."
)
_FIXES = {
    r"Permission denied( \(|, please)|a terminal is required": _WITHOUT_PASSWORD,
    r"Host key verification failed": "Log in by hand once, to check and accept the host's key.",
    r"Could not resolve hostname": "Check the name, and ~/.ssh/config.",
    r"offpath-agent: (not found|No such file)|Exec format error|GLIBC.* not found"
    r"|error while loading shared libraries": 'Put an agent there with "offpath deploy".',
}

_running: set[subprocess.Popen[bytes]] = set()


class NodeError(OffpathError):
    """A node could not do its part."""

    def __init__(self, node: Node, phase: str, problem: str) -> None:
        super().__init__(f"{node}, while {phase}: {problem}")
        self.node, self.phase, self.problem = node, phase, problem


def start(node: Node, phase: str, command: Sequence[str]) -> subprocess.Popen[bytes]:
    """In a session of its own, Ctrl-C does not reach it, and ssh has nowhere to ask anything."""
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise NodeError(node, phase, f'cannot run "{command[0]}": {cause}') from None


def kill(process: subprocess.Popen[bytes]) -> None:
    """With all that it started here. It must not have been reaped, or its number may be reused."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def is_prompt(output: bytes) -> bool:
    return bool(_PROMPT.search(output[-STDERR_KEPT:].decode(errors="replace")))


def explain(problem: str, stderr: bytes) -> str:
    """The problem, the launcher's last words, and what to do about them."""
    said = " ".join(stderr[-STDERR_KEPT:].decode(errors="replace").split())
    fixes = [fix for pattern, fix in _FIXES.items() if re.search(pattern, said)]
    fix = _WITHOUT_PASSWORD if is_prompt(stderr) else next(iter(fixes), "")
    return f"{problem}: {said} {fix}".rstrip(": ") if said else problem


def run_script(node: Node, phase: str, script: str, timeout_s: float) -> str:
    """What a shell script prints on the node, without what logging in prints."""
    # In braces, the shell has read all of it before any command can take stdin for itself.
    tools = 'export PATH="$PATH:/usr/sbin:/sbin" LC_ALL=C'
    text = f"{{\n{tools}; echo '{_OUTPUT_BEGINS}'\n{script}\n}} </dev/null\n"
    with start(node, phase, [*node.launcher, "sh"]) as process:
        _running.add(process)
        try:
            printed, said = process.communicate(text.encode(), timeout_s)
        except subprocess.TimeoutExpired as late:
            problem = explain(f"it did not finish within {timeout_s:g}s", late.stderr or b"")
            raise NodeError(node, phase, problem) from None
        finally:
            _running.discard(process)
            kill(process)
    _, began, output = printed.decode(errors="replace").partition(f"{_OUTPUT_BEGINS}\n")
    if process.returncode or not began:
        problem = f"it exited with status {process.returncode}"
        raise NodeError(node, phase, explain(problem, said or output.encode()))
    return output


def kill_scripts() -> None:
    """Ends those that other threads are waiting for."""
    for process in list(_running):
        kill(process)


def survey(node: Node, name: str, timeout_s: float) -> list[list[str]]:
    """The words of each line that one of the scripts in `node_scripts/` prints on the node."""
    output = run_script(node, "looking around", node_script(name), timeout_s)
    return [line.split() for line in output.splitlines() if line.strip()]


def node_script(name: str) -> str:
    return (files("offpath_bench") / "node_scripts" / name).read_text(encoding="utf-8")
