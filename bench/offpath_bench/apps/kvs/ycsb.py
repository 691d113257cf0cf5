"""YCSB's core workloads, by letter or from their properties."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeVar

from offpath import units, words
from offpath.app_columns import DISTRIBUTIONS
from offpath.columns import PARAMETER_BY_COLUMN, parse_flag
from offpath.errors import InputError
from offpath.parameter import parse_count, parse_number
from offpath.tables import within
from offpath_bench.apps.kvs.properties import Property, read_properties
from offpath_bench.apps.kvs.traffic import Traffic, write_ratio
from offpath_paths.planning.kvs_workload import VALUE_SIZE, Settings

_ZIPFIAN_CONSTANT = 0.99
_MAX_NAMED = 12
_NO_SCANS = "the store is a hash table, and has no scans"

_OPERATIONS = {
    "read": "readproportion",
    "update": "updateproportion",
    "insert": "insertproportion",
    "read_modify_write": "readmodifywriteproportion",
}
_DEFAULTS = {
    **dict.fromkeys((*_OPERATIONS.values(), "scanproportion"), "0"),
    "readproportion": "0.95",
    "updateproportion": "0.05",
    "requestdistribution": "uniform",
    "fieldcount": "10",
    "fieldlength": "100",
    "fieldlengthdistribution": "constant",
    "readallfields": "true",
    "writeallfields": "false",
    "insertstart": "0",
    "workload": "CoreWorkload",
}
_CORE = {
    "recordcount": "1000",
    "requestdistribution": "zipfian",
    "updateproportion": "0",
    "writeallfields": "true",
}
_LETTERS = {
    "a": {"readproportion": "0.5", "updateproportion": "0.5"},
    "b": {"readproportion": "0.95", "updateproportion": "0.05"},
    "c": {"readproportion": "1"},
    "d": {"readproportion": "0.95", "insertproportion": "0.05", "requestdistribution": "latest"},
    "f": {"readproportion": "0.5", "readmodifywriteproportion": "0.5"},
}
#: What YCSB would heed, and what counts here instead.
_REPLACED = {
    **dict.fromkeys(("operationcount", "maxexecutiontime"), "each point runs for --duration"),
    "threadcount": "--threads and --depth say how many ops are in flight",
    "target": "--rate sets the rate of load mode",
    "insertcount": "all records are loaded and used",
    "zeropadding": "--key-size sets the length of keys",
}
#: They concern names, YCSB's own output, or what is refused anyway. Values are always verified.
_IMMATERIAL = (
    *("table", "fieldnameprefix", "insertorder", "readallfieldsbyname", "dataintegrity"),
    *("minfieldlength", "fieldlengthhistogram", "hotspot", "exponential.", "core_workload_"),
    *("minscanlength", "maxscan", "scanlengthdistribution", "scanoptimelimit", "discardscanned"),
    *("db", "dotransactions", "export", "status", "label", "measurement", "histogram."),
    *("hdrhistogram.", "timeseries.", "reportlatency", "latencytrackederrors", "htrace."),
)
_HEEDED = (*_DEFAULTS, "recordcount")

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class _Source(NamedTuple):
    label: str
    given: dict[str, Property]


class _Properties:
    def __init__(self, given: dict[str, Property], name: str) -> None:
        self.given, self.name = given, name

    def where(self, key: str) -> str:
        return f"{self.given[key].origin if key in self.given else self.name}: {key}"

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise InputError(f"{self.where(key)}: {problem}")

    def value(self, key: str, parse: Callable[[str], _T]) -> _T:
        if key not in self.given and key not in _DEFAULTS:
            self.refuse(key, f"missing. Add it, or give -p {key}=N.")
        text = self.given[key].value if key in self.given else _DEFAULTS[key]
        try:
            return parse(text)
        except ValueError as error:
            hint = ". A comment needs a line of its own." if "#" in text else ""
            self.refuse(key, f"{str(error).rstrip('.')}{hint}")


def _file(name: str, problem: str) -> _Source:
    try:
        return _Source(Path(name).name, read_properties(Path(name)))
    except OSError as error:
        raise InputError(f"{problem}: {error.strerror}") from None


def _workload(name: str) -> _Source:
    """As with any built-in name, a letter comes before a file."""
    letter, flag = name.lower(), f"--workload {name}"
    if letter not in (*_LETTERS, "e"):
        problem = f'"{name}" is not one of the workloads {", ".join(_LETTERS)}'
        return _file(name, f"{problem}, and cannot be read as a file")
    if Path(name).is_file():
        _log.warning("%s is YCSB's own. For the file of that name, give ./%s", flag, name)
    if letter == "e":
        raise InputError(f"{flag}: workload E is made of scans, and {_NO_SCANS}")
    given = {key: Property(value, flag) for key, value in (_CORE | _LETTERS[letter]).items()}
    return _Source(f"YCSB {name.upper()}", given)


def _override(typed: str) -> tuple[str, Property]:
    key, equals, value = typed.partition("=")
    if not key.strip() or not equals:
        raise InputError(f'-p takes a property such as recordcount=1000, not "{typed}"')
    return key.strip(), Property(value.strip(), "-p")


def _require_supported(properties: _Properties) -> None:
    if (name := properties.value("workload", str)).rpartition(".")[2] != "CoreWorkload":
        properties.refuse("workload", f"only YCSB's CoreWorkload can be run, not {name[:100]}")
    if properties.value("scanproportion", parse_number):
        properties.refuse("scanproportion", f"it must be 0: {_NO_SCANS}")
    if properties.value("fieldlengthdistribution", str.lower) != "constant":
        properties.refuse("fieldlengthdistribution", "it must be constant: values have one size")
    if properties.value("insertstart", parse_count):
        properties.refuse("insertstart", "it must be 0: all records are loaded and used")


def _warn_of_partial_records(properties: _Properties, operations: dict[str, float]) -> None:
    for key, op in (("readallfields", "read"), ("writeallfields", "update")):
        is_used = operations[op] or operations["read_modify_write"]
        if not properties.value(key, parse_flag) and is_used:
            taken = f"is taken as true: a record is one value, and each {op} moves all of it"
            _log.warning("%s %s", properties.where(key), taken)


def _warn_of_unheeded(properties: _Properties) -> None:
    for key in filter(_REPLACED.__contains__, properties.given):
        _log.warning("%s is not used: %s", properties.where(key), _REPLACED[key])
    known = {*_HEEDED, *_REPLACED}
    unknown = [k for k in properties.given if k not in known and not k.startswith(_IMMATERIAL)]
    for key in unknown[:_MAX_NAMED]:
        near = "".join(f' Did you mean "{k}"?' for k in get_close_matches(key.lower(), known, 1))
        _log.warning("%s is unknown, and is not used.%s", properties.where(key)[:300], near)
    if unknown[_MAX_NAMED:]:
        _log.warning("%d more properties are unknown, and not used", len(unknown) - _MAX_NAMED)


def _operations(properties: _Properties) -> dict[str, float]:
    """As in YCSB, the proportions are weights."""
    parse = within(0, 1e9, parse_number, "0 or more")
    weights: dict[str, float] = {n: properties.value(key, parse) for n, key in _OPERATIONS.items()}
    if not (total := sum(weights.values())):
        properties.refuse("readproportion", "every proportion is 0")
    if not math.isclose(total, 1, rel_tol=1e-3):
        terms = (
            f"{key} {weights[name]:g}{'' if key in properties.given else ' by default'}"
            for name, key in _OPERATIONS.items()
            if weights[name]
        )
        _log.warning("the proportions add up to %g, and are scaled: %s", total, ", ".join(terms))
    return {name: weight / total for name, weight in weights.items()}


def _distribution(text: str) -> str:
    if text in ("hotspot", "sequential", "exponential"):
        raise ValueError(f"{text} is not supported, only {', '.join(DISTRIBUTIONS)}")
    return words.parse_word(text, DISTRIBUTIONS)


def read_ycsb(
    workload: str | None, files: Sequence[str], overrides: Sequence[str], store: Settings
) -> Traffic:
    """`workload` is a letter or a file. Later properties win. `store` has what YCSB leaves open."""
    sources = [] if workload is None else [_workload(workload)]
    sources += [_file(name, f'-P: cannot read "{name}"') for name in files]
    given = {key: value for source in sources for key, value in source.given.items()}
    typed = ", ".join(filter(None, (workload, *files))) or "-p"
    properties = _Properties(given | dict(map(_override, overrides)), typed)
    _require_supported(properties)
    count = partial(properties.value, parse=within(1, math.inf, parse_count, "1 or more"))
    fields, length = count("fieldcount"), count("fieldlength")
    _warn_of_unheeded(properties)
    try:
        value_bytes = int(VALUE_SIZE.parse(str(fields * length)))
    except ValueError:
        size = f"{fields} x {units.format_size(length)}"
        properties.refuse("fieldlength", f"a record of {size} is not {VALUE_SIZE.range_text}")
    keys = int(properties.value("recordcount", PARAMETER_BY_COLUMN["keys"].parse))
    distribution = properties.value("requestdistribution", _distribution)
    operations = _operations(properties)
    if fields > 1:
        _warn_of_partial_records(properties, operations)
    settings = replace(
        store,
        keys=keys,
        value_bytes=value_bytes,
        skew=0 if distribution == "uniform" else _ZIPFIAN_CONSTANT,
        write_ratio=write_ratio(operations),
    )
    label = " + ".join(source.label for source in sources)
    return Traffic(settings, operations, distribution == "latest", label or None)
