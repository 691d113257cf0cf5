"""Puts a matching agent on a node: a copy of ours, one built there, or one cross-built here.

All that is needed travels through the launcher, so the node needs neither root nor a network.
"""

import base64
import io
import os
import platform
import re
import shlex
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench.agent_location import PROGRAM, bundled_agent, deployed_path
from offpath_bench.launcher import NodeError, node_script, run_script, survey
from offpath_bench.testbed import Node

_BUILD_TIMEOUT_S = 3600
_COPY_TIMEOUT_S = 600
#: A work folder this old was left by a deployment that was killed.
_ABANDONED_MINUTES = 120
#: What tools.sh calls the SDK of each optional back end.
_SDKS = {"rdma": "verbs", "doca-dma": "doca_headers", "dpdk-eth": "dpdk"}
_HERE = Node("this machine", "this machine")

Tools = Mapping[str, str]


@dataclass(frozen=True)
class Deployment:
    method: str
    path: str
    transports: list[str]
    remarks: list[str]


def _own_agent() -> Path:
    if (agent := bundled_agent()) is None:
        raise OffpathError(f'{PROGRAM} is not installed here. Run "make build".')
    return agent


def _sources() -> Path:
    folder = _own_agent().resolve().parent.parent / "share/offpath/agent-source"
    if not folder.is_dir():
        raise OffpathError(f"the agent's sources are not in {folder}. Install offpath again.")
    return folder


def _said(printed: str, topic: str) -> list[str]:
    return re.findall(rf"^{topic}: (.*)", printed, re.MULTILINE)


def _transports(printed: str) -> list[str]:
    """From what `--version` prints."""
    return " ".join(_said(printed, "transports")).split()


def _build_script(tools: Tools) -> str:
    variables = {**tools, "version": version("offpath")}
    settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"(\n{settings}{node_script('build.sh')})"


def _install(node: Node, phase: str, content: Path, make: str = "") -> str:
    """Unpacks a file or a folder's files there, runs `make`, and moves the agent into place.

    It replaces the old one only once it has been seen to run, and never a file that is no agent.
    """
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        archive.add(content, "." if content.is_dir() else PROGRAM)
    script = f"""
set -e
agent={deployed_path(node)}
if [ -s "$agent" ] && ! grep -qa 'usage: {PROGRAM}' "$agent"; then
  echo "$agent is not an agent, so it is left alone" >&2; exit 1
fi
mkdir -p "$(dirname "$agent")"
agent=$(cd "$(dirname "$agent")" && pwd)/$(basename "$agent")
find "$agent".deploying.* -prune -mmin +{_ABANDONED_MINUTES} -exec rm -rf {{}} + 2>/dev/null || true
work=$(mktemp -d "$agent.deploying.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM PIPE
cd "$work"
base64 -d <<'END-OF-ARCHIVE' | tar -xzmof -
{base64.encodebytes(packed.getvalue()).decode()}END-OF-ARCHIVE
{make}
echo "path: $agent"
LD_BIND_NOW=1 ./{PROGRAM} --version
mv -f {PROGRAM} "$agent"
"""
    return run_script(node, phase, script, _BUILD_TIMEOUT_S if make else _COPY_TIMEOUT_S)


def _cross_build(node: Node, tools: Tools, compiler: str) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(_sources(), Path(name, "source")))
        wanted = {"architecture": tools["architecture"], "compiler": compiler}
        wanted["link_flags"] = "-static-libstdc++ -static-libgcc -Wl,--allow-shlib-undefined"
        if "verbs" in tools:
            fetch = f"base64 <{shlex.quote(tools['verbs'])}"
            library = run_script(node, "fetching its libibverbs", fetch, _COPY_TIMEOUT_S)
            (folder / "libibverbs.so.1").write_bytes(base64.b64decode(library))
            wanted["verbs"] = "libibverbs.so.1"
        script = f"cd {shlex.quote(os.fspath(folder))} && {_build_script(wanted)}"
        run_script(_HERE, f"building for {node}", script, _BUILD_TIMEOUT_S)
        return _install(node, "installing the cross-built agent", folder / PROGRAM)


def deploy_to(node: Node, timeout_s: float, build: bool, tell: Callable[[str], None]) -> Deployment:
    """`build` rules out a copy."""
    lines = survey(node, "tools.sh", 6 * timeout_s)
    known = ("architecture", "compiler", "doca_libraries", "old_doca", *_SDKS.values())
    tools = {name: " ".join(value) for name, *value in lines if name in known}
    architecture = tools.get("architecture", "")
    remarks = []
    if "old_doca" in tools:
        remarks.append(f"the DOCA in {tools['old_doca']} is older than 2.5, so it is left out")
    possible = {name for name, sdk in _SDKS.items() if sdk in tools}

    def done(method: str, printed: str) -> Deployment:
        remarks.extend(_said(printed, "left out"))
        missing = sorted(possible - set(_transports(printed)))
        if missing and "compiler" not in tools:
            remarks.append(f"for {' and '.join(missing)}, install g++ 11 or later on the node")
        return Deployment(method, "".join(_said(printed, "path")), _transports(printed), remarks)

    own = run_script(_HERE, "asking its agent", f"{shlex.quote(str(_own_agent()))} --version", 60)
    # DOCA's releases differ in ways that starting a copy would not show.
    is_enough = possible <= set(_transports(own)) - {"doca-dma"} or "compiler" not in tools
    if not build and architecture == platform.machine() and is_enough:
        try:
            return done("copied", _install(node, "copying the agent", _own_agent().resolve()))
        except NodeError as error:
            if "is left alone" in error.problem:
                raise
            tell(f"{node}: a copy does not run there: {error.problem}")
    if "compiler" in tools:
        tell(f"{node}: building there with {tools['compiler']}, which takes a few minutes")
        return done("built there", _install(node, "building", _sources(), _build_script(tools)))
    cross = f"{architecture}-linux-gnu-g++"
    if not architecture.isidentifier() or not shutil.which(cross):
        problem = f"it has no C++20 compiler, and this machine has no {cross}. Install either."
        raise NodeError(node, "deploying", problem)
    tell(f"{node}: it has no C++20 compiler, so building here with {cross}")
    return done("cross-built", _cross_build(node, tools, cross))
