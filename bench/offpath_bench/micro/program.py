"""offpath-micro on a node: whether it is there, running it, and checking what it prints."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from offpath_bench.agent import Message
from offpath_bench.agent_location import MICRO
from offpath_bench.launcher import NodeError, run_script
from offpath_bench.testbed import Node

PACKAGES = "libbenchmark-dev libisal-dev libssl-dev libxxhash-dev"
REGEX_PACKAGES = "libvectorscan-dev (or libhyperscan-dev)"

_Positive = Annotated[float, Field(gt=0, lt=1e30)]
_NonNegative = Annotated[float, Field(ge=0, lt=1e30)]


class Facts(BaseModel):
    offpath_micro: str
    engine: Annotated[str, Field(pattern=r"^[\w:.-]{1,64}$")] | None = None
    hardware: bool = False
    passed_over: str | None = None
    compression_ratio: _Positive | None = None
    huge_pages: bool | None = None


class Totals(BaseModel):
    """Over all threads."""

    name: str
    threads: int
    error_occurred: Literal[False] = False
    ops: Annotated[float, Field(ge=1, lt=1e30)]
    bytes: _NonNegative
    busy_ns: Annotated[float, Field(ge=1, lt=1e30)]
    cpu_ns: _NonNegative


class Report(BaseModel):
    """The part of Google Benchmark's JSON that is used."""

    context: Facts
    benchmarks: tuple[Totals]


@dataclass(frozen=True)
class Program:
    path: str
    #: Why it cannot be used, if it cannot.
    problem: str | None = None
    benchmarks: tuple[str, ...] = ()
    has_dpdk: bool = False


def described(path: str, printed: str) -> Program:
    """From what `--version` printed."""
    said = dict(re.findall(r"^(\w+): (.*)", printed, re.MULTILINE))
    if "version" not in said:
        return Program(path, f"{path} does not run: {' '.join(printed.split())[-300:]}")
    if said["version"] != version("offpath"):
        problem = f"{path} is version {said['version']}, and this command is {version('offpath')}"
        return Program(path, problem)
    return Program(path, None, tuple(said.get("benchmarks", "").split()), said.get("dpdk") == "yes")


def find(node: Node, greeting: Message, timeout_s: float) -> Program:
    """It lies beside the node's agent."""
    path = str(PurePosixPath(greeting["program"]).parent / MICRO)
    word = shlex.quote(path)
    script = f"if [ -e {word} ]; then {word} --version 2>&1 || true; else echo absent; fi"
    printed = run_script(node, f"looking for {MICRO}", script, 6 * timeout_s)
    if printed.strip() == "absent":
        return Program(path, f"there is no {path}")
    return described(path, printed)


def remedy(node: Node, packages: str = PACKAGES) -> str:
    if node.launcher:
        return f'Install g++, pkg-config and {packages} there, and run "offpath deploy".'
    return f'Install {packages}, and run "make build".'


def run(
    node: Node, program: Program, words: Sequence[str], duration_ns: int, deadline_s: float
) -> Report:
    """`words` are a benchmark and its settings. Raises `NodeError`."""
    flags = ["--benchmark_format=json", f"--benchmark_min_time={duration_ns / 1e9:.9f}"]
    # Killing a launcher need not end what it started, so the program has a deadline of its own.
    command = [program.path, *words, f"deadline_s={math.ceil(deadline_s) + 1}", *flags]
    # Google Benchmark also takes flags from the environment.
    forget = "unset $(env | sed -n 's/^\\(BENCHMARK_[A-Z_]*\\)=.*/\\1/p') BENCHMARK_FILTER"
    printed = run_script(node, "measuring", f"{forget}\n{shlex.join(command)}", deadline_s)
    # Drivers may print before and after it.
    found = re.search(r"^\{$.*^\}$", printed, re.MULTILINE | re.DOTALL)
    try:
        return Report.model_validate_json(found[0] if found else printed)
    except ValidationError as error:
        first = error.errors()[0]
        flaw = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
        raise NodeError(node, "measuring", f"{MICRO} printed nonsense: {flaw}") from None
