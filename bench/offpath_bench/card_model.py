"""Card files: the structure of an emulated card."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from offpath import units, words
from offpath.parameter import parse_count, parse_number
from offpath.tables import Table, within
from offpath_bench.config_file import builtin_names, read_config

MAX_ANOMALIES = 64

_Parser = Callable[[str], Any]


_TIME = within(0, 1e6, units.parse_duration, "0 to 1ms")
_WORK = within(1, 1e6, units.parse_duration, "1ns to 1ms")
_BANDWIDTH = within(1e6, 1e12, units.parse_bandwidth, "8Mb/s to 8000Gb/s")
_PACKET = within(64, 2**20, units.parse_size, "64B to 1MiB")
_HEADER = within(0, 1024, units.parse_size, "0 to 1KiB")
_SOME = within(1, 1024, parse_count, "1 to 1024")
_ANY = within(0, 1024, parse_count, "0 to 1024")
_SIZE = within(0, 2**30, units.parse_size, "0 to 1GiB")
_SOME_SIZE = within(1, 2**30, units.parse_size, "1B to 1GiB")
_CPU = {"cores": _SOME, "per_op": _WORK, "per_doorbell": _TIME, "per_receive": _TIME}
_MACHINE = {
    **_CPU,
    **dict.fromkeys(("receive_delay", "memory_delay", "switch_delay"), _TIME),
    **{"pcie_mtu": _PACKET, "banks": _ANY, "bank_size": _PACKET},
    **dict.fromkeys(("bank_read", "bank_write"), _TIME),
}
_WITHOUT_BANKS = {"banks": 0, "bank_size": 64, "bank_read": 0, "bank_write": 0}
_OPTIONAL = ("deflate_rate",)
SECTIONS: dict[str, dict[str, _Parser]] = {
    "link": {
        "rate": _BANDWIDTH,
        "delay": _TIME,
        "mtu": _PACKET,
        "header": _HEADER,
        "window": within(2**14, 2**24, units.parse_size, "16KiB to 16MiB"),
    },
    "nic": {
        "cores": _SOME,
        "reserved_cores": _ANY,
        "per_request": _WORK,
        "overlap": _SOME,
        "requests_per_fetch": _SOME,
        "pcie_packets": within(1e3, 1e11, units.parse_rate, "1k/s to 100G/s"),
    },
    "pcie": {
        "rate": _BANDWIDTH,
        "delay": within(50, 1e6, units.parse_duration, "50ns to 1ms"),
        "header": _HEADER,
    },
    "dma": {"per_request": _WORK, "rate": _BANDWIDTH, "delay": _TIME, "per_doorbell": _TIME},
    "client": _CPU,
    "host": _MACHINE,
    "soc": {**_MACHINE, "deflate_rate": _BANDWIDTH},
}
CONDITIONS: dict[str, _Parser] = {
    "transport": partial(words.parse_word, valid=words.EMULATED_TRANSPORTS),
    "op": partial(words.parse_word, valid=words.OPS),
    "size_above": _SIZE,
    "size_up_to": _SOME_SIZE,
    "queue_pairs_above": _ANY,
    "batch_above": _ANY,
}


@dataclass(frozen=True)
class CardModel:
    #: As the agent takes it: bytes, nanoseconds and per-second rates.
    spec: dict[str, Any]
    #: The file's contents, which `run.json` keeps.
    content: dict[str, Any]

    @property
    def slowdown(self) -> float:
        return float(self.spec["slowdown"])

    def cores(self, role: str) -> int:
        return int(self.spec["host" if role == "baseline" else role]["cores"])


def _required(table: Table, key: str, parse: _Parser) -> Any:
    if key not in table.content:
        table.refuse(key, "missing")
    return table.value(key, parse)


def _read_section(table: Table, parsers: dict[str, _Parser]) -> dict[str, Any]:
    table.allow(parsers)
    parsers = {k: parse for k, parse in parsers.items() if k in table.content or k not in _OPTIONAL}
    unbanked = _WITHOUT_BANKS if "banks" in parsers and not table.value("banks", _ANY) else {}
    return unbanked | {k: _required(table, k, p) for k, p in parsers.items() if k not in unbanked}


def _parse_card_path(text: str) -> str:
    path = words.parse_path(text)
    if not set(path.split("-")) <= set(words.ROLES):
        raise ValueError(f'"{text}" is not a path of one card')
    return path


def _read_anomaly(table: Table) -> list[dict[str, Any]]:
    table.allow(("name", "cost", "path", "beside", *CONDITIONS))
    _required(table, "name", str)
    fields = {k: table.value(k, parse) for k, parse in CONDITIONS.items() if k in table.content}
    if (fields.get("size_above") or 0) >= (fields.get("size_up_to") or math.inf):
        table.refuse("size_up_to", "it must be more than size_above")
    fields["cost"] = _required(table, "cost", within(1, 1000, parse_number, "1 to 1000"))
    if beside := table.value("beside", _parse_card_path):
        fields["beside"] = beside.split("-")
    paths = dict.fromkeys(table.values("path", _parse_card_path) or ())
    ends = [dict(zip(("from", "to"), path.split("-"), strict=True)) for path in paths]
    return [fields | each for each in ends or [{}]]


def parse_card(table: Table) -> CardModel:
    table.allow(("slowdown", "anomaly", *SECTIONS))
    spec: dict[str, Any] = {n: _read_section(table.table(n), p) for n, p in SECTIONS.items()}
    if 2 * spec["nic"]["reserved_cores"] >= spec["nic"]["cores"]:
        table.table("nic").refuse("reserved_cores", "host and SoC each have these, so none is left")
    spec["slowdown"] = _required(table, "slowdown", within(1, 1000, parse_number, "1 to 1000"))
    anomalies = table.tables("anomaly", MAX_ANOMALIES)
    spec["anomaly"] = [each for listed in anomalies for each in _read_anomaly(listed)]
    return CardModel(spec, table.content)


def card_of(testbed: Table) -> CardModel | None:
    """A testbed's `card_model`: a built-in name, a file beside the testbed's, or a table."""
    if isinstance(testbed.content.get("card_model"), dict):
        return parse_card(testbed.table("card_model"))
    if (name := testbed.value("card_model", str)) is None:
        return None
    beside = name if name in builtin_names("cards") else str(Path(testbed.file).parent / name)
    return parse_card(read_config(beside, "cards")[1])
