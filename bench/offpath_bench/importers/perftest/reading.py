"""Reads a set of perftest files and folders into records."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offpath.records import Record, Run
from offpath_bench.importers.input_file import (
    ForeignFileError,
    UnreadableError,
    read_text,
    storable_name,
)
from offpath_bench.importers.perftest import json_file, text_log
from offpath_bench.importers.perftest.both_ends import drop_echoes
from offpath_bench.importers.perftest.conversion import Given, convert, prints_no_table
from offpath_bench.importers.perftest.inputs import Input, find_inputs
from offpath_bench.importers.perftest.report import Report

MAX_LINES = 5_000_000
MAX_ROWS = 500_000


@dataclass
class Reading:
    run: Run = field(default_factory=lambda: Run(origin="import perftest"))
    records: list[Record] = field(default_factory=list)
    #: The files that gave no record, each with the cause.
    passed_over: dict[Path, str] = field(default_factory=dict)
    #: Those of them that may hold results, which are therefore missing.
    unreadable: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, source: Input, error: UnreadableError) -> None:
        """A file that the user named must be readable; a folder's others are worth having."""
        if source.named:
            raise error
        self.passed_over[source.file] = error.cause
        if not isinstance(error, ForeignFileError):
            self.unreadable.append(source.file)


def _read_reports(source: Input) -> list[Report]:
    file = source.file
    if source.obstacle:
        raise source.obstacle
    text = read_text(file, MAX_LINES, strict=False)
    if not text or text.isspace():
        raise ForeignFileError(file, "empty")
    reports, text = json_file.take_reports(file, text)
    reports += text_log.read_reports(file, text)
    if not reports:
        raise ForeignFileError(file, "no perftest banner, table or error message in it")
    return reports


def _convert_file(reading: Reading, file: Path, reports: list[Report], given: Given) -> None:
    converted = [convert(report, given, reading.run.id) for report in reports]
    reading.records += (record for each in converted for record in each.records)
    warnings = dict.fromkeys(warning for each in converted for warning in each.warnings)
    reading.warnings += (f"{file}: {warning}" for warning in warnings)
    reading.run.inputs.append(storable_name(file))


def read_logs(arguments: Sequence[Path], given: Given) -> Reading:
    """Raises `InputError` if a file that was named cannot be imported."""
    reading = Reading()
    sources = {source.file: source for source in find_inputs(arguments)}
    reports: list[Report] = []
    room = MAX_ROWS
    for source in sources.values():
        try:
            found = _read_reports(source)
        except UnreadableError as error:
            reading.refuse(source, error)
            continue
        reports += found
        room -= sum(len(report.rows) or 1 for report in found)
        if room < 0:
            cause = f"over {MAX_ROWS:,} rows in one import. Import in parts, and merge the results."
            raise UnreadableError(source.file, cause)

    reports, echoes = drop_echoes(reports)
    left_out = {echo.report.file: f"the same run as {echo.original.file}" for echo in echoes}
    by_file: dict[Path, list[Report]] = defaultdict(list)
    for report in reports:
        if prints_no_table(report):
            left_out[report.file] = "the server of this test prints no figures; the client does"
        else:
            by_file[report.file].append(report)
    reading.passed_over.update((f, cause) for f, cause in left_out.items() if f not in by_file)

    for file, its_reports in by_file.items():
        try:
            _convert_file(reading, file, its_reports, given)
        except UnreadableError as error:
            reading.refuse(sources[file], error)
    if given.op and reports and all(report.op not in (None, given.op) for report in reports):
        reading.warnings.append(f"--op {given.op} is ignored: every log names another verb.")
    return reading
