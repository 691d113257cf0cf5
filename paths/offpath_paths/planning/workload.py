"""Workload files: classes of request, and the ways in which each can be served."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from offpath import units, words
from offpath.columns import PARAMETER_BY_KEY, parse_flag, parse_share
from offpath.errors import InputError
from offpath.records import Run
from offpath.store import RUN_FILE
from offpath.tables import Table, read_table, within
from offpath_paths.plan_format import Objective
from offpath_paths.planning import kvs_workload, replication_workload

MAX_CLASSES = 64
MAX_ALTERNATIVES = 64
MAX_ALL_ALTERNATIVES = 256
MAX_STEPS = 32
MAX_SIZES = 32
MAX_NAME = 64
_LEAST_WEIGHT = 1e-6

_SIZE = PARAMETER_BY_KEY["size"].parse
_WEIGHT = within(1e-9, 1e9, parse_share, "above 0")
_TIME = within(0, 10e9, units.parse_duration, "0 to 10s")
#: The tables that stand for an application's requests.
_APPS = {"kvs": kvs_workload.expanded, "replication": replication_workload.expanded}
_T = TypeVar("_T")


@dataclass(frozen=True)
class Step:
    path: str
    op: str
    #: Each size with its part of the ops.
    sizes: tuple[tuple[int, float], ...]
    reply_bytes: int | None
    cpu_ns: float
    transport: str | None
    #: Whether the planner may pick a DMA transport, where none is named.
    dma: bool = True

    @property
    def mean_bytes(self) -> int:
        return round(sum(size * part for size, part in self.sizes))

    @property
    def worker(self) -> str:
        return words.worker(self.path, self.op)

    def accepts(self, transport: str) -> bool:
        if self.transport is None:
            return self.dma or transport not in words.DMA_TRANSPORTS
        return self.transport in (
            transport,
            *(r for r, e in words.STAND_INS.items() if e == transport),
        )


@dataclass(frozen=True)
class Alternative:
    name: str
    steps: tuple[Step, ...]
    soc_memory: int

    @property
    def is_offload(self) -> bool:
        return any("soc" in step.path for step in self.steps)


@dataclass(frozen=True)
class RequestClass:
    name: str
    #: They add up to 1.
    weight: float
    alternatives: tuple[Alternative, ...]


@dataclass(frozen=True)
class Limits:
    #: By role.
    cores: dict[str, float]
    soc_memory: float = math.inf
    p99_ns: float = math.inf


@dataclass(frozen=True)
class Workload:
    #: What `--workload` takes to load it again; empty if only `content` has it.
    origin: str
    objective: Objective
    load_per_s: float | None
    limits: Limits
    classes: tuple[RequestClass, ...]
    content: dict[str, Any]

    @property
    def needs_latency(self) -> bool:
        return self.objective == "latency" or self.limits.p99_ns < math.inf

    @property
    def held_load(self) -> float | None:
        """The rate that the plan is for; None if that is the highest there is."""
        return self.load_per_s if self.objective == "latency" else None

    @property
    def steps(self) -> list[Step]:
        alternatives = (each for request in self.classes for each in request.alternatives)
        return list(dict.fromkeys(step for each in alternatives for step in each.steps))


def _required(table: Table, key: str, parse: Callable[[str], _T]) -> _T:
    if (value := table.value(key, parse)) is None:
        table.refuse(key, "missing")
    return value


def _named(parent: Table, key: str, most: int) -> dict[str, Table]:
    found: dict[str, Table] = {}
    for table in parent.tables(key, most):
        name = _required(table, "name", str)
        if name in found:
            table.refuse("name", f'"{name}" comes twice')
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            table.refuse("name", f"it must be 1 to {MAX_NAME} printable characters")
        found[name] = table
    if not found:
        parent.refuse(key, "missing: there must be one or more")
    return found


def _read_sizes(step: Table) -> tuple[tuple[int, float], ...]:
    if not isinstance(step.content.get("size"), dict):
        if isinstance(step.content.get("size"), list):
            step.refuse("size", 'a distribution is a table, as in { "64B" = 0.9, "4KiB" = 0.1 }')
        return ((int(_required(step, "size", _SIZE)), 1.0),)
    table, weights = step.table("size"), dict[int, float]()
    if not 0 < len(table.content) <= MAX_SIZES:
        step.refuse("size", f"a distribution has 1 to {MAX_SIZES} sizes")
    for key in table.content:
        size = int(_required(Table({key: key}, table.file, table.prefix), key, _SIZE))
        weights[size] = weights.get(size, 0) + _required(table, key, _WEIGHT)
    return tuple((size, weights[size] / sum(weights.values())) for size in sorted(weights))


def _read_step(table: Table) -> Step:
    table.allow(("path", "op", "size", "reply_size", "cpu", "transport", "dma"))
    op = _required(table, "op", partial(words.parse_word, valid=words.OPS))
    reply, sizes = table.value("reply_size", _SIZE), _read_sizes(table)
    if reply and op != "send":
        table.refuse("reply_size", "only a send is answered")
    if op in ("cas", "faa") and sizes != ((8, 1),):
        table.refuse("size", f"{op} works on 8B")
    if {"transport", "dma"} <= table.content.keys():
        table.refuse("dma", "it narrows the planner's choice, and transport leaves none")
    return Step(
        _required(table, "path", words.parse_path),
        op,
        sizes,
        int(reply) if reply else None,
        table.value("cpu", _TIME) or 0,
        table.value("transport", words.parse_transport),
        table.value("dma", parse_flag) is not False,
    )


def _read_alternative(name: str, table: Table) -> Alternative:
    table.allow(("name", "steps", "soc_memory"))
    if not (steps := tuple(map(_read_step, table.tables("steps", MAX_STEPS)))):
        table.refuse("steps", "missing: there must be one or more")
    return Alternative(name, steps, table.value("soc_memory", units.parse_size) or 0)


def _parse_cores(text: str) -> float:
    if not text.strip().replace(".", "", 1).isdecimal():
        raise ValueError(f'"{text}" is not a number of cores')
    return float(text)


def _read_limits(table: Table) -> Limits:
    table.allow(("host_cores", "soc_cores", "soc_memory", "p99"))
    cores = {role: table.value(f"{role}_cores", _parse_cores) for role in ("host", "soc")}
    memory, p99 = table.value("soc_memory", units.parse_size), table.value("p99", _TIME)
    return Limits(
        {role: count for role, count in cores.items() if count is not None},
        *(math.inf if each is None else each for each in (memory, p99)),
    )


def parse_workload(table: Table, origin: str = "") -> Workload:
    for key in table.content.keys() & {"host_cores", "soc_cores", "soc_memory", "p99"}:
        table.refuse(key, "a limit goes under [limits]")
    table.allow(("name", "objective", "load", "limits", "request", *_APPS))
    content = table.content
    if _APPS.keys() <= content.keys():
        table.refuse("replication", "a workload is for one application, and this has [kvs] too")
    for app in _APPS.keys() & content.keys():
        table = _APPS[app](table)
    by_latency = table.value(
        "objective", partial(words.parse_word, valid=("throughput", "latency"))
    )
    objective: Objective = "latency" if by_latency == "latency" else "throughput"
    load = table.value("load", within(1e-3, 1e12, units.parse_rate, "above 0"))
    if objective == "latency" and load is None:
        table.refuse("load", 'missing. The objective "latency" needs a rate, such as "2M/s".')
    read = []
    for name, request in _named(table, "request", MAX_CLASSES).items():
        request.allow(("name", "weight", "alternative"))
        ways = _named(request, "alternative", MAX_ALTERNATIVES).items()
        read.append((name, request, tuple(_read_alternative(*each) for each in ways)))
    if sum(len(ways) for *_, ways in read) > MAX_ALL_ALTERNATIVES:
        table.refuse("request", f"the limit is {MAX_ALL_ALTERNATIVES} alternatives in all")
    weights = [_required(r, "weight", _WEIGHT) if read[1:] else 1 for _, r, _ in read]
    for (_, request, _), weight in zip(read, weights, strict=True):
        if weight < _LEAST_WEIGHT * sum(weights):
            request.refuse("weight", "it is under a millionth of all. Leave the class out.")
    classes = (
        RequestClass(name, weight / sum(weights), ways)
        for (name, _, ways), weight in zip(read, weights, strict=True)
    )
    limits = _read_limits(table.table("limits"))
    return Workload(origin, objective, load, limits, tuple(classes), content)


def read_workload(given: str | PathLike[str] | dict[str, Any]) -> Workload:
    """From a file, or from its contents."""
    if isinstance(given, dict):
        return parse_workload(Table(given, "the workload"), "YOUR-WORKLOAD.toml")
    try:
        return parse_workload(read_table(Path(given)), fspath(given))
    except OSError as error:
        raise InputError(f"{given} cannot be read: {error.strerror}") from None


def stored_workload(run: Run, directory: Path) -> Workload | None:
    """The one that a run was last measured for."""
    if run.workload is None:
        return None
    return parse_workload(Table(run.workload, str(directory / RUN_FILE), "workload."))
