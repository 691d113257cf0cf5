"""The tables and figures of all applications."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from offpath.results import Row
from offpath_plot import experiment_views, pool_views, replication_views
from offpath_plot.app_charts import MAX_LINEUPS, Rename, charts_by_functions, charts_of
from offpath_plot.app_lineups import lineups
from offpath_plot.app_tables import AppTable, table_of
from offpath_plot.chart import Chart


def tables(rows: Sequence[Row]) -> list[AppTable]:
    return [
        *map(table_of, lineups(rows)),
        *replication_views.tables(rows),
        *experiment_views.tables(rows),
        *pool_views.tables(rows),
    ]


def charts(rows: Sequence[Row], rename: Rename) -> list[Chart]:
    """In reading order."""
    drawn = [chart for lineup in lineups(rows)[:MAX_LINEUPS] for chart in charts_of(lineup, rename)]
    drawn += charts_by_functions(lineups(rows), rename)
    drawn += [*replication_views.charts(rows, rename), *experiment_views.charts(rows, rename)]
    drawn += pool_views.charts(rows, rename)
    found, seen = [], Counter[str]()
    for chart in (each for each in drawn if each.series):
        seen[chart.stem.lower()] += 1
        number = seen[chart.stem.lower()]
        found.append(replace(chart, stem=f"{chart.stem}--{number}") if number > 1 else chart)
    return found
