"""Reads what `--out_json` writes.

Old releases quote nothing and leave trailing commas, and new ones still print `-nan`. No JSON
parser takes those, and the file is only two flat sections, so one pattern reads every dialect.
"""

import re
from pathlib import Path

from offpath_bench.importers.input_file import UnreadableError
from offpath_bench.importers.perftest import bare_output, table
from offpath_bench.importers.perftest.report import (
    Failure,
    Report,
    Row,
    plain_test_name,
    setting_name,
)

_SECTION = re.compile(r'\b(test_info|results)"?\s{0,80}:\s{0,80}\{([^{}]*)(\}?)')
_ENTRY = re.compile(r'([^\s":,][^":,\n]{0,59})"?\s{0,80}:\s*(?:"([^"\n]*)"|([^,\n]*))')
_MAX_SECTION = 2**14


def _entries(section: str) -> dict[str, str]:
    found = _ENTRY.findall(section, 0, _MAX_SECTION)
    return {key.strip(): (quoted or bare).strip() for key, quoted, bare in found}


def _read_info(report: Report, section: str) -> None:
    named = {
        setting_name(key): value.removesuffix(".0")
        for key, value in _entries(section).items()
        if value not in ("", "null")
    }
    report.test = plain_test_name(named.pop("test", "")) or None
    if "test_with_events" in named:
        named["test_with_events"] = "ON"
    report.banner = {k: v for k, v in named.items() if not k.startswith(("warning", "multicast"))}


def _read_results(report: Report, section: str, line: int) -> None:
    printed = {table.column_name(key): value for key, value in _entries(section).items()}
    if "bytes" not in printed and {"bw_avg", "msgrate_avg", "avg_lat", "t_avg"} & set(printed):
        raise UnreadableError(report.file, f"{bare_output.CAUSE}.", line)
    if not table.is_measurement(tuple(printed)):
        report.failures.append(Failure(line, "its results hold no size, latency or bandwidth"))
        return
    figures = {}
    for name, value in printed.items():
        try:
            figures[name] = float(value.replace("null", "nan"))
        except ValueError:
            cause = f'{name} is "{value[:40]}", which is not a number'
            raise UnreadableError(report.file, cause, line) from None
    size = figures["bytes"]
    if not (size.is_integer() and 0 <= size < 2**63):
        raise UnreadableError(report.file, f'MsgSize "{printed["bytes"][:40]}" is not a size', line)
    report.columns, report.closed = tuple(figures), True
    report.rows.append(Row(line, int(size), figures))


def take_reports(file: Path, text: str) -> tuple[list[Report], str]:
    """The JSON reports in `text`, and `text` with empty lines in their place."""
    if not re.search(r'\btest_info"?\s{0,80}:', text):
        return [], text
    reports: list[Report] = []
    met: set[str] = set()
    line, position = 1, 0
    for section in _SECTION.finditer(text):
        line += text.count("\n", position, section.start())
        position = section.start()
        # Tools that sort keys put the results first.
        if not reports or section[1] in met:
            reports.append(Report(file, line, is_json=True))
            met.clear()
        met.add(section[1])
        if not section[3]:
            reports[-1].failures.append(Failure(line, f"the JSON ends inside its {section[1]}"))
        elif section[1] == "test_info":
            _read_info(reports[-1], section[2])
        else:
            _read_results(reports[-1], section[2], line)
    return reports, _SECTION.sub(lambda section: "\n" * section[0].count("\n"), text)
