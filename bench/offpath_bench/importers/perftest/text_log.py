"""Splits a terminal log into the reports of the perftest runs in it."""

import io
import re
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path

from offpath_bench.importers.input_file import UnreadableError
from offpath_bench.importers.perftest import banner, bare_output, prose, table
from offpath_bench.importers.perftest.command_line import Command, parse_command
from offpath_bench.importers.perftest.report import Failure, Report, Row

_RULE = re.compile(r"-{10,}")
_HEADER = re.compile(r"#\s?(?:bytes\s+#|flows\s+fs_)", re.IGNORECASE)
_WAITING = re.compile(r"\W*Waiting for client to connect", re.IGNORECASE)
_DIRECTION = re.compile(r"(local|remote) results:", re.IGNORECASE)
_SAMPLE_LIST = re.compile(r"#, (usec|cycles)")
_SAMPLE = re.compile(r"\d+, (\d{1,12}(?:\.\d{1,12})?(?:e[+-]\d\d)?)")
_TITLE_LINES = 3
_TITLE_LENGTH = 200


class _Log:
    """Takes a log line by line. `_report` is the run to which the next line may belong."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.reports: list[Report] = []
        self._report: Report | None = None
        self._line = 0
        # What stands above the next run.
        self._command: Command | None = None
        self._paragraph: deque[str] = deque(maxlen=_TITLE_LINES)
        self._paragraph_ended = False
        # What stands above the next row.
        self._samples: Counter[float] | None = None
        self._listing = False
        self._direction: str | None = None
        self._in_banner = False
        self._headers = 0

    def take(self, number: int, raw: str) -> None:
        self._line = number
        line = prose.clean(raw)
        if not line:
            self._paragraph_ended = True
        elif self._samples is not None and (sample := _SAMPLE.fullmatch(line)):
            if self._listing:
                self._samples[float(f"{float(sample[1]):.3g}")] += 1
        elif bare_output.FIGURE.fullmatch(line):
            self._bare_figure(line)
        elif table.looks_like_row(line):
            self._row(line, ends_file=not raw.endswith("\n"))
        elif _RULE.fullmatch(line):
            self._rule()
        elif header := _HEADER.search(line):
            self._header(line[: header.start()], line[header.start() :])
        elif test := banner.parse_test_name(line):
            self._banner(test)
        elif _WAITING.match(line):
            self._begin().waited_for_client = True
        elif not (self._report and self._detail(self._report, line)):
            self._prose(line)

    def _refuse(self, cause: str) -> UnreadableError:
        return UnreadableError(self._file, cause, self._line)

    def _begin(self) -> Report:
        # A title stands for every table under it, up to the next title.
        title = " / ".join(self._paragraph)[:_TITLE_LENGTH] or None
        inherited = self.reports[-1].title if self.reports else None
        report = Report(self._file, self._line, command=self._command, title=title or inherited)
        self.reports.append(report)
        self._report, self._command, self._samples, self._direction = report, None, None, None
        self._in_banner, self._headers = False, 0
        self._paragraph.clear()
        return report

    def _banner(self, test: str) -> None:
        report = self._report
        waiting = report and report.waited_for_client and not (report.columns or report.local)
        if report and waiting and not report.failures and report.test in (None, test):
            report.interleaved = report.test is not None
        else:
            report = self._begin()
        report.test = test
        self._in_banner = True

    def _rule(self) -> None:
        report = self._report
        if report and report.banner:
            self._in_banner = False
        if report and report.rows and self._samples is None:
            report.closed = True

    def _header(self, prefix: str, line: str) -> None:
        if prefix.strip("# "):
            raise self._refuse(f'"{prefix.strip()[:40]}" precedes the output. Remove the prefix.')
        if "flows" in line[:7]:
            raise self._refuse("flow steering rates are not transfers, so they have no point.")
        try:
            header = table.parse_header(line)
        except ValueError as error:
            raise self._refuse(str(error)) from None
        report = self._report
        if report is None or not self._expects_header(report):
            report = self._begin()
        if self._direction is None:
            report.columns, report.bandwidth_unit = header
        self._headers += 1
        self._in_banner = False
        self._paragraph.clear()

    def _expects_header(self, report: Report) -> bool:
        if self._samples is not None or self._direction:
            return True
        if report.interleaved:
            return self._headers < 2
        return report.test is not None and not report.columns and not report.failures

    def _row(self, line: str, ends_file: bool) -> None:
        numbers, rest = table.split_row(line)
        report = self._report
        if report is None or not report.columns or (report.closed and len(numbers) < 3):
            if len(numbers) > 3 and "." in numbers[2]:
                raise self._refuse('figures with no "#bytes ..." header above them. Keep it in.')
            self._prose(line)
            return
        columns = report.columns
        # The per-direction tables leave out the headers of the per-port columns.
        too_many = len(numbers) > len(columns) and not self._direction
        if too_many or len(numbers) < len(columns) - ("cpu_util" in columns):
            self._fail(report, f'a row does not fit its header: "{line[:80]}"')
        elif ends_file and not rest and table.is_cut_short(columns, numbers):
            self._fail(report, "the log ends in the middle of a row")
        else:
            figures = dict(zip(columns, map(float, numbers), strict=False))
            self._add_row(report, Row(self._line, int(numbers[0]), figures, self._samples))
        self._samples = None
        if rest:
            self._prose(rest)

    def _add_row(self, report: Report, row: Row) -> None:
        if self._direction:
            report.directions[self._direction], self._direction = row, None
            return
        restarts = bool(report.rows) and row.size <= report.rows[-1].size
        if restarts and report.interleaved:
            return
        if self._paragraph and (restarts or report.closed):
            # A new title over more rows, with the header left out.
            above, report = report, self._begin()
            report.test, report.banner = above.test, above.banner
            report.columns, report.bandwidth_unit = above.columns, above.bandwidth_unit
        report.rows.append(row)
        self._paragraph.clear()

    def _bare_figure(self, line: str) -> None:
        report = self._report
        if report is None or report.test or self._command or not report.command:
            report = self._begin()
        try:
            bare_output.add_row(report, self._line, float(line))
        except ValueError as error:
            raise self._refuse(str(error)) from None

    def _detail(self, report: Report, line: str) -> bool:
        """Takes a line that only a run in progress prints."""
        if listed := _SAMPLE_LIST.fullmatch(line):
            report.lists_cycles = listed[1] == "cycles"
            # With both -U and -H, the second list repeats the first.
            self._listing = self._samples is None
            if self._listing:
                self._samples = Counter()
            return True
        if direction := _DIRECTION.fullmatch(line):
            self._direction = direction[1].lower()
            return True
        if report.columns and not report.interleaved:
            return False
        return banner.read_address(report, line) or (
            self._in_banner and not prose.is_chatter(line) and banner.read_settings(report, line)
        )

    def _fail(self, report: Report, message: str) -> None:
        report.failures.append(Failure(self._line, message))

    def _prose(self, line: str) -> None:
        if prose.is_error(line):
            report = self._report
            moved_on = self._command or (self._paragraph and report and report.rows)
            if report is None or moved_on or (report.closed and not prose.is_late_error(line)):
                report = self._begin()
            self._fail(report, line)
            return
        if prose.is_chatter(line):
            return
        command = parse_command(line)
        if command and command.typed:
            self._command, self._report = command, None
            return
        if command and not (self._command and self._command.typed):
            self._command = command
        if title := prose.as_title(line):
            if self._paragraph_ended:
                self._paragraph.clear()
            self._paragraph.append(title)
        self._paragraph_ended = False


def _is_bare_failure(report: Report) -> bool:
    return bool(report.failures) and not (report.test or report.columns)


def _reunite_early_errors(reports: list[Report]) -> list[Report]:
    """In a file stdout is buffered and stderr is not, so a run's errors can precede its banner."""
    united: list[Report] = []
    for report in reports:
        above = united[-1] if united else None
        unexplained = not (report.closed or report.failures or report.command)
        if above and _is_bare_failure(above) and unexplained and report.title == above.title:
            united[-1] = replace(report, failures=above.failures, command=above.command)
        else:
            united.append(report)
    return united


def _contradicts_banner(report: Report, command: Command) -> bool:
    return command.mode != report.mode or (command.op or report.op) != report.op


def read_reports(file: Path, text: str) -> list[Report]:
    """Empty if `text` is not perftest's output. Raises `UnreadableError`."""
    log = _Log(file)
    for number, line in enumerate(io.StringIO(text), 1):
        log.take(number, line)
    reports = _reunite_early_errors(log.reports)
    for report in reports:
        if report.command and _contradicts_banner(report, report.command):
            report.command = None
    recognised = any(
        report.banner
        or report.columns
        or report.waited_for_client
        or (report.command and report.command.typed)
        or any(prose.is_own_error(failure.message) for failure in report.failures)
        for report in reports
    )
    # A test's name with nothing under it is somebody's heading.
    return [
        report
        for report in reports
        if recognised and (report.banner or report.columns or report.failures or not report.test)
    ]
