"""One node's agent process: starting it, talking to it with deadlines, and ending it."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sysconfig
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from offpath.errors import OffpathError
from offpath_bench.replies import flaw
from offpath_bench.testbed import Node

PROTOCOL = 1
PROGRAM = "offpath-agent"
MAX_LINE_BYTES = 64 * 2**20
_STDERR_KEPT = 600

Message = dict[str, Any]


class NodeError(OffpathError):
    """A node could not do its part."""

    def __init__(self, node: Node, phase: str, problem: str) -> None:
        who = node.role if node.name == node.role else f"{node.role} ({node.name})"
        super().__init__(f"{who}, while {phase}: {problem}")
        #: Whether agents may have been left halfway through a point.
        self.in_a_point = phase != "starting"


class Refusal(NodeError):
    """The node's agent is alive, and says that it cannot."""


def bundled_agent() -> str | None:
    """The agent that was installed with this command."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), user, os.environ.get("PATH", ""))
    return shutil.which(PROGRAM, path=os.pathsep.join(folders))


def _command(node: Node) -> tuple[list[str], str]:
    """What to run, and a line for its stdin.

    Launchers disagree on quoting (ssh joins its arguments, srun does not), so they all get a bare
    `sh`, which reads the agent's path from stdin.
    """
    program = node.agent or bundled_agent()
    if not node.launcher:
        if program is None:
            raise NodeError(node, "starting", f'{PROGRAM} is not installed. Run "make build".')
        return [program, "--die-with-parent"], ""
    if node.agent:
        home, path = ('"$HOME"', node.agent[1:]) if node.agent[:2] == "~/" else ("", node.agent)
        return [*node.launcher, "sh"], f"exec {home}{shlex.quote(path)}\n"
    same_place = shlex.quote(str(Path(program or PROGRAM).absolute()))
    return [*node.launcher, "sh"], f"[ -x {same_place} ] && exec {same_place}; exec {PROGRAM}\n"


class Agent:
    def __init__(self, node: Node, timeout_s: float) -> None:
        self.node, self.timeout_s = node, timeout_s
        #: What it said on starting: its `transports` and its `machine`.
        self.greeting: Message = {}
        self.last_heard = time.monotonic()
        self._replies: deque[Message] = deque()
        self._unanswered: deque[str] = deque()
        self._unsent = bytearray()
        self._partial = bytearray()
        self._stderr = b""
        self._ended = False
        command, script = _command(node)
        try:
            # In a session of its own, Ctrl-C does not reach it, and ssh cannot ask for a password.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise NodeError(node, "starting", f'cannot run "{command[0]}": {cause}') from None
        self._pipes = [self._process.stdin, self._process.stdout, self._process.stderr]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes if pipe)
        self._readable = [self._output, self._errors]
        for descriptor in (self._input, *self._readable):
            os.set_blocking(descriptor, False)
        self._write(script.encode())

    def await_greeting(self) -> None:
        greeting = self._next_message("starting", (), 0)
        if greeting.get("protocol") != PROTOCOL:
            raise NodeError(
                self.node,
                "starting",
                f"its agent, version {greeting['offpath_agent']}, speaks protocol "
                f"{greeting.get('protocol')}, and this command speaks {PROTOCOL}. "
                "Install the same release on every node.",
            )
        if problem := flaw("greeting", greeting):
            raise NodeError(self.node, "starting", problem)
        self.greeting = greeting

    def send(self, verb: str, **fields: Any) -> None:
        self.last_heard = time.monotonic()
        self._unanswered.append(verb)
        self._write(json.dumps({"do": verb, **fields}).encode() + b"\n")

    def reply(self, phase: str, others: Sequence["Agent"] = (), expected_s: float = 0) -> Message:
        """The next result. Meanwhile `others`, which have a part in the point, must stay alive."""
        message = self._next_message(phase, others, expected_s)
        verb = self._unanswered.popleft()
        if not isinstance(message.get("result"), dict):
            # An agent's death usually reaches its peer first, as a broken connection.
            _exchange([self, *others], 0.05 if others else 0)
            for other in others:
                other._require_alive(phase)
            raise Refusal(self.node, phase, str(message.get("error", "it answered nonsense")))
        result: Message = message["result"]
        if problem := flaw(verb, result):
            raise NodeError(self.node, phase, problem)
        return result

    def call(self, phase: str, verb: str, **fields: Any) -> Message:
        self.send(verb, **fields)
        return self.reply(phase)

    def stop(self) -> None:
        """Ends it and its launcher. An agent behind a launcher sees its stdin close."""
        for pipe in filter(None, self._pipes):
            pipe.close()
        if self._process.returncode is None:
            if self.node.launcher and self.greeting:
                # Lets the launcher clean up, as srun and kubectl do.
                self._has_exited(within_s=1)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(self.timeout_s)

    def _has_exited(self, within_s: float) -> os.waitid_result | None:
        """Leaves it unreaped, so that its process group's number cannot be reused."""
        deadline = time.monotonic() + within_s
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while not (ending := os.waitid(os.P_PID, self._process.pid, flags)):
            if time.monotonic() > deadline:
                break
            time.sleep(0.005)
        return ending

    def _next_message(self, phase: str, others: Sequence["Agent"], expected_s: float) -> Message:
        # Heartbeats show that a process runs, not that it gets anywhere.
        deadline = time.monotonic() + expected_s + 6 * self.timeout_s
        agents = [*others, self]
        while not self._replies:
            _exchange(agents, 0.1)
            for agent in agents:
                if agent is not self or not self._replies:
                    agent._require_alive(phase)
            if time.monotonic() > deadline:
                raise NodeError(self.node, phase, "it runs but does not finish")
        return self._replies.popleft()

    def _require_alive(self, phase: str) -> None:
        if self._ended:
            ending = self._has_exited(within_s=0.5)
            self._read(self._errors)
            if ending is None:
                problem = "its agent closed its output"
            elif ending.si_code == os.CLD_EXITED:
                problem = f"its agent or launcher exited with status {ending.si_status}"
            else:
                problem = f"its agent or launcher died: {signal.strsignal(ending.si_status)}"
        elif time.monotonic() - self.last_heard > self.timeout_s:
            problem = f"its agent is frozen or unreachable: no word for {self.timeout_s:g}s"
        else:
            return
        said = " ".join(self._stderr.decode(errors="replace").split())
        raise NodeError(self.node, phase, f"{problem}: {said}" if said else problem)

    def _write(self, data: bytes = b"") -> None:
        self._unsent += data
        try:
            del self._unsent[: os.write(self._input, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()

    def _read(self, descriptor: int) -> None:
        try:
            data = os.read(descriptor, 2**16)
        except BlockingIOError:
            return
        if not data and descriptor in self._readable:
            self._readable.remove(descriptor)
        if descriptor == self._errors:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            return
        self._partial += data
        self._ended = not data or len(self._partial) > MAX_LINE_BYTES
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._take(line)

    def _take(self, line: bytearray) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return  # A login banner, or a library's chatter.
        if isinstance(message, dict) and (self.greeting or "offpath_agent" in message):
            self.last_heard = time.monotonic()
            if "heartbeat" not in message:
                self._replies.append(message)


def _exchange(agents: Sequence[Agent], wait_s: float) -> None:
    """Moves what bytes it can to and from the agents, waiting only if there are none."""
    poller = select.poll()
    owners = {}
    for agent in agents:
        for descriptor in agent._readable:
            owners[descriptor] = agent
            poller.register(descriptor, select.POLLIN)
        if agent._unsent:
            owners[agent._input] = agent
            poller.register(agent._input, select.POLLOUT)
    for descriptor, _ in poller.poll(wait_s * 1000):
        agent = owners[descriptor]
        if descriptor == agent._input:
            agent._write()
        else:
            agent._read(descriptor)
