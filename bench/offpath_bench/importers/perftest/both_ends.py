"""Keeps one account of each run, where both ends, a JSON file or a copy also tell of it."""

from collections.abc import Hashable, Iterator
from operator import attrgetter
from typing import NamedTuple

from offpath_bench.importers.perftest.report import Report, Row

#: Each end prints its own CPU use, and JSON has no per-port columns.
_SHARED_COLUMNS = ("iterations", "bw_peak", "bw_average", "msgrate", "t_min", "t_typical", "t_avg")


class Echo(NamedTuple):
    """A report that adds nothing to `original`."""

    report: Report
    original: Report


def _rank(report: Report) -> tuple[bool, bool]:
    """Lowest is best: a log has every size and a unit, and only the initiator's has the depth."""
    return report.is_json, report.is_target


def _row_key(row: Row) -> Hashable:
    return row.size, *map(row.figures.get, _SHARED_COLUMNS)


def _row_keys(report: Report) -> Iterator[Hashable]:
    return map(_row_key, (*report.rows, *report.directions.values()))


def _is_copy(report: Report, other: Report) -> bool:
    """Under another title or command, the same output is a point of its own."""
    parts = attrgetter("local", "remote", "test", "banner", "title", "command")
    return parts(report) == parts(other) and list(_row_keys(report)) == list(_row_keys(other))


class _Accounts:
    """The reports kept so far, found by their connection or by their figures."""

    def __init__(self) -> None:
        self._by_connection: dict[Hashable, Report] = {}
        self._by_row: dict[Hashable, Report] = {}

    def add(self, report: Report) -> None:
        if report.local and report.remote:
            self._by_connection[report.local[0].queue_pair, report.remote[0].queue_pair] = report
        self.add_figures(report, report)

    def add_figures(self, report: Report, owner: Report) -> None:
        for key in _row_keys(report):
            self._by_row.setdefault(key, owner)

    def original_of(self, report: Report) -> Report | None:
        if report.local and report.remote:
            # The two ends of a send or a write time it separately, so only addresses pair them.
            mirrored = report.remote[0].queue_pair, report.local[0].queue_pair
            peer = self._by_connection.get(mirrored)
            if peer and peer.test == report.test and mirrored[0] != mirrored[1]:
                return peer
            # Each run draws new PSNs, so a true repetition has other addresses.
            earlier = self._by_connection.get(mirrored[::-1])
            if earlier and _is_copy(report, earlier):
                return earlier
        twin = self._by_row.get(_row_key(report.rows[-1])) if report.rows else None
        if twin is None or _rank(twin) == _rank(report):
            return None
        return twin if None in (twin.op, report.op) or twin.op == report.op else None


def drop_echoes(reports: list[Report]) -> tuple[list[Report], list[Echo]]:
    """The reports to import, in their order, and those left out. Trims the ones it keeps."""
    accounts = _Accounts()
    echoes = []
    for report in sorted(reports, key=_rank):
        original = accounts.original_of(report)
        if original:
            # Its own JSON file may be among the inputs too.
            accounts.add_figures(report, original)
            sizes = {row.size for row in original.rows}
            report.rows = [row for row in report.rows if row.size not in sizes]
            if original.failures:
                report.failures = []
        if original and not (report.rows or report.failures):
            echoes.append(Echo(report, original))
        else:
            accounts.add(report)
    left_out = {id(echo.report) for echo in echoes}
    return [report for report in reports if id(report) not in left_out], echoes
