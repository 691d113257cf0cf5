"""Draws every figure of a results directory and writes its `report.html`."""

import base64
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from offpath import provenance
from offpath.errors import OffpathError
from offpath.results import Results, Row
from offpath.text import printable
from offpath_paths import plan_summary, ranking
from offpath_paths.atomic_file import replace_file
from offpath_paths.plan import make_plan
from offpath_plot import figure_files, filters, report_tables, style
from offpath_plot.catalogue import Catalogue
from offpath_plot.chart import Chart
from offpath_plot.legends import Renamer
from offpath_plot.machines import machine_table
from offpath_plot.options import PlotOptions

__all__ = ["PlotOptions", "write_report"]

REPORT_FILE = "report.html"
_MAX_RUNS = 20

_log = logging.getLogger(__name__)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("report.html.j2")


def _plan_context(results: Results) -> dict[str, object]:
    """From every point: a filter must not hide a better transport from the plan."""
    if not any(row["status"] == "ok" for row in results.rows):
        return {"plan": None}
    plan = make_plan(results)
    return {
        "plan": plan,
        "headline": plan_summary.headline(plan),
        "advice": report_tables.advice_table(plan),
        "assumed_spread": f"{ranking.ASSUMED_SPREAD:.0%}",
    }


def _points_context(rows: Sequence[Row], charts: Sequence[Chart]) -> dict[str, object]:
    with_figures = [row for row in rows if row["status"] == "ok"]
    drawn = {id(each.row) for chart in charts for line in chart.series for each in line.samples}
    return {
        "counts": Counter(row["status"] for row in rows),
        "undrawn": len(with_figures) - len(drawn),
        "oversubscribed": sum(bool(row.get("oversubscribed")) for row in with_figures),
        "imported": any(row["source"] == "imported" for row in with_figures),
        "failed": report_tables.remarks((r for r in rows if r["status"] == "failed"), "reason"),
        "skipped": report_tables.remarks((r for r in rows if r["status"] == "skipped"), "reason"),
        "notes": report_tables.remarks(with_figures, "notes"),
        "point_header": report_tables.POINT_HEADER,
        "points": report_tables.point_table(with_figures),
    }


def _page(
    results: Results,
    options: PlotOptions,
    rows: Sequence[Row],
    catalogue: Catalogue,
    images: Mapping[str, bytes],
) -> str:
    runs = report_tables.bounded(results.run.parts or [results.run], _MAX_RUNS)
    return _template().render(
        name=results.directory.resolve().name,
        run=results.run,
        notice=provenance.notice_for_rows(results.rows),
        smartnic=all(row["smartnic"] for row in results.rows if row["status"] == "ok"),
        filters=filters.describe(options.filters),
        sections=catalogue.sections(),
        images=images,
        figures_left_out=catalogue.left_out,
        machines=report_tables.Bounded([machine_table(run) for run in runs.shown], runs.left_out),
        **_plan_context(results),
        **_points_context(rows, catalogue.charts),
    )


def write_report(results: Results, options: PlotOptions | None = None) -> Path:
    """Writes `figures/` and `report.html` in the results directory, and returns the latter.

    Raises `InputError` for bad options, before any file changes, and `OffpathError` if the
    directory cannot be written.
    """
    options = options or PlotOptions()
    selected = filters.select(results.rows, options.filters)
    rename = Renamer(options.renames)
    catalogue = Catalogue(results, rename)
    catalogue.add_all(selected, every_size=bool({"size", "size_bytes"} & options.filters.keys()))
    rename.warn_of_unused()
    if catalogue.left_out or any(chart.left_out for chart in catalogue.charts):
        _log.warning("not everything fits in the figures. Filters such as --path show the rest.")
    report = results.directory / REPORT_FILE
    try:
        with style.styled(options.style):
            folder = results.directory / figure_files.FOLDER
            images = figure_files.write_figures(folder, catalogue.charts, options.title)
        page = _page(results, options, list(selected.values()), catalogue, images)
        replace_file(report, printable(page).encode(errors="replace"))
    except OSError as error:
        raise OffpathError(
            f"cannot write the figures and report in {results.directory}: {error.strerror}"
        ) from None
    return report
