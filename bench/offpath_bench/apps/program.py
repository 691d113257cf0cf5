"""An application's program, which lies beside each node's agent and speaks its protocol."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from offpath_bench.agent import Agent
from offpath_bench.agent_location import app_program, how_to_install
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError, run_script
from offpath_bench.replies import Shapes
from offpath_bench.testbed import Node


class Greeting(BaseModel):
    transports: list[str]


class Opened(BaseModel):
    device: str


class Listening(Opened):
    port: Annotated[int, Field(ge=1, le=65535)]


class Thread(BaseModel):
    ops: NonNegativeInt
    window_ns: PositiveInt
    cpu_ns: NonNegativeInt
    unserved: NonNegativeInt


@dataclass(frozen=True)
class Program:
    #: As in `offpath app NAME` and `make NAME`.
    app: str
    shapes: Shapes

    def path(self, fleet: Fleet, node: Node) -> str:
        folder = PurePosixPath(fleet.agent(node).greeting["program"]).parent
        return str(folder / app_program(self.app))

    def require_on(self, fleet: Fleet, nodes: Iterable[Node]) -> None:
        """Raises `NodeError`, with the remedy, if one of them lacks it."""
        phase = f"looking for {app_program(self.app)}"
        for node in nodes:
            path = self.path(fleet, node)
            script = f"[ -x {shlex.quote(path)} ] || echo absent"
            if run_script(node, phase, script, 6 * fleet.testbed.timeout_s).strip():
                is_remote = node.launcher and not node.guest
                then = f' Then run "offpath deploy --app {self.app}".' if is_remote else ""
                raise NodeError(
                    node, phase, f"there is no {path}. {how_to_install(self.app)}.{then}"
                )

    def transports_on(self, fleet: Fleet, nodes: Sequence[Node]) -> dict[Node, list[str]]:
        """It may have been built with others than the agent beside it. Raises `NodeError`."""
        self.require_on(fleet, nodes)
        processes = Processes(self, fleet)
        try:
            return {n: its.greeting["transports"] for n, its in processes.only_on(nodes).items()}
        finally:
            processes.stop()


class Processes:
    """A program's processes, one to a node. They stay up, since a launcher may take seconds."""

    def __init__(self, program: Program, fleet: Fleet) -> None:
        self._program, self._fleet = program, fleet
        self._agents: dict[Node, Agent] = {}

    def only_on(self, nodes: Sequence[Node]) -> dict[Node, Agent]:
        """Starts those that are missing, and ends all others. After a `NodeError`, call `stop`."""
        for node in [each for each in self._agents if each not in nodes]:
            self._agents.pop(node).stop()
        missing, timeout_s = (
            [n for n in nodes if n not in self._agents],
            self._fleet.testbed.timeout_s,
        )
        for node in missing:
            words = [self._program.path(self._fleet, node), "agent"]
            self._agents[node] = Agent(node, timeout_s, words, self._program.shapes)
        for node in missing:
            self._agents[node].await_greeting()
        return dict(self._agents)

    def stop(self) -> None:
        self.only_on(())
