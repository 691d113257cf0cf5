"""Lays one run's figures over another's, and writes the comparison's page."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from offpath import provenance
from offpath.results import Results, Row
from offpath_paths.comparison.verdicts import FALSE_ALARMS, Comparison
from offpath_plot import comparison_tables, kinds
from offpath_plot.catalogue import Catalogue
from offpath_plot.chart import Chart, Sample, Series
from offpath_plot.compute_charts import compute_charts
from offpath_plot.legends import Renamer
from offpath_plot.options import PlotOptions
from offpath_plot.pages import write_page
from offpath_plot.report_tables import MAX_POINTS, Bounded, bounded
from offpath_plot.wording import one_line

PAGE_FILE = "compare.html"
_PAIRS_PER_FIGURE = 5
#: These redraw points that another figure has.
_REPEATS = (kinds.LATENCIES[1].section, kinds.CDF.section)


def _earlier(chart: Chart, series: Series, partners: Mapping[int, Row]) -> Series:
    def sample(row: Row, x: float) -> Sample:
        achieved = kinds.read(chart.x, row) if chart.x is kinds.LOAD.x else None
        return Sample(row, achieved or x, tuple(kinds.read(panel, row) for panel in chart.panels))

    samples = [sample(partners[id(each.row)], each.x) for each in series.samples]
    return Series(f"A: {series.name}", samples)


def _overlaid(chart: Chart, partners: Mapping[int, Row], names: str) -> Iterator[Chart]:
    for number, first in enumerate(range(0, len(chart.series), _PAIRS_PER_FIGURE)):
        series = [
            each
            for later in chart.series[first : first + _PAIRS_PER_FIGURE]
            for each in (_earlier(chart, later, partners), replace(later, name=f"B: {later.name}"))
        ]
        stem = f"{chart.stem}_part-{number + 1}" if number else chart.stem
        yield replace(
            chart, stem=stem, series=series, paired=True, left_out=[*chart.left_out, names]
        )


def overlays(a: Results, b: Results, comparison: Comparison) -> list[Chart]:
    """The second run's figures of the paired points, each series with the first run's."""
    partners = {id(each.b): each.a for each in comparison.changes if each.metric}
    selected = {n: r for n, r in enumerate(b.rows) if id(r) in partners and not r.get("mix")}
    rename = Renamer({})
    catalogue = Catalogue(b, rename)
    catalogue.add_all(selected, every_size=False)
    charts = [*catalogue.in_reading_order(), *compute_charts(selected.values(), rename)]
    first, second = (one_line(each.directory.resolve().name, 40) for each in (a, b))
    return [
        overlaid
        for chart in charts
        if chart.section not in _REPEATS
        for overlaid in _overlaid(chart, partners, f"A is {first}; B is {second}.")
    ]


def _described(rows: Sequence[Row]) -> Bounded[str]:
    shown = bounded(rows, MAX_POINTS)
    return Bounded(list(map(comparison_tables.describe, shown.shown)), shown.left_out)


def write_comparison(a: Results, b: Results, comparison: Comparison, folder: Path) -> Path:
    def table(*verdicts: str) -> Bounded[list[str]]:
        found = [each for each in comparison.by_size() if each.verdict in verdicts]
        shown = bounded(found, MAX_POINTS)
        return Bounded(comparison_tables.change_cells(shown.shown), shown.left_out)

    runs = {
        letter: (each.directory.resolve().name, provenance.notice_for_rows(each.rows))
        for letter, each in (("A", a), ("B", b))
    }
    context = {
        "runs": runs,
        "smartnic": all(row["smartnic"] for c in comparison.changes for row in (c.a, c.b)),
        "tally": comparison_tables.tally(comparison),
        "setting_header": comparison_tables.SETTING_HEADER,
        "settings": bounded(comparison_tables.changed_settings(a.run, b.run, comparison), 200),
        "missing": {"B": _described(comparison.only_in_a), "A": _described(comparison.only_in_b)},
        "change_header": comparison_tables.CHANGE_HEADER,
        "regressions": table("regression"),
        "improvements": table("improvement"),
        "others": table("inconclusive", "same", "unjudged"),
        "false_alarms": f"{FALSE_ALARMS:.0%}",
    }
    return write_page(folder / PAGE_FILE, overlays(a, b, comparison), PlotOptions(), context)
