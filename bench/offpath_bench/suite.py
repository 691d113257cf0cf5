"""Suite files: cross products of parameters, mixes, compute and accel points, and other suites."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from offpath.columns import PARAMETER_BY_KEY, parse_count, parse_share
from offpath.parameter import Parameter
from offpath.tables import Table, within
from offpath_bench.config_file import builtin_names, read_config
from offpath_bench.micro import MicroPoint, parse_micro
from offpath_bench.request import AUTO, Parameters
from offpath_bench.testbed import parse_known_transport

MAX_POINTS = 100_000
MAX_MIX_POINTS = 16
MAX_INCLUDES = 64
MAX_MICRO_TABLES = 64
DEFAULT_REPEAT = 3
REPEAT = Parameter("repeat", "repeat", parse_count, "", (1, 1000))
REQUIRED_KEYS = ("op", "mode", "size")
_MICRO_KINDS = ("compute", "accel")
_PARTS = ("sweep", "mix", *_MICRO_KINDS, "include")


@dataclass(frozen=True)
class Sweep:
    #: The values of each given parameter, by column. Path and transport may be left to the testbed.
    axes: dict[str, list[Any]]
    label: str | None

    @property
    def count(self) -> int:
        return math.prod(map(len, self.axes.values()))


@dataclass(frozen=True)
class MixSweep(Sweep):
    """Each combination of the axes gives a mix."""

    name: str
    #: What each of its points has of its own.
    points: list[Parameters]
    split: list[float]

    @property
    def count(self) -> int:
        return super().count * len(self.points) * (4 + len(self.points) * len(self.split))


@dataclass
class Suite:
    name: str
    repeat: int
    #: The file's contents with those of the suites that it includes, which `run.json` keeps.
    content: dict[str, Any]
    sweeps: list[Sweep] = field(default_factory=list)
    mixes: list[MixSweep] = field(default_factory=list)
    micro: list[MicroPoint] = field(default_factory=list)

    @property
    def count(self) -> int:
        """Points, before paths and transports are filled in."""
        return sum(each.count for each in (*self.sweeps, *self.mixes)) + len(self.micro)


def no_suite() -> Suite:
    """For a run that measures only what a workload needs."""
    return Suite("workload", DEFAULT_REPEAT, {})


def _parse_transports(text: str) -> str:
    return "|".join(map(parse_known_transport, text.split("|")))


def _parse_threads(text: str) -> Any:
    return AUTO if text.strip().lower() == AUTO else PARAMETER_BY_KEY["threads"].parse(text)


def parser_of(key: str) -> Callable[[str], Any]:
    special = {"transport": _parse_transports, "threads": _parse_threads}
    return special.get(key, PARAMETER_BY_KEY[key].parse)


def _read_axes(table: Table) -> dict[str, list[Any]]:
    return {
        parameter.column: list(dict.fromkeys(values))
        for key, parameter in PARAMETER_BY_KEY.items()
        if (values := table.values(key, parser_of(key)))
    }


def _require_complete(axes: dict[str, list[Any]], table: Table, *more_keys: str) -> None:
    for key in (*REQUIRED_KEYS, *more_keys):
        if PARAMETER_BY_KEY[key].column not in axes:
            table.refuse(key, f"missing. {PARAMETER_BY_KEY[key].help}")
    if "load" in axes["mode"] and ("rate_per_s" in axes) == ("load_share" in axes):
        table.refuse("rate", 'load mode needs either a rate ("100k/s") or a load ("50%"), not both')


def _read_sweep(table: Table, shared: Table) -> Sweep:
    axes = _read_axes(shared) | _read_axes(table)
    _require_complete(axes, table)
    return Sweep(axes, table.value("label", str) or shared.value("label", str))


def _read_mix(table: Table, shared: Table) -> MixSweep:
    table.allow(("name", "label", "split", "point", *PARAMETER_BY_KEY))
    axes = _read_axes(shared) | _read_axes(table)
    split = table.values("split", within(0.01, 1, parse_share, "1% to 100%")) or []
    points, completed = [], []
    for point in table.tables("point", MAX_MIX_POINTS):
        point.allow(PARAMETER_BY_KEY)
        own = {PARAMETER_BY_KEY[k].column: point.value(k, parser_of(k)) for k in point.content}
        whole = axes | {column: [value] for column, value in own.items()}
        _require_complete(whole, point, "path")
        if split and "send" in whole["op"] and "reply_bytes" not in whole:
            table.refuse("split", "a send that is held at a rate is answered: give it a reply")
        points.append(own)
        completed.append(whole)
    if len(points) < 2:
        table.refuse("point", "a mix needs two or more, each in a [[mix.point]]")
    if split and not any("throughput" in each["mode"] for each in completed):
        table.refuse("split", "only a point in throughput mode can be held at a share of its peak")
    for a, b in itertools.combinations(completed, 2):
        if a.keys() == b.keys() and all(set(a[column]) & set(b[column]) for column in a):
            table.refuse("point", "two points are the same. For more of one, raise its threads.")
    label = table.value("label", str) or shared.value("label", str)
    return MixSweep(axes, label, table.value("name", str) or "mix", points, split)


def _included(table: Table) -> Iterator[tuple[str, Table]]:
    """Built-in suites, files beside this one, or tables, which is how `run.json` has them."""
    given = table.content.get("include", [])
    if isinstance(given, list) and all(isinstance(each, dict) for each in given):
        yield from (("", each) for each in table.tables("include", MAX_INCLUDES))
        return
    for name in table.values("include", str) or ():
        beside = name if name in builtin_names("suites") else str(Path(table.file).parent / name)
        yield read_config(beside, "suites")


def parse_suite(default_name: str, table: Table, nesting: Iterator[int] | None = None) -> Suite:
    """`nesting` counts the suites included so far."""
    if "nodes" in table.content:
        table.refuse("nodes", "this is a testbed and not a suite. Pass it with --testbed.")
    table.allow(("name", "repeat", "label", *_PARTS, *PARAMETER_BY_KEY))
    name = table.value("name", str) or default_name
    repeat = int(table.value("repeat", REPEAT.parse) or DEFAULT_REPEAT)
    suite = Suite(name, repeat, {**table.content, "name": name})
    parts = table.tables("sweep", MAX_POINTS)
    for part in parts:
        part.allow(("label", *PARAMETER_BY_KEY))
    if not any(table.content.get(key) for key in _PARTS):
        parts = [table]
    elif not (parts or table.content.get("mix")):
        for key in table.content.keys() & {"label", *PARAMETER_BY_KEY}:
            table.refuse(key, "it applies to this file's own sweeps and mixes, and there are none")
    suite.sweeps = [_read_sweep(part, table) for part in parts]
    suite.mixes = [_read_mix(part, table) for part in table.tables("mix", MAX_POINTS)]
    for kind in _MICRO_KINDS:
        for part in table.tables(kind, MAX_MICRO_TABLES):
            suite.micro += parse_micro(kind, part)
    nesting, contents = nesting or itertools.count(1), []
    for included_name, included in _included(table):
        if next(nesting) > MAX_INCLUDES:
            table.refuse("include", f"more than {MAX_INCLUDES} suites, or one includes itself")
        other = parse_suite(included_name, included, nesting)
        suite.sweeps += other.sweeps
        suite.mixes += other.mixes
        suite.micro += other.micro
        contents.append(other.content)
    if contents:
        suite.content["include"] = contents
    if suite.count > MAX_POINTS:
        table.refuse("sweep", f"{suite.count:,} points, and the limit is {MAX_POINTS:,}")
    return suite


def load_suite(name_or_file: str) -> Suite:
    return parse_suite(*read_config(name_or_file, "suites"))
