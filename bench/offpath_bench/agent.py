"""One node's agent process: starting it, talking to it with deadlines, and ending it."""

import contextlib
import json
import os
import select
import signal
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from offpath_bench import launcher
from offpath_bench.agent_location import start_command
from offpath_bench.launcher import NodeError
from offpath_bench.replies import AGENT_SHAPES, Shapes, flaw
from offpath_bench.testbed import Node

PROTOCOL = 3
MAX_LINE_BYTES = 64 * 2**20
#: A prompt that nothing follows for this long is waiting for an answer.
_PROMPT_WAIT_S = 1
_TIMEOUTS_TO_LOG_IN = 3

Message = dict[str, Any]


class Refusal(NodeError):
    """The node's agent is alive, and says that it cannot."""


class Agent:
    def __init__(
        self, node: Node, timeout_s: float, words: Sequence[str] = (), shapes: Shapes = AGENT_SHAPES
    ) -> None:
        """With `words`, it is that command of an application, whose replies have those `shapes`."""
        self.node, self.timeout_s, self._shapes = node, timeout_s, shapes
        #: What it said on starting: its `transports` and its `machine`.
        self.greeting: Message = {}
        self.last_heard = time.monotonic()
        self._replies: deque[Message] = deque()
        self._unanswered: deque[str] = deque()
        self._unsent = bytearray()
        self._partial = bytearray()
        self._stderr = b""
        self._ended = False
        self._last_output = self.last_heard
        command, script = start_command(node, words)
        self._process = launcher.start(node, "starting", command)
        self._pipes = [self._process.stdin, self._process.stdout, self._process.stderr]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes if pipe)
        self._readable = [self._output, self._errors]
        for descriptor in (self._input, *self._readable):
            os.set_blocking(descriptor, False)
        self._write(script.encode())

    def await_greeting(self) -> None:
        greeting = self._next_message("starting", (), 0)
        theirs, ours = (
            (greeting["offpath_agent"], greeting.get("protocol")),
            (version("offpath"), PROTOCOL),
        )
        if theirs != ours:
            raise NodeError(
                self.node,
                "starting",
                "its agent is version {} (protocol {}), and this command is {} (protocol {}). "
                'Put a matching one there with "offpath deploy".'.format(*theirs, *ours),
            )
        if problem := flaw("greeting", greeting, self._shapes):
            raise NodeError(self.node, "starting", problem)
        self.greeting = greeting

    @property
    def pid(self) -> int | None:
        """None behind a launcher."""
        return None if self.node.launcher else self._process.pid

    @property
    def owes_replies(self) -> bool:
        return bool(self._unanswered)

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
        if problem := flaw(verb, result, self._shapes):
            raise NodeError(self.node, phase, problem)
        return result

    def call(self, phase: str, verb: str, **fields: Any) -> Message:
        self.send(verb, **fields)
        return self.reply(phase)

    def require_running(self, phase: str) -> None:
        """For one that works without a request, and so sends no heartbeats."""
        _exchange([self], 0)
        if self._ended:
            self._require_alive(phase)

    def stop(self, grace_s: float = 1) -> None:
        """Ends it and its launcher. An agent behind a launcher sees its stdin close."""
        for pipe in filter(None, self._pipes):
            pipe.close()
        if self._process.returncode is None:
            if self.node.launcher and self.greeting:
                # Lets the launcher clean up, as srun and kubectl do.
                self._has_exited(within_s=grace_s)
            launcher.kill(self._process)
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
        patience_s = self.timeout_s * (1 if self.greeting else _TIMEOUTS_TO_LOG_IN)
        if self._ended:
            ending = self._has_exited(within_s=0.5)
            self._read(self._errors)
            if ending is None:
                problem = "its agent closed its output"
            elif ending.si_code == os.CLD_EXITED:
                problem = f"its agent or launcher exited with status {ending.si_status}"
            else:
                problem = f"its agent or launcher died: {signal.strsignal(ending.si_status)}"
        elif not self.greeting and self._is_prompting():
            problem = "its launcher asks for a password"
        elif not self._replies and time.monotonic() - self.last_heard > patience_s:
            problem = f"its agent is frozen or unreachable: no word for {patience_s:g}s"
            problem += "" if self.greeting else " (if logging in is slow, raise the timeout)"
        else:
            return
        raise NodeError(
            self.node, phase, launcher.explain(problem, self._stderr + self._partial[-200:])
        )

    def _is_prompting(self) -> bool:
        waiting = time.monotonic() - self._last_output > _PROMPT_WAIT_S
        return waiting and any(map(launcher.is_prompt, (self._stderr, bytes(self._partial))))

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
        self._last_output = time.monotonic()
        if not data and descriptor in self._readable:
            self._readable.remove(descriptor)
        if descriptor == self._errors:
            self._stderr = (self._stderr + data)[-launcher.STDERR_KEPT :]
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
