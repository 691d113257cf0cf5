"""The figure and the page of `offpath validate`."""

from pathlib import Path

from offpath.results import Results
from offpath_paths.validation_format import HEADER, Validation
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.options import PlotOptions
from offpath_plot.pages import write_page
from offpath_plot.report_tables import MAX_POINTS, bounded
from offpath_plot.wording import one_line

PAGE_FILE = "validate.html"
_MAX_BARS = 24
_QUANTITIES = {
    "throughput": Quantity("Requests", "ops_per_s", "rate"),
    "latency": Quantity("Mean latency", "mean_ns", "time"),
}


def _charts(results: Results, validation: Validation) -> list[Chart]:
    trials = [each for each in validation.trials if each.kind != "grid"]
    trials += [validation.best] * (validation.best.kind == "grid")
    shown = [each for each in trials if any(validation.figures(each))][:_MAX_BARS]
    origin = {key: results.rows[0].get(key) for key in ("status", "source", "device", "testbed")}
    series = [
        Series(
            name, [Sample(origin, n, (validation.figures(t)[side],)) for n, t in enumerate(shown)]
        )
        for side, name in enumerate(("predicted", "measured"))
    ]
    lacking = not all(validation.figures(each)[1] for each in trials) or trials[_MAX_BARS:]
    chart = Chart(
        stem="predicted-and-measured",
        section="Predicted and measured",
        title="Predicted and measured",
        conditions=f"The plan's figures: {validation.plan_notice}",
        x=Quantity("Shares", "position", "count"),
        panels=(_QUANTITIES[validation.objective],),
        series=series,
        left_out=["What is overloaded, or past the 24th, is left out."] * bool(lacking),
        categories=tuple(
            "best of the grid" if each.kind == "grid" else one_line(each.name, 32) for each in shown
        ),
    )
    return [chart] if shown else []


def write_validation(results: Results, validation: Validation) -> Path:
    context = {
        "name": results.directory.resolve().name,
        "validation": validation,
        "smartnic": all(row["smartnic"] for row in results.rows),
        "header": HEADER,
        "trials": bounded(validation.cells(), MAX_POINTS),
    }
    return write_page(
        results.directory / PAGE_FILE, _charts(results, validation), PlotOptions(), context
    )
