"""The runs' machine context as tables, whatever keys it has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from offpath import units
from offpath.records import Run
from offpath_plot.wording import one_line

_MAX_NODES = 16
_MAX_FACTS = 120
_MAX_DEPTH = 3
_MAX_TEXT = 300
_ACRONYMS = {w.lower(): w for w in ("CPU", "CPUs", "OS", "MTU", "NUMA", "PCIe", "RDMA")}


@dataclass(frozen=True)
class MachineTable:
    caption: str
    nodes: list[str]
    #: A fact's name, and its value on each node; or one value, if they all agree.
    facts: list[tuple[str, list[str]]]
    left_out: int


def _name(key: str) -> str:
    bare = key.removesuffix("_bytes").removesuffix("_bits_per_s")
    return " ".join(_ACRONYMS.get(word, word) for word in bare.split("_"))


def _value(key: str, value: object) -> str:
    if isinstance(value, list | dict):
        return ", ".join(map(str, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float) and 0 <= value < 2**63:
        if key.endswith("_bits_per_s"):
            return units.format_bandwidth(value / 8)
        if key.endswith("_bytes"):
            return f"{value / 2**30:.1f}GiB" if value > 2**30 else units.format_size(value)
    return str(value)


def _facts(context: Mapping[str, object], within: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for key, value in context.items():
        # Names in a mapping, such as libraries and variables, are data and stay as they are.
        place = (*within, key if within and not key.islower() else _name(key))
        deeper = value and len(place) < _MAX_DEPTH
        if deeper and isinstance(value, dict):
            yield from _facts(value, place)
        elif deeper and isinstance(value, list) and all(isinstance(v, dict) for v in value):
            for number, item in enumerate(value, 1):
                yield from _facts(item, (*within, f"{place[-1]} {number}"))
        elif value is not None:
            yield one_line(": ".join(place), _MAX_TEXT), one_line(_value(key, value), _MAX_TEXT)


def facts_of(context: Mapping[str, object]) -> dict[str, str]:
    return dict(_facts(context, ()))


def machine_table(run: Run) -> MachineTable:
    nodes = dict(list(run.nodes.items())[:_MAX_NODES])
    described = list(map(facts_of, nodes.values()))
    names = list(dict.fromkeys(name for facts in described for name in facts))
    rows = []
    for name in names[:_MAX_FACTS]:
        values = [facts.get(name, "") for facts in described]
        rows.append((name, values[:1] if len(set(values)) == 1 else values))
    caption = [f"offpath {run.origin} of {run.created}, version {run.offpath}"]
    for part, content in (("testbed", run.testbed), ("suite", run.suite)):
        if content and content.get("name"):
            caption.append(f"{part} {content['name']}")
    if run.inputs:
        caption.append(f"from {', '.join(run.inputs)}")
    left_out = len(run.nodes) - len(nodes) + len(names) - len(rows)
    return MachineTable(one_line("; ".join(caption), 2 * _MAX_TEXT), list(nodes), rows, left_out)
