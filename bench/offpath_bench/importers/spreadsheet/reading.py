"""Turns the rows of a CSV file into records."""

import math
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import Any

from offpath.columns import COLUMNS, METRICS, PARAMETER_BY_COLUMN, SPREADS
from offpath.records import Record, Run, fingerprint
from offpath_bench.importers.input_file import UnreadableError, storable_name
from offpath_bench.importers.spreadsheet.cells import cell_parser, holds_numbers
from offpath_bench.importers.spreadsheet.headings import FIGURES, REQUIRED
from offpath_bench.importers.spreadsheet.numerals import Numerals
from offpath_bench.importers.spreadsheet.sheet import Sheet

_DEFAULTS = {"kind": "transfer", "source": "imported", "device": "unknown", "status": "ok"}
_DESCRIPTORS = (*_DEFAULTS, "mix", "label", "testbed", "initiator", "target")
_KEPT_FIGURES = frozenset((*METRICS, *SPREADS))
_RATES = ("ops_per_s", "bytes_per_s")
_RATE_TOLERANCE = 0.05


def _parse_settings(text: str) -> dict[str, str]:
    """Undoes the `name=value; name=value` of the `settings` column."""
    pairs = [part.partition("=") for part in text.split("; ")]
    if all(name and equals for name, equals, _ in pairs):
        return {name: value for name, _, value in pairs}
    return {"text": text}


def _unknown_column(name: str) -> str:
    near = get_close_matches(name.lower(), COLUMNS, n=1)
    return f'the column "{name}" is left out.' + (f' Did you mean "{near[0]}"?' if near else "")


class CsvReading:
    """One CSV file. `warnings` is complete once `records` has been read to its end."""

    def __init__(self, file: Path) -> None:
        self.run = Run(origin="import csv", inputs=[storable_name(file)])
        self._sheet = Sheet(file)
        numerals = Numerals(self._sheet.separator, self._number_cells)
        self._columns = [
            (heading.column, lru_cache(1024)(cell_parser(heading, numerals))) if heading else None
            for heading in self._sheet.headings
        ]
        self._lines_by_remark: dict[str, list[int]] = {}

    @property
    def warnings(self) -> list[str]:
        sheet = self._sheet
        warnings = [_unknown_column(name[:80]) for name in sheet.unknown_names]
        remarks = {**self._lines_by_remark, "not a row, so left out": sorted(sheet.remark_lines)}
        for remark, lines in remarks.items():
            more = f" and {len(lines) - 1} more" if len(lines) > 1 else ""
            warnings += [f"line {lines[0]}{more}: {remark}"] if lines else []
        return [f"{sheet.file}: {warning}" for warning in warnings]

    def records(self) -> Iterator[Record]:
        """Raises `UnreadableError` at the first row that is wrong."""
        line = None
        for line, cells in self._sheet.rows():
            yield self._record(line, self._values(line, cells))
        if line is None:
            raise UnreadableError(self._sheet.file, "it has a header and no rows")

    def _number_cells(self) -> Iterator[str]:
        numeric = [bool(each and holds_numbers(each.column)) for each in self._sheet.headings]
        for _, cells in self._sheet.rows():
            yield from filter(None, compress(cells, numeric))

    def _remark(self, line: int, remark: str) -> None:
        self._lines_by_remark.setdefault(remark, []).append(line)

    def _values(self, line: int, cells: list[str]) -> dict[str, Any]:
        values: dict[str, Any] = dict(_DEFAULTS)
        for column, cell in zip(self._columns, cells, strict=False):
            if cell and column:
                name, parse = column
                try:
                    value = parse(cell)
                except ValueError as error:
                    raise UnreadableError(self._sheet.file, f"{name}: {error}", line) from None
                if value is not None:
                    values[name] = value
        return values

    def _metrics(self, line: int, values: dict[str, Any]) -> dict[str, Any]:
        missing = [name for name in REQUIRED if name not in values]
        if missing and values["kind"] == "transfer":
            raise UnreadableError(self._sheet.file, f"no value for {', '.join(missing)}", line)
        metrics = {name: value for name, value in values.items() if name in _KEPT_FIGURES}
        for name in FIGURES:
            # One member of a mix may well get nothing.
            if metrics.get(name) == 0 and not (name in _RATES and "mix" in values):
                del metrics[name]
                self._remark(line, "a figure of 0 is taken as not measured")
        if metrics.keys().isdisjoint(FIGURES):
            cause = f"no figure above 0. Fill in one of {', '.join(FIGURES)}, or set status to"
            raise UnreadableError(self._sheet.file, f"{cause} failed or skipped.", line)
        if size := values.get("size_bytes"):
            self._complete_rates(line, metrics, size)
        return metrics

    def _complete_rates(self, line: int, metrics: dict[str, Any], size: int) -> None:
        if "ops_per_s" in metrics:
            payload = metrics["ops_per_s"] * size
            stated = metrics.setdefault("bytes_per_s", payload)
            if not math.isclose(stated, payload, rel_tol=_RATE_TOLERANCE):
                self._remark(line, "bytes_per_s is not ops_per_s x size_bytes; both are kept")
        elif "bytes_per_s" in metrics:
            metrics["ops_per_s"] = metrics["bytes_per_s"] / size

    def _record(self, line: int, values: dict[str, Any]) -> Record:
        point = {name: values[name] for name in _DESCRIPTORS if name in values}
        point["parameters"] = {k: v for k, v in values.items() if k in PARAMETER_BY_COLUMN}
        if "settings" in values:
            point["settings"] = _parse_settings(values["settings"])
        metrics = {}
        if values["status"] == "ok":
            metrics = self._metrics(line, values)
        else:
            point["reason"] = values.get("reason", "the imported file gives no reason")
            if any(values.get(name) for name in FIGURES):
                self._remark(line, "the figures of a failed or skipped row are left out")
        context = {"file": self.run.inputs[0], "line": line}
        if "repetitions" in values:
            context["repetitions"] = values["repetitions"]
        return Record(
            run=self.run.id,
            request=fingerprint(point),
            metrics=metrics,
            oversubscribed=values.get("oversubscribed"),
            suspect=values.get("suspect"),
            notes=[values["notes"]] if "notes" in values else [],
            context=context,
            **point,
        )
