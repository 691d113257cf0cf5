"""What perftest's `--output` option prints: one number, which only its command explains."""

import re

from offpath import units
from offpath_bench.importers.perftest import table
from offpath_bench.importers.perftest.command_line import Command
from offpath_bench.importers.perftest.report import Report, Row

FIGURE = re.compile(r"\d{1,12}\.\d{6}")
CAUSE = "perftest's --output option prints a figure without its size or unit. Run it without that"
_CAUSE_IN_LOG = f"{CAUSE}, or put the command, with its -s, on a line above the figure."

_COLUMNS = {"bandwidth": "bw_average", "message_rate": "msgrate", "latency": "t_avg"}
_SWEEP_SIZES = 23


def _size(command: Command, row_number: int) -> int:
    if command.verb == "atomic":
        return 8
    if "all" in command.options and command.verb and row_number < _SWEEP_SIZES:
        return 2 << row_number
    try:
        return units.parse_size(command.options["size"])
    except (KeyError, ValueError):
        # The default size depends on the tool, the connection type and the MTU.
        raise ValueError(_CAUSE_IN_LOG) from None


def add_row(report: Report, line: int, figure: float) -> None:
    """Raises `ValueError` unless the report's command says what `figure` is."""
    command = report.command
    column = _COLUMNS.get(command.options.get("output", "")) if command else None
    if not (command and column):
        raise ValueError(_CAUSE_IN_LOG)
    report.columns = ("bytes", column)
    report.bandwidth_unit = table.GIGABITS if "report_gbits" in command.options else table.MEBIBYTES
    report.rows.append(Row(line, _size(command, len(report.rows)), {column: figure}))
