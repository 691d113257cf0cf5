"""Draws every figure of a results directory and writes its `report.html`."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from offpath import provenance, words
from offpath.errors import InputError
from offpath.results import Results, Row
from offpath_paths import explanation_tables, plan_summary, ranking
from offpath_paths.findings import peak_table
from offpath_paths.findings.conclusions import Origin, conclude
from offpath_paths.plan import make_plan
from offpath_paths.plan_format import Plan
from offpath_paths.planning.workload import Workload, stored_workload
from offpath_plot import app_charts, app_views, filters, mix_charts, report_tables
from offpath_plot.app_tables import AppTable
from offpath_plot.card_diagram import path_labels
from offpath_plot.catalogue import Catalogue
from offpath_plot.chart import Chart
from offpath_plot.compute_charts import compute_charts
from offpath_plot.legends import Renamer
from offpath_plot.machines import machine_table
from offpath_plot.options import PlotOptions
from offpath_plot.pages import write_page

__all__ = ["PlotOptions", "write_report"]

REPORT_FILE = "report.html"
_MAX_RUNS = 20
_MAX_ORIGINS = 8
_MAX_FINDINGS = 100
_DRAWN_PATHS = (*words.CARD_PATHS, "client-baseline")

_log = logging.getLogger(__name__)


def _findings_context(origins: Sequence[Origin]) -> dict[str, object]:
    shown = [
        (
            origin,
            report_tables.bounded(origin.findings, _MAX_FINDINGS),
            report_tables.bounded(list(map(peak_table.cells, origin.peaks)), _MAX_FINDINGS),
            path_labels([peak for peak in origin.peaks if peak.path in _DRAWN_PATHS]),
            origin.on_card,
        )
        for origin in origins[:_MAX_ORIGINS]
    ]
    left_out = len(origins) - len(shown)
    return {"origins": report_tables.Bounded(shown, left_out), "peak_header": peak_table.HEADER}


def _workload_context(plan: Plan) -> dict[str, object] | None:
    if plan.explanation is None:
        return None
    tables, explanation = explanation_tables, plan.explanation
    return {
        "explanation": explanation,
        "ranking": (tables.RANKING_HEADER, report_tables.Bounded(tables.ranking(plan), 0)),
        "uses": (tables.USE_HEADER, report_tables.Bounded(tables.arithmetic(plan, explanation), 0)),
        "bottleneck": tables.bottleneck(explanation),
        "warnings": list(tables.warnings(explanation)),
    }


def _plan_context(results: Results, workload: Workload | None) -> dict[str, object]:
    """From every point: a filter must not hide a better transport from the plan."""
    if not any(row["status"] == "ok" for row in results.rows):
        return {"plan": None}
    refusal = None
    try:
        plan = make_plan(results, workload or stored_workload(results.run, results.directory))
    except InputError as error:
        plan, refusal = make_plan(results), str(error)
    return {
        "refusal": refusal,
        "workload": _workload_context(plan),
        "plan": plan,
        "headline": plan_summary.headline(plan),
        "advice": report_tables.advice_table(plan),
        "assumed_spread": f"{ranking.ASSUMED_SPREAD:.0%}",
    }


def _apps_context(found: Sequence[AppTable], rows: Sequence[Row]) -> dict[str, object]:
    shown = report_tables.bounded(found, app_charts.MAX_LINEUPS)
    tables = [
        (
            table,
            report_tables.bounded(table.cells, _MAX_FINDINGS),
            f"{table.caption} {provenance.notice_for_rows(table.rows)}",
        )
        for table in shown.shown
    ]
    return {
        "lineups": report_tables.Bounded(tables, shown.left_out),
        "only_apps": bool(found) and all(row["kind"] == "app" for row in rows),
    }


def _points_context(
    rows: Sequence[Row], charts: Sequence[Chart], mixed: set[int]
) -> dict[str, object]:
    with_figures = [row for row in rows if row["status"] == "ok"]
    drawn = {id(each.row) for chart in charts for line in chart.series for each in line.samples}
    return {
        "counts": Counter(row["status"] for row in rows),
        "undrawn": sum(id(row) not in drawn and id(row) not in mixed for row in with_figures),
        "oversubscribed": sum(bool(row.get("oversubscribed")) for row in with_figures),
        "imported": any(row["source"] == "imported" for row in with_figures),
        "failed": report_tables.remarks((r for r in rows if r["status"] == "failed"), "reason"),
        "skipped": report_tables.remarks((r for r in rows if r["status"] == "skipped"), "reason"),
        "notes": report_tables.remarks(with_figures, "notes"),
        "point_header": report_tables.POINT_HEADER,
        "points": report_tables.point_table(with_figures),
    }


def _run_context(results: Results) -> dict[str, object]:
    runs = report_tables.bounded(results.run.parts or [results.run], _MAX_RUNS)
    return {
        "name": results.directory.resolve().name,
        "run": results.run,
        "notice": provenance.notice_for_rows(results.rows),
        "smartnic": all(row["smartnic"] for row in results.rows if row["status"] == "ok"),
        "machines": report_tables.Bounded(list(map(machine_table, runs.shown)), runs.left_out),
    }


def write_report(results: Results, options: PlotOptions | None = None) -> Path:
    """Writes `figures/` and `report.html` in the results directory, and returns the latter.

    Raises `InputError` for bad options, before any file changes, and `OffpathError` if the
    directory cannot be written.
    """
    options = options or PlotOptions()
    selected = filters.select(results.rows, options.filters)
    rows, rename, origins = list(selected.values()), Renamer(options.renames), conclude(results)
    frontiers = mix_charts.drawable((f for origin in origins for f in origin.frontiers), rows)
    mixed = {id(share.row) for each in frontiers for split in each.splits for share in split}
    catalogue = Catalogue(results, rename, mixed)
    catalogue.add_all(selected, every_size=bool({"size", "size_bytes"} & options.filters.keys()))
    charts = [
        *app_views.charts(rows, rename),
        *catalogue.in_reading_order(),
        *mix_charts.mix_charts(frontiers, rename),
        *compute_charts(rows, rename),
    ]
    rename.warn_of_unused()
    if catalogue.left_out or any(chart.left_out for chart in catalogue.charts):
        _log.warning("not everything fits in the figures. Filters such as --path show the rest.")
    context = {
        "filters": filters.describe(options.filters),
        "figures_left_out": catalogue.left_out,
        **_run_context(results),
        **_apps_context(app_views.tables(rows), results.rows),
        **_findings_context(origins),
        **_plan_context(results, options.workload),
        **_points_context(rows, charts, mixed),
    }
    return write_page(results.directory / REPORT_FILE, charts, options, context)
