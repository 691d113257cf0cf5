"""The header and the rows of perftest's results table."""

import re
from typing import NamedTuple

from offpath_bench.importers.perftest.report import setting_name

#: perftest's "MB/sec" has always been 2^20 bytes, while its "Gb/sec" is decimal.
MEBIBYTES = float(2**20)
GIGABITS = 1e9 / 8

_COLUMN = re.compile(
    r"\s*(#\s?bytes|#iterations|#sl|t_(?:min|max|typical|avg|stdev)|99(?:\.9)?% percentile"
    r"|tps average|BW (?:peak|average|Port[12])|MsgRate(?: Port[12])?|CPU_Util)"
    r"(?: ?\[([^\]]*)\])?",
    re.IGNORECASE,
)
_BANDWIDTH_UNITS = {"mb/sec": MEBIBYTES, "mib/sec": MEBIBYTES, "gb/sec": GIGABITS}
_OTHER_UNITS = ("", "usec", "mpps", "%")
_SYNONYMS = {
    "99_percentile": "percentile_99",
    "99_9_percentile": "percentile_99_9",
    "msgsize": "bytes",
    "n_iterations": "iterations",
}
_NUMBER = re.compile(r"\s*(\d{1,20}(?:\.\d{1,12})?(?![\d.,])|-?nan\b|-?inf\b)")
_ROW_START = re.compile(r"\d+(\s+\d+(\s+-?(\d|nan|inf).*)?)?")


class Header(NamedTuple):
    columns: tuple[str, ...]
    bandwidth_unit: float | None


def column_name(printed: str) -> str:
    """One spelling for a column of the text table and its key in the JSON."""
    name = setting_name(printed)
    return _SYNONYMS.get(name, name)


def is_measurement(columns: tuple[str, ...]) -> bool:
    return "bytes" in columns and bool({"bw_average", "t_typical", "t_avg"} & set(columns))


def parse_header(line: str) -> Header:
    """Raises `ValueError` for a column or a unit that perftest is not known to print."""
    columns, bandwidth_unit, position = [], None, 0
    while found := _COLUMN.match(line, position):
        columns.append(column_name(found[1]))
        unit = (found[2] or "").lower()
        if unit not in (*_BANDWIDTH_UNITS, *_OTHER_UNITS):
            raise ValueError(f'the unit "{found[2]}" is not one that perftest is known to print')
        bandwidth_unit = _BANDWIDTH_UNITS.get(unit, bandwidth_unit)
        position = found.end()
    if not is_measurement(tuple(columns)):
        raise ValueError(f'the header "{line[:120]}" has no latency or average bandwidth column')
    if position < len(line):
        raise ValueError(f'the header has an unknown column: "{line[position:].strip()[:60]}"')
    return Header(tuple(columns), bandwidth_unit)


def looks_like_row(line: str) -> bool:
    """True for a whole row and for the start of one."""
    return bool(_ROW_START.fullmatch(line))


def split_row(line: str) -> tuple[list[str], str]:
    """A row's numbers, and any message that stderr wrote onto the end of it."""
    numbers, position = [], 0
    while found := _NUMBER.match(line, position):
        numbers.append(found[1])
        position = found.end()
    return numbers, line[position:].strip()


def is_cut_short(columns: tuple[str, ...], numbers: list[str]) -> bool:
    """Whether a row's last number lacks decimals that perftest always prints."""
    column, number = columns[: len(numbers)][-1], numbers[-1]
    decimals = 6 if column.startswith("msgrate") else 2
    return number[0].isdigit() and len(number.partition(".")[2]) < decimals
