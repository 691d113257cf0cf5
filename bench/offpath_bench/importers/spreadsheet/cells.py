"""Reads one cell as its column's type."""

import re
from collections.abc import Callable
from functools import partial

from offpath import units, words
from offpath.columns import METRICS, PARAMETER_BY_COLUMN, SPREADS, Value, parse_count
from offpath.text import read_cell
from offpath_bench.importers.device_name import parse_device
from offpath_bench.importers.spreadsheet.headings import Heading
from offpath_bench.importers.spreadsheet.numerals import Numerals

CellParser = Callable[[str], Value]

_FREE_TEXT = ("mix", "label", "reason", "testbed", "initiator", "target", "settings", "notes")
_ABSENT = frozenset(("-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a", "#n/a", "na", "nan", "null"))
_PATH_LINK = re.compile(r"\s*(?:-+>|[-_/>\N{EN DASH}\N{EM DASH}\N{RIGHTWARDS ARROW}]| to )\s*|\s+")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_LARGEST = 2.0**63
_MAX_VALUE_LENGTH = 80


def _parse_text(text: str) -> str:
    return read_cell(text).replace("\N{NO-BREAK SPACE}", " ")


def _parse_path(text: str) -> str:
    return words.parse_path(_PATH_LINK.sub("-", " ".join(text.split())))


def _parse_positive_count(text: str) -> int:
    count = parse_count(re.sub(r"\.0+$", "", text))
    if not count:
        raise ValueError("it must be 1 or more; leave it empty if it is not known")
    return count


def _parse_plain_number(text: str) -> float:
    number = text.removesuffix("%").strip()
    if not _NUMBER.fullmatch(number):
        raise ValueError(f'"{text}" is not a number')
    return float(number) / (100 if text.endswith("%") else 1)


_parse_flag = PARAMETER_BY_COLUMN["bidirectional"].parser
_WORDS: dict[str, CellParser] = {
    **{name: each.parser for name, each in PARAMETER_BY_COLUMN.items() if not each.limits},
    "path": _parse_path,
    "kind": partial(words.parse_word, valid=words.KINDS),
    "source": partial(words.parse_word, valid=words.SOURCES),
    "status": partial(words.parse_word, valid=words.STATUSES),
    "device": parse_device,
    "oversubscribed": _parse_flag,
    "suspect": _parse_flag,
    "smartnic": str,
}


def holds_numbers(column: str) -> bool:
    return column not in _WORDS and column not in _FREE_TEXT


def _quantity_parser(column: str) -> Callable[[str], float]:
    """Without the limits of our own benchmarks: another tool may have gone further."""
    if column.endswith("_ns"):
        return units.parse_duration
    if column.endswith("bytes_per_s"):
        return units.parse_bandwidth
    if column.endswith("_per_s"):
        return units.parse_rate
    if column.endswith("_bytes"):
        return units.parse_size
    is_real = column in METRICS or column in ("load_share", *SPREADS)
    return _parse_plain_number if is_real else _parse_positive_count


def _number_parser(heading: Heading, numerals: Numerals) -> CellParser:
    parse = _quantity_parser(heading.column)
    whole = parse in (units.parse_size, _parse_positive_count) and not heading.unit
    # Most cells are plain numbers in the column's own unit, and skip the unit tables.
    as_stored = not whole and heading.unit in ("", "ns", "B/s")

    def parse_number(cell: str) -> Value:
        if cell.isascii() and cell.isdigit() and as_stored and len(cell) < 19:
            return int(cell)
        if cell.startswith("-"):
            raise ValueError(f'"{cell}" is negative')
        text = numerals.plain(cell, whole)
        if _NUMBER.fullmatch(text):
            value = float(text) if as_stored else parse(text + (heading.unit or ""))
        else:
            value = parse(text)
        if value >= _LARGEST:
            raise ValueError(f'"{cell}" is too large')
        return int(value) if value == int(value) else value

    return parse_number


def cell_parser(heading: Heading, numerals: Numerals) -> CellParser:
    """Takes a stripped cell that is not empty. Gives None for `n/a`; raises `ValueError`."""
    if heading.column in _FREE_TEXT:
        return _parse_text
    parse = _WORDS.get(heading.column) or _number_parser(heading, numerals)

    def parse_value(cell: str) -> Value:
        if len(cell) > _MAX_VALUE_LENGTH:
            raise ValueError(f'"{cell[:40]}..." is too long')
        # A leading quote is how a spreadsheet marks a cell as text.
        return None if cell.lower() in _ABSENT else parse(cell.removeprefix("'"))

    return parse_value
