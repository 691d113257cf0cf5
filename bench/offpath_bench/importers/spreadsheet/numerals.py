"""Numbers as different countries write them: `1,234.5`, `1.234,5`, `1 234,5`."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

_QUANTITY = re.compile(r"\+?([\d.,]+)(.*)", re.DOTALL)
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'_\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
#: One mark and three digits after it: a fraction in one country, thousands in another.
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN_WITH = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?"),
}


def _split(cell: str) -> tuple[str, str] | None:
    found = _QUANTITY.match(_GROUPING_SPACE.sub("", cell))
    return (found[1], found[2]) if found else None


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(digits)]


class Numerals:
    """One file's way of writing numbers."""

    def __init__(self, separator: str, number_cells: Callable[[], Iterable[str]]) -> None:
        self._separator = separator
        self._number_cells = number_cells

    @cached_property
    def _marks_in_use(self) -> set[str]:
        """The decimal marks that the file's unambiguous numbers show."""
        marks = set()
        for cell in self._number_cells():
            # Once a decimal point is known, another number with one point tells nothing new.
            if "," in cell or cell.count(".") > ("." in marks):
                parts = _split(cell)
                possible = _possible_marks(parts[0]) if parts else []
                if len(possible) == 1:
                    marks.add(possible[0])
        return marks

    def _settle(self, digits: str, unit: str, whole: bool) -> str:
        if len(self._marks_in_use) == 1:
            return next(iter(self._marks_in_use))
        if whole and not unit and not digits.endswith("000"):
            return "." if "," in digits else ","
        # Where the comma is the decimal mark, it is never the separator.
        if "." in digits and self._separator == "," and not self._marks_in_use:
            return "."
        thousands, fraction = re.sub("[.,]", "", digits), digits.replace(",", ".")
        raise ValueError(
            f'"{digits}{unit}" can mean {thousands} or {fraction}. Write {thousands} or {fraction}0'
        )

    def plain(self, cell: str, whole: bool) -> str:
        """`cell` with a decimal point and no grouping. `whole` says that it can have no fraction.

        Raises `ValueError` if it is ambiguous. What is no number at all is returned as it is.
        """
        parts = _split(cell)
        marks = _possible_marks(parts[0]) if parts else []
        if not (parts and marks):
            return cell
        digits, unit = parts
        if not _AMBIGUOUS.fullmatch(digits):
            mark = marks[0]
        elif unit[:1] in ("e", "E"):
            mark = digits[-4]
        else:
            mark = self._settle(digits, unit, whole)
        grouping = "," if mark == "." else "."
        return digits.replace(grouping, "").replace(mark, ".") + unit
