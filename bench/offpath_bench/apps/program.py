"""An application's program, which lies beside each node's agent and speaks its protocol."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from offpath_bench.agent import Agent
from offpath_bench.agent_location import app_program
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError, run_script
from offpath_bench.replies import Shapes
from offpath_bench.testbed import Node


@dataclass(frozen=True)
class Program:
    #: As in `offpath app NAME` and `make NAME`.
    app: str
    shapes: Shapes

    def _path(self, fleet: Fleet, node: Node) -> str:
        folder = PurePosixPath(fleet.agent(node).greeting["program"]).parent
        return str(folder / app_program(self.app))

    def require_on(self, fleet: Fleet, nodes: Iterable[Node]) -> None:
        """Raises `NodeError`, with the remedy, if one of them lacks it."""
        phase = f"looking for {app_program(self.app)}"
        for node in nodes:
            path = self._path(fleet, node)
            script = f"[ -x {shlex.quote(path)} ] || echo absent"
            if run_script(node, phase, script, 6 * fleet.testbed.timeout_s).strip():
                is_remote = node.launcher and not node.guest
                then = f' here, then "offpath deploy --app {self.app}"' if is_remote else ""
                raise NodeError(node, phase, f'there is no {path}. Run "make {self.app}"{then}.')

    def start(self, fleet: Fleet, node: Node) -> Agent:
        """The caller awaits its greeting, and stops it."""
        words = [self._path(fleet, node), "agent"]
        return Agent(node, fleet.testbed.timeout_s, words, self.shapes)
