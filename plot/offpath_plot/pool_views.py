"""Tables and figures of packet pipelines: measured rates, modelled pools, and timelines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from offpath import units
from offpath.app_columns import PACKET_APPS
from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot import app_charts
from offpath_plot.app_charts import Rename
from offpath_plot.app_lineups import grouped
from offpath_plot.app_tables import AppTable, figure_of
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line, phrase

_SETTING = ("app", "cause", "size_bytes", "rate_per_s", "transport", "label", "testbed", "source")
_MODELLED = (
    "Modelled, not run: the controller's placement on NICs of 8 cores like the nodes that were "
    "profiled."
)
_RIVALS = "The other two ways are charged nothing for passing packets on."
_RATE = Quantity("Packets", "ops_per_s", "packet rate")
_THROUGHPUT = Quantity("Throughput", "ops_per_s", "packet rate", has_spread=True)
_CONNECTIONS = Quantity("Connections", "ops_per_s", "rate", has_spread=True)
_CORES = Quantity("Cores", "pool_cores", "count")
_NICS = Quantity("NICs", "pool_nics", "count")
_LOAD = Quantity("Target, of the most that the pool carries", "load_share", "percent")
_EFFICIENCY = Quantity("Cores' time at work", "efficiency_share", "percent")
_TIME = Quantity("Time", "at_ns", "time")
_TIMELINE = (
    Quantity("Packets out", "ops_per_s", "packet rate"),
    Quantity("Longest wait", "max_ns", "time", log_above=8),
    _CORES,
)


def _settings(rows: Iterable[Row], apps: Sequence[str], *more: str) -> list[list[Row]]:
    own = (r for r in rows if (r["kind"], r["status"]) == ("app", "ok") and r.get("app") in apps)
    return grouped(own, (*_SETTING, *more))[: app_charts.MAX_LINEUPS]


def _name(row: Row, column: str) -> str:
    return one_line(str(row.get(column)), 60)


def _subject(row: Row) -> list[str]:
    return [
        _name(row, column) for column in ("app", "cause", "label", "transport") if row.get(column)
    ]


def _conditions(row: Row) -> str:
    parts = [] if row["app"] == "scaling" else [str(row.get("operations"))]
    parts += [figure_of(row, "size_bytes", lambda size: f"frames of {units.format_size(size)}")]
    parts += [phrase("rate_per_s", row.get("rate_per_s"))]
    return one_line("; ".join(each for each in parts if each not in ("", "-")), 240)


def _is_web(row: Row) -> bool:
    return row.get("operations") == "connections"


def _notes(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(one_line(str(r["notes"]), 240) for r in rows if r.get("notes")))


def _table(
    rows: Sequence[Row], header: Sequence[str], cells: list[list[str]], caption: str
) -> AppTable:
    notes = _notes(rows)
    shared = ["The nodes had to share cores."] * any(row.get("oversubscribed") for row in rows)
    return AppTable(
        _subject(rows[0]), _conditions(rows[0]), header, cells, [], [*notes, *shared], caption, rows
    )


def _count(row: Row, column: str) -> str:
    return f"{positive(row, column) or 0:,.0f}"


def _lines(rows: Iterable[Row], by: str, x: Quantity) -> dict[str, list[Row]]:
    along = sorted(
        (r for r in rows if positive(r, x.column)), key=lambda r: positive(r, x.column) or 0
    )
    return {_name(its[0], by): its for its in grouped(along, (by,))[: app_charts.MAX_ENTRIES]}


def _disturbances(rows: Iterable[Row]) -> list[list[str]]:
    """The time that each took, and the packets lost."""
    return [
        [figure_of(r, f"{r.get('cause')}_ns", units.format_duration), _count(r, "lost_packets")]
        for r in rows
        if not r.get("at_ns")
    ]


def tables(rows: Sequence[Row]) -> Iterator[AppTable]:
    for own in _settings(rows, PACKET_APPS, "operations"):
        cells = [
            [_name(row, "alternative"), _count(row, "pool_cores")]
            + [figure_of(row, "ops_per_s", units.format_rate)]
            + [figure_of(row, "bytes_per_s", units.format_bandwidth)]
            + [figure_of(row, column, units.format_duration) for column in ("p50_ns", "p99_ns")]
            for row in own
        ]
        header = ("alternative", "cores", "rate", "bandwidth", "p50", "p99")
        timed = "choosing a server" if _is_web(own[0]) else "each burst's first packet"
        yield _table(own, header, cells, f"Latencies are of {timed}, at that rate.")
    for own in _settings(rows, ("scaling",)):
        cells = []
        for name, its in _lines(own, "operations", _NICS).items():
            best = max(its, key=lambda row: positive(row, "ops_per_s") or 0)
            rates = (figure_of(row, "ops_per_s", units.format_rate) for row in (its[0], best))
            cells.append([name, *rates, _count(best, "pool_nics"), _count(best, "pool_cores")])
        yield _table(
            own, ("pipeline", "one NIC", "at most", "with NICs", "cores used"), cells, _MODELLED
        )
    for own in _settings(rows, ("elasticity",)):
        caption = (
            "A rescale counts from the request until the new replica works. A failover is the "
            "longest that a packet was held up."
        )
        yield _table(own, ("took", "packets lost"), _disturbances(own), caption)


def _chart(
    what: str,
    title: str,
    lines: Mapping[str, Sequence[Row]],
    axes: Sequence[Quantity],
    rename: Rename,
    *remarks: str,
) -> Iterator[Chart]:
    x, *panels = axes

    def sample(row: Row) -> Sample:
        # A span of time in which nothing came out has a rate of 0.
        ys = (positive(row, y.column) or (0 if y is _TIMELINE[0] else None) for y in panels)
        return Sample(row, positive(row, x.column) or 0, tuple(ys))

    for first, *_ in list(lines.values())[:1]:
        yield Chart(
            stem=app_charts.stem_of(what, *_subject(first)[1:]),
            section=app_charts.SECTION,
            title=f"{title}: {', '.join(map(rename, _subject(first)[1:]))}",
            conditions="",
            x=x,
            panels=tuple(panels),
            series=[Series(rename(name), list(map(sample, its))) for name, its in lines.items()],
            left_out=[f"With {_conditions(first)}.", *remarks],
        )


def _bars(rows: Sequence[Row], rename: Rename) -> Chart:
    app, *subject = _subject(rows[0])
    samples = [Sample(row, place, (positive(row, "ops_per_s"),)) for place, row in enumerate(rows)]
    return Chart(
        stem=app_charts.stem_of(f"{app}-throughput", *subject),
        section=app_charts.SECTION,
        title=f"Throughput: {', '.join(map(rename, (app, *subject)))}",
        conditions="",
        x=app_charts.ALTERNATIVE,
        panels=(_CONNECTIONS if _is_web(rows[0]) else _THROUGHPUT,),
        series=[Series(rename(app), samples)],
        left_out=[f"Input: {_conditions(rows[0])}.", *_notes(rows)],
        categories=tuple(
            f"{rename(_name(row, 'alternative'))} (cores: {_count(row, 'pool_cores')})"
            for row in rows
        ),
    )


def charts(rows: Sequence[Row], rename: Rename) -> Iterator[Chart]:
    for own in _settings(rows, PACKET_APPS, "operations"):
        if measured := [row for row in own if positive(row, "ops_per_s")]:
            yield _bars(measured[: app_charts.MAX_ENTRIES], rename)
    for own in _settings(rows, ("scaling",)):
        by_size = _lines(own, "operations", _NICS)
        yield from _chart(
            "scaling-by-nics", "Modelled pools", by_size, (_NICS, _RATE, _CORES), rename, _MODELLED
        )
        for name, its in _lines(own, "operations", _LOAD).items():
            lines, title = (
                _lines(its, "alternative", _LOAD),
                f"Modelled efficiency of {rename(name)}",
            )
            axes = (_LOAD, _EFFICIENCY, _CORES)
            yield from _chart(
                f"scaling-efficiency-{name}", title, lines, axes, rename, _MODELLED, _RIVALS
            )
    for own in _settings(rows, ("elasticity",)):
        lines = _lines(own, "operations", _TIME)
        took = (f"About halfway; it took {t}. Packets lost: {n}." for t, n in _disturbances(own))
        yield from _chart(
            "elasticity-timeline", "A pool's timeline", lines, (_TIME, *_TIMELINE), rename, *took
        )
