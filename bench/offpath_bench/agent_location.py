"""Where agents lie: the one beside this command, and those on the nodes."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from offpath_bench.launcher import NodeError
from offpath_bench.testbed import Node

PROGRAM = "offpath-agent"
#: Runs compute and accel points. It is optional, and lies beside the agent.
MICRO = "offpath-micro"
#: Their programs too are optional, and lie there.
APPS = ("kvs", "replication", "actors", "active", "pool")


def app_program(app: str) -> str:
    return f"offpath-{app}"


def how_to_install(app: str) -> str:
    """On this machine. A wheel has the applications only if it was built with them."""
    return (
        f'Run "make {app}" in offpath\'s checkout, or repeat your "pip install" with '
        '"--force-reinstall -C cmake.define.OFFPATH_APPS=ON"'
    )


def bundled_agent() -> Path | None:
    """The agent that was installed with this command."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = (sysconfig.get_path("scripts"), user, os.environ.get("PATH", ""))
    found = shutil.which(PROGRAM, path=os.pathsep.join(folders))
    return Path(found).absolute() if found else None


def deployed_path(node: Node) -> str:
    """As a word for the node's shell. Nodes that share a home may still need different builds."""
    if node.agent:
        home, path = ('"$HOME"', node.agent[1:]) if node.agent[:2] == "~/" else ("", node.agent)
        return f"{home}{shlex.quote(path)}"
    folder = f"{version('offpath')}-$(uname -m)-{quote(node.name, safe='')}"
    return f'"${{XDG_CACHE_HOME:-$HOME/.cache}}/offpath/agents/{folder}/{PROGRAM}"'


def start_command(node: Node, words: Sequence[str] = ()) -> tuple[list[str], str]:
    """What to run, and a line for its stdin. `words` take the agent's place."""
    if words and node.launcher:
        return [*node.launcher, "sh"], f"exec {shlex.join(words)}\n"
    if words:
        return [*words, "--die-with-parent"], ""
    if not node.launcher:
        program = Path(node.agent).expanduser().absolute() if node.agent else bundled_agent()
        if program is None:
            raise NodeError(node, "starting", f'{PROGRAM} is not installed. Run "make build".')
        return [str(program), "--die-with-parent"], ""
    if node.agent:
        return [*node.launcher, "sh"], f"exec {deployed_path(node)}\n"
    places = f"{deployed_path(node)} {shlex.quote(str(bundled_agent() or PROGRAM))}"
    search = f'for agent in {places}; do [ -x "$agent" ] && exec "$agent"; done; exec {PROGRAM}\n'
    return [*node.launcher, "sh"], search
