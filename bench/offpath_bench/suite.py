"""Suites: cross products of parameters."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from offpath import words
from offpath.columns import PARAMETER_BY_KEY, Parameter, parse_count
from offpath_bench.config_file import Table, read_config
from offpath_bench.request import Request, inapplicable
from offpath_bench.testbed import parse_known_transport

MAX_POINTS = 100_000
DEFAULT_REPEAT = 3
REPEAT = Parameter("repeat", "repeat", parse_count, "", (1, 1000))
REQUIRED_KEYS = ("op", "mode", "size")


@dataclass(frozen=True)
class Sweep:
    #: The values of each given parameter, by column. Path and transport may be left to the testbed.
    axes: dict[str, list[Any]]
    label: str | None


@dataclass(frozen=True)
class Suite:
    name: str
    sweeps: list[Sweep]
    repeat: int
    #: The file's contents, which `run.json` keeps.
    content: dict[str, Any]


def parser_of(key: str) -> Callable[[str], Any]:
    return parse_known_transport if key == "transport" else PARAMETER_BY_KEY[key].parse


def _read_axes(table: Table) -> dict[str, list[Any]]:
    return {
        parameter.column: list(dict.fromkeys(values))
        for key, parameter in PARAMETER_BY_KEY.items()
        if (values := table.values(key, parser_of(key)))
    }


def _read_sweep(table: Table, shared: Table) -> Sweep:
    axes = _read_axes(shared) | _read_axes(table)
    for key in REQUIRED_KEYS:
        if PARAMETER_BY_KEY[key].column not in axes:
            table.refuse(key, f"missing. {PARAMETER_BY_KEY[key].help}")
    if "load" in axes["mode"] and ("rate_per_s" in axes) == ("load_share" in axes):
        table.refuse("rate", 'load mode needs either a rate ("100k/s") or a load ("50%"), not both')
    return Sweep(axes, table.value("label", str) or shared.value("label", str))


def parse_suite(default_name: str, table: Table) -> Suite:
    if "nodes" in table.content:
        table.refuse("nodes", "this is a testbed and not a suite. Pass it with --testbed.")
    table.allow(("name", "repeat", "label", "sweep", *PARAMETER_BY_KEY))
    listed = table.content.get("sweep", [])
    parts = [
        Table(content, table.file, f"sweep[{number}].")
        for number, content in enumerate(listed if isinstance(listed, list) else [listed], 1)
    ]
    for part in parts:
        part.allow(("label", *PARAMETER_BY_KEY))
    sweeps = [_read_sweep(part, table) for part in parts or [table]]
    points = sum(math.prod(map(len, sweep.axes.values())) for sweep in sweeps)
    if points > MAX_POINTS:
        table.refuse("sweep", f"{points:,} points, and the limit is {MAX_POINTS:,}")
    name = table.value("name", str) or default_name
    repeat = int(table.value("repeat", REPEAT.parse) or DEFAULT_REPEAT)
    return Suite(name, sweeps, repeat, {**table.content, "name": name})


def load_suite(name_or_file: str) -> Suite:
    return parse_suite(*read_config(name_or_file, "suites"))


def default_paths(roles: Sequence[str]) -> list[str]:
    """The card's paths that a testbed has; else all between its nodes."""
    on_card = [path for path in words.CARD_PATHS if set(path.split("-")) <= set(roles)]
    return on_card or list(map("-".join, itertools.permutations(roles, 2)))


def paths_of(sweep: Sweep, roles: Sequence[str]) -> list[str]:
    return sweep.axes.get("path") or default_paths(roles)


def requests_of(sweep: Sweep, path: str, transport: str) -> Iterator[Request]:
    axes = sweep.axes | {"path": [path], "transport": [transport]}
    for values in itertools.product(*axes.values()):
        asked = dict(zip(axes, values, strict=True))
        for column in inapplicable(asked):
            del asked[column]
        yield Request(asked, sweep.label)


def expand(
    suite: Suite, roles: Sequence[str], transports_of: Callable[[str], Sequence[str]]
) -> list[Request]:
    """Each distinct point once. Those of one path and transport stay together, to share links."""
    grouped: dict[tuple[str, str], dict[str, Request]] = {}
    for sweep in suite.sweeps:
        for path in paths_of(sweep, roles):
            for transport in sweep.axes.get("transport") or transports_of(path):
                group = grouped.setdefault((path, transport), {})
                group.update((each.id, each) for each in requests_of(sweep, path, transport))
    return [request for group in grouped.values() for request in group.values()]
