"""Finds the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from offpath_bench.importers.input_file import UnreadableError, read_text
from offpath_bench.importers.spreadsheet.headings import FIGURES, REQUIRED, Heading, parse_heading

MAX_LINES = 1_000_000
MAX_COLUMNS = 1000

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_MAX_HEADER_LENGTH = 2**16
#: A line drawn under the header, or the fence around a table pasted from Markdown.
_RULE = re.compile(r"[-=:+ ]*|```\w*")


class _Header(NamedTuple):
    known: int
    line: int
    separator: str
    names: list[str]


def _header_candidates(text: str) -> Iterator[_Header]:
    for number, line in enumerate(text.split("\n", _LINES_ABOVE_HEADER + 1)[:-1], 1):
        for separator in _SEPARATORS:
            cells = csv.reader(
                [line[:_MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True
            )
            names = [name.strip() for name in next(cells, [])]
            known = {heading for heading in map(parse_heading, names[:MAX_COLUMNS]) if heading}
            yield _Header(len(known), number, separator, names)


class Sheet:
    """Raises `UnreadableError` unless the file has a header with the columns that a point needs."""

    def __init__(self, file: Path) -> None:
        self.file = file
        text = read_text(file, MAX_LINES, strict=True)
        self._ends_in_newline = text.endswith("\n")
        self._text = text if self._ends_in_newline else text + "\n"
        self._header = max(_header_candidates(self._text), key=lambda header: header.known)
        self.separator = self._header.separator
        #: As the file spells them.
        self.names = self._header.names
        if len(self.names) > MAX_COLUMNS:
            raise self._bad_header(f"more than {MAX_COLUMNS:,} columns")
        #: By position; None for a column that offpath does not have.
        self.headings: list[Heading | None] = [parse_heading(name) for name in self.names]
        self.unknown_names = [
            name
            for name, heading in zip(self.names, self.headings, strict=True)
            if name and not heading
        ]
        #: Lines under the header that hold a remark and no row.
        self.remark_lines: set[int] = set()
        self._check_header()

    def _bad_header(self, cause: str) -> UnreadableError:
        return UnreadableError(self.file, cause, self._header.line)

    def _check_header(self) -> None:
        needs = f"It needs {', '.join(REQUIRED)} and one of {', '.join(FIGURES)}."
        if self._header.known < 2:
            cause = "no header, with commas, semicolons or tabs between its names"
            raise UnreadableError(self.file, f"{cause}. {needs}")
        columns = Counter(heading.column for heading in self.headings if heading)
        for column, count in columns.items():
            if count > 1:
                raise self._bad_header(f"{count} columns stand for {column}. Keep one.")
        missing = [column for column in REQUIRED if column not in columns]
        if not missing and not any(figure in columns for figure in FIGURES):
            raise self._bad_header(f"the header has no figure. {needs}")
        if missing:
            near = get_close_matches(missing[0], self.unknown_names, n=1)
            hint = f' Is "{near[0]}" meant to be {missing[0]}?' if near else ""
            raise self._bad_header(f"the header lacks {', '.join(missing)}.{hint} {needs}")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        above = self._header.line
        lines = islice(io.StringIO(self._text), above, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = above + 1
        try:
            for cells in reader:
                # An open quote would otherwise swallow every row under it without a word.
                if reader.line_num + above > line and any(map(self._holds_rows, cells)):
                    raise csv.Error("a quote is not closed")
                yield line, [cell.strip() for cell in cells]
                line = above + reader.line_num + 1
        except csv.Error as error:
            raise UnreadableError(self.file, f"not valid CSV: {error}", line) from None

    def _holds_rows(self, cell: str) -> bool:
        return cell.partition("\n")[2].count(self.separator) >= len(self.names) - 1

    def _is_remark(self, filled: list[str]) -> bool:
        """A comment, a subtitle or a footer, as opposed to a row with most cells missing."""
        if filled[0].startswith("#") and (len(filled) < len(REQUIRED) or filled[0][1:2] == " "):
            return True
        separators = max(map(filled[0].count, _SEPARATORS))
        return len(filled) == 1 and " " in filled[0] and separators < len(REQUIRED)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and its cells, which may be fewer than the header's."""
        width, last_line = len(self.names), self._text.count("\n")
        # The first line that has each number of cells.
        widths_met: dict[int, int] = {}
        for line, cells in self._records():
            filled = list(filter(None, cells))
            if cells == self.names or all(map(_RULE.fullmatch, filled)):
                continue
            if self._is_remark(filled):
                self.remark_lines.add(line)
                continue
            cut_off = line == last_line and not self._ends_in_newline and len(cells) < width
            if cut_off and widths_met.keys() == {width}:
                raise UnreadableError(self.file, "the file ends in the middle of this row", line)
            widths_met.setdefault(len(cells), line)
            widest = max(widths_met)
            # A split number may push out only an empty cell, so spare ones must be in every row.
            if any(cells[width:]) or (widest > width and len(widths_met) > 1):
                raise UnreadableError(
                    self.file,
                    f"{widest} cells under {width} headings. Put quotes around a cell that "
                    f'holds a "{self.separator}".',
                    widths_met[widest],
                )
            yield line, cells
