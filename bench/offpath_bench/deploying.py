"""Puts a matching agent on a node: a copy of ours, one built there, or one cross-built here.

offpath-micro goes beside it where it can, and an application's program where it is asked for.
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
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench.agent_location import (
    MICRO,
    PROGRAM,
    app_program,
    bundled_agent,
    deployed_path,
    how_to_install,
)
from offpath_bench.launcher import NodeError, node_script, run_script, survey
from offpath_bench.micro import program as micro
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
    has_micro: bool = False
    #: The method for each application.
    apps: list[str] = field(default_factory=list)


def _own_agent() -> Path:
    if (agent := bundled_agent()) is None:
        raise OffpathError(f'{PROGRAM} is not installed here. Run "make build".')
    return agent


def _own(program: str) -> Path:
    agent = _own_agent().resolve()
    return agent if program == PROGRAM else agent.with_name(program)


def require_built(apps: Sequence[str]) -> None:
    for app in (each for each in apps if not _own(app_program(each)).is_file()):
        raise OffpathError(f"{app_program(app)} is not installed here. {how_to_install(app)}.")


def _sources() -> Path:
    folder = _own_agent().resolve().parent.parent / "share/offpath/agent-source"
    if not folder.is_dir():
        raise OffpathError(f"the agent's sources are not in {folder}. Install offpath again.")
    return folder


def _said(printed: str, topic: str) -> list[str]:
    return re.findall(rf"^{topic}: (.*)", printed, re.MULTILINE)


def _transports(printed: str) -> list[str]:
    """From what `_introduction` prints."""
    greeted = re.findall(r'^\{.*"transports":\[(.*?)\]', printed, re.MULTILINE)
    return re.findall(r"[\w-]+", " ".join(_said(printed, "transports") + greeted))


def _introduction(program: str) -> str:
    """The arguments with which it says what it has. An application does so in its greeting."""
    return "--version" if program in (PROGRAM, MICRO) else "agent </dev/null"


def _build_script(tools: Tools, program: str) -> str:
    """`PROGRAM.sh` names the sources of a program that has the transports."""
    recipes = ["build_micro.sh"] if program == MICRO else [f"{program}.sh", "build.sh"]
    variables = {**tools, "version": version("offpath"), "program": program}
    settings = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    return f"(\n{settings}{''.join(map(node_script, ('compile.sh', *recipes)))})"


def _install(node: Node, phase: str, content: Path, make: str = "", program: str = PROGRAM) -> str:
    """Unpacks a file or a folder's files there, runs `make`, and moves the program into place.

    It replaces the old one only once it has been seen to run, and never any other file.
    """
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        archive.add(content, "." if content.is_dir() else program)
    target, kind = deployed_path(node), "an agent"
    if program != PROGRAM:
        target, kind = f'"$(dirname {target})/{program}"', program
    mark = f"usage: {program}" if program in (PROGRAM, MICRO) else "offpath_agent"
    script = f"""
set -e
target={target}
if [ -s "$target" ] && ! grep -qa '{mark}' "$target"; then
  echo "$target is not {kind}, so it is left alone" >&2; exit 1
fi
mkdir -p "$(dirname "$target")"
target=$(cd "$(dirname "$target")" && pwd)/$(basename "$target")
find "$target".deploying.* -prune -mmin +{_ABANDONED_MINUTES} -exec rm -rf {{}} + 2>/dev/null || :
work=$(mktemp -d "$target.deploying.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM PIPE
cd "$work"
base64 -d <<'END-OF-ARCHIVE' | tar -xzmof -
{base64.encodebytes(packed.getvalue()).decode()}END-OF-ARCHIVE
{make}
echo "path: $target"
LD_BIND_NOW=1 ./{program} {_introduction(program)}
mv -f {program} "$target"
"""
    return run_script(node, phase, script, _BUILD_TIMEOUT_S if make else _COPY_TIMEOUT_S)


def _cross_build(node: Node, tools: Tools, compiler: str, program: str) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(_sources(), Path(name, "source")))
        wanted = {"architecture": tools["architecture"], "compiler": compiler}
        wanted["link_flags"] = "-static-libstdc++ -static-libgcc -Wl,--allow-shlib-undefined"
        if "verbs" in tools:
            fetch = f"base64 <{shlex.quote(tools['verbs'])}"
            library = run_script(node, "fetching its libibverbs", fetch, _COPY_TIMEOUT_S)
            (folder / "libibverbs.so.1").write_bytes(base64.b64decode(library))
            wanted["verbs"] = "libibverbs.so.1"
        script = f"cd {shlex.quote(os.fspath(folder))} && {_build_script(wanted, program)}"
        run_script(_HERE, f"building for {node}", script, _BUILD_TIMEOUT_S)
        return _install(
            node, f"installing the cross-built {program}", folder / program, "", program
        )


def _deploy_program(
    node: Node, tools: Tools, build: bool, tell: Callable[[str], None], program: str
) -> Deployment:
    """The agent, or an application's program."""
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

    own = run_script(
        _HERE,
        f"asking {program}",
        f"{shlex.quote(str(_own(program)))} {_introduction(program)}",
        60,
    )
    # DOCA's releases differ in ways that starting a copy would not show.
    is_enough = possible <= set(_transports(own)) - {"doca-dma"} or "compiler" not in tools
    if not build and architecture == platform.machine() and is_enough:
        try:
            return done("copied", _install(node, f"copying {program}", _own(program), "", program))
        except NodeError as error:
            if "is left alone" in error.problem:
                raise
            tell(f"{node}: a copy does not run there: {error.problem}")
    if "compiler" in tools:
        tell(f"{node}: building {program} there with {tools['compiler']}: it takes a few minutes")
        recipe = _build_script(tools, program)
        return done("built there", _install(node, "building", _sources(), recipe, program))
    cross = f"{architecture}-linux-gnu-g++"
    if not architecture.isidentifier() or not shutil.which(cross):
        problem = f"it has no C++20 compiler, and this machine has no {cross}. Install either."
        raise NodeError(node, "deploying", problem)
    tell(f"{node}: it has no C++20 compiler, so building here with {cross}")
    return done("cross-built", _cross_build(node, tools, cross, program))


def _deploy_micro(node: Node, tools: Tools, build: bool, tell: Callable[[str], None]) -> str:
    """What installing it printed. Raises `NodeError` if it can be neither copied nor built."""
    own = _own(MICRO)
    can_build = "compiler" in tools and "micro_libraries" in tools
    if not own.is_file():
        problem = "this machine has none to copy"
    elif tools.get("architecture") != platform.machine():
        problem = "this machine's is for another architecture"
    else:
        asked = run_script(_HERE, "asking", f"{shlex.quote(str(own))} --version || true", 60)
        ours = micro.described(str(own), asked)
        has = {"dpdk": ours.has_dpdk, "regex_library": "regex" in ours.benchmarks}
        is_enough = not build and all(has[part] for part in has.keys() & tools.keys())
        problem = ours.problem or ""
        if not problem and (is_enough or not can_build):
            try:
                return _install(node, f"copying {MICRO}", own, program=MICRO)
            except NodeError as error:
                if "is left alone" in error.problem:
                    raise
                # The launcher's advice is about the agent.
                problem = f"a copy does not run there: {error.problem.partition(' Put an')[0]}"
    if not can_build:
        raise NodeError(node, "deploying", f"{problem}. {micro.remedy(node)}")
    tell(f"{node}: building {MICRO} there with {tools['compiler']}")
    recipe = _build_script(tools, MICRO)
    return _install(node, f"building {MICRO}", _sources(), recipe, MICRO)


def deploy_to(
    node: Node, timeout_s: float, build: bool, tell: Callable[[str], None], apps: Sequence[str] = ()
) -> Deployment:
    """`build` rules out copies, except one of offpath-micro where that cannot be built."""
    lines = survey(node, "tools.sh", 6 * timeout_s)
    known = {"architecture", "compiler", "doca_libraries", "old_doca", *_SDKS.values()}
    known |= {"micro_libraries", "regex_library"}
    tools = {name: " ".join(value) for name, *value in lines if name in known}
    done = _deploy_program(node, tools, build, tell, PROGRAM)
    for app in apps:
        its = _deploy_program(node, tools, build, tell, app_program(app))
        done.apps.append(its.method)
        done.remarks.extend(each for each in its.remarks if each not in done.remarks)
    try:
        printed = _deploy_micro(node, tools, build, tell)
    except NodeError as error:
        tell(f"note: {node} gets no {MICRO}, which compute and accel points need: {error.problem}")
        return done
    return replace(done, remarks=[*done.remarks, *_said(printed, "left out")], has_micro=True)
