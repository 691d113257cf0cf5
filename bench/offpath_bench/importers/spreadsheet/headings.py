"""Which column a heading stands for, whatever its letter case, punctuation or unit."""

import re
from typing import NamedTuple

from offpath import units
from offpath.columns import COLUMNS

REQUIRED = ("path", "transport", "op", "mode", "size_bytes")
#: A row that is `ok` needs one of these.
FIGURES = ("p50_ns", "p99_ns", "mean_ns", "ops_per_s", "bytes_per_s")


class Heading(NamedTuple):
    column: str
    #: What a bare number in this column counts; None if each cell has to say.
    unit: str | None


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower().replace("/", "per"))


def _own_unit(column: str) -> str:
    return "ns" if column.endswith("_ns") else "B/s" if column.endswith("bytes_per_s") else ""


_EXACT = {
    **{_letters(column): column for column in COLUMNS},
    **{_letters(column + "ec"): column for column in COLUMNS if column.endswith("_per_s")},
    "operation": "op",
}
#: Names that leave the unit to the rest of the heading, or to the cells.
_STEMS = {
    **{_letters(c.rpartition("_")[0]): c for c in COLUMNS if c.endswith(("_ns", "_bytes"))},
    "median": "p50_ns",
    "bandwidth": "bytes_per_s",
}
_WITH_UNIT = re.compile(r"(.+?)[\s_(\[]+([^\s_()\[\]]+)[)\]]?")
_UNIT_SPELLINGS = {"usec": "us", "msec": "ms", "nsec": "ns", "gbps": "Gbps", "mbps": "Mbps"}


def _is_unit_of(column: str, unit: str) -> bool:
    parsers = {"ns": units.parse_duration, "B/s": units.parse_bandwidth, "": units.parse_size}
    try:
        parsers[_own_unit(column)](f"1 {unit}")
    except ValueError:
        return False
    return True


def parse_heading(text: str) -> Heading | None:
    text = text.strip()[:80]
    name = _letters(text)
    if name in _EXACT:
        return Heading(_EXACT[name], _own_unit(_EXACT[name]))
    if name in _STEMS:
        return Heading(_STEMS[name], None if _own_unit(_STEMS[name]) else "")
    found = _WITH_UNIT.fullmatch(text)
    if found and _letters(found[1]) in _STEMS:
        column, unit = _STEMS[_letters(found[1])], _UNIT_SPELLINGS.get(found[2], found[2])
        if _is_unit_of(column, unit):
            return Heading(column, unit)
    return None
