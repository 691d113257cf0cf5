"""Draws a chart as PNG and PDF. Call it within `style.styled`."""

import io
import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from offpath.results import Row
from offpath_paths import row_values
from offpath_plot.chart import Chart, Sample
from offpath_plot.layout import Column
from offpath_plot.scales import Scale, scale_for
from offpath_plot.style import Look, looks, paired_looks

#: A distribution's axis ends here, or one stall would squeeze the rest into a corner.
_LAST_SHARE = 0.995
_MAX_MARKERS = 30
_FOOTNOTE_SCALE = 0.76
#: Of the room between two categories.
_GROUP_HEIGHT = 0.8
_BAR_INCHES = 0.1
#: The names leave room for no more labels on a logarithmic axis.
_MAX_LEVEL_TICKS = 5
_HATCHES = ("", "//////", "xxxxxx", "......", "\\" * 6)


def spread_bar(value: float, row: Row, inverse: bool = False) -> tuple[float, float] | None:
    """The smallest and the largest repetition, where `value` is their median."""
    spread, below = row_values.spread(row), row.get("spread_below")
    if not spread or not isinstance(below, int | float):
        return None
    low, high = 1 - below, 1 - below + spread
    if inverse:
        return (value / high, value / low) if low > 0 else None
    return value * low, value * high


def _line_style(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": look.dashes, "marker": look.marker}


def _mark(panel: Axes, look: Look, marked: Sequence[tuple[Sample, float]]) -> None:
    for crowded in (False, True):
        spots = [(s.x, y) for s, y in marked if bool(s.row.get("oversubscribed")) == crowded]
        if spots:
            face = mpl.rcParams["axes.facecolor"] if crowded else look.colour
            style = {**_line_style(look), "linestyle": "none", "markerfacecolor": face}
            panel.plot(*zip(*spots, strict=True), **style, zorder=3, clip_on=False)


def _draw_lines(panel: Axes, chart: Chart, number: int, styles: Sequence[Look]) -> list[float]:
    """Returns the values that the y axis has to hold."""
    extent: list[float] = []
    for series, look in zip(chart.series, styles, strict=True):
        known = [(each, y) for each in series.samples if (y := each.ys[number]) is not None]
        xs, ys = [sample.x for sample, _ in known], [y for _, y in known]
        panel.plot(xs, ys, color=look.colour, linestyle=look.dashes)
        step = math.ceil(len(known) / _MAX_MARKERS) or 1
        marked = [
            (sample, y)
            for place, (sample, y) in enumerate(known)
            if place % step == 0 or sample.row.get("oversubscribed")
        ]
        _mark(panel, look, marked)
        extent += ys
        inverse = chart.panels[number].inverse
        bars = [(s.x, *ends) for s, y in marked if (ends := spread_bar(y, s.row, inverse))]
        if chart.panels[number].has_spread and bars:
            at, lows, highs = zip(*bars, strict=True)
            width = mpl.rcParams["lines.linewidth"] * 0.6
            panel.vlines(at, lows, highs, colors=[look.colour], linewidth=width)
            extent += [max(highs), min(low for low in (*lows, *ys) if low > 0)]
    return extent


def _quantile(samples: Sequence[Sample], share: float) -> Sample:
    return next((each for each in samples if (each.ys[0] or 0) >= share), samples[-1])


def _draw_distributions(panel: Axes, chart: Chart, styles: Sequence[Look]) -> list[float]:
    """Returns the values that the x axis has to hold."""
    extent = []
    for number, (series, look) in enumerate(zip(chart.series, styles, strict=True)):
        samples = series.samples
        xs = [samples[0].x, *(sample.x for sample in samples)]
        ys = [0, *(sample.ys[0] or 0 for sample in samples)]
        panel.plot(xs, ys, color=look.colour, linestyle=look.dashes, drawstyle="steps-post")
        # Staggered, so that curves which coincide still show their markers.
        shares = [0.08 + 0.28 * (third + number / len(styles)) for third in range(3)]
        _mark(panel, look, [(_quantile(samples, share), share) for share in shares])
        extent += [samples[0].x, _quantile(samples, _LAST_SHARE).x]
    return extent


def _bar_style(look: Look, number: int) -> dict[str, Any]:
    """Hatched, so that the series differ in grey too."""
    hatch = _HATCHES[number % len(_HATCHES)]
    paper = mpl.rcParams["axes.facecolor"]
    return {"facecolor": look.colour, "edgecolor": paper, "hatch": hatch, "linewidth": 0}


def _slots(chart: Chart) -> int:
    """The bars that a category has room for: one, if no two series share a category."""
    places = [sample.x for series in chart.series for sample in series.samples]
    return 1 if len(set(places)) == len(places) else len(chart.series)


def _draw_bars(figure: Figure, chart: Chart, styles: Sequence[Look]) -> list[Axes]:
    """Lying down, which leaves room for the names."""
    panel = figure.add_axes((0.15, 0.15, 0.82, 0.8))
    slots = _slots(chart)
    height = _GROUP_HEIGHT / slots
    ink, paper = mpl.rcParams["text.color"], mpl.rcParams["axes.facecolor"]
    extent: list[float] = []
    for number, (series, look) in enumerate(zip(chart.series, styles, strict=True)):
        for row, x, (value, *_) in series.samples:
            if not value:
                continue
            place = x + (number % slots + 0.5) * height - _GROUP_HEIGHT / 2
            style = _bar_style(look, number)
            if row.get("oversubscribed"):
                style |= {"facecolor": paper, "edgecolor": look.colour, "linewidth": 0.6}
            panel.barh(place, value, height, **style)
            extent.append(value)
            if chart.panels[0].has_spread and (ends := spread_bar(value, row)):
                panel.hlines(place, *ends, colors=[ink], linewidth=0.6)
                extent += [end for end in ends if end > 0]
    # On a logarithmic axis, the shortest bar would otherwise have no length.
    scale = scale_for(chart.panels[0], [*extent, min(extent) / 2])
    panel.set_xscale("log" if scale.logarithmic else "linear")
    panel.xaxis.set_minor_locator(NullLocator())
    every = 2 if scale.logarithmic and len(scale.ticks) > _MAX_LEVEL_TICKS else 1
    panel.set_xticks(scale.ticks[every - 1 :: every], scale.tick_labels[every - 1 :: every])
    panel.set_yticks(range(len(chart.categories)), chart.categories)
    panel.set(xlim=scale.limits, xlabel=scale.label, ylim=(len(chart.categories) - 0.5, -0.5))
    panel.grid(visible=False, axis="y")
    return [panel]


def _line_handles(chart: Chart, styles: Sequence[Look]) -> list[Line2D]:
    handles = [Line2D([], [], **_line_style(look)) for look in styles]
    for handle, series in zip(handles, chart.series, strict=True):
        if len(series.samples) == 1 and not chart.is_distribution:
            handle.set_linestyle("none")
    return handles


def _apply(panel: Axes, x: Scale, y: Scale, labelled: bool) -> None:
    panel.set_xscale("log" if x.logarithmic else "linear")
    panel.set_yscale("log" if y.logarithmic else "linear")
    for axis, scale in ((panel.xaxis, x), (panel.yaxis, y)):
        axis.set_minor_locator(NullLocator())
        axis.set_ticks(scale.ticks, scale.tick_labels)
    panel.set(xlim=x.limits, ylim=y.limits, ylabel=y.label, xlabel=x.label if labelled else "")
    if not labelled:
        panel.tick_params(labelbottom=False)


def _draw_panels(figure: Figure, chart: Chart, styles: Sequence[Look]) -> list[Axes]:
    panels = [figure.add_axes((0.15, 0.15, 0.82, 0.8)) for _ in chart.panels]
    xs = [sample.x for series in chart.series for sample in series.samples]
    for number, (panel, quantity) in enumerate(zip(panels, chart.panels, strict=True)):
        if chart.is_distribution:
            xs, ys = _draw_distributions(panel, chart, styles), []
        else:
            ys = _draw_lines(panel, chart, number, styles)
        if chart.takes_turns:
            panel.plot((0, 1), (1, 0), color="0.6", linewidth=0.7, zorder=1)
        _apply(panel, scale_for(chart.x, xs), scale_for(quantity, ys), panel is panels[-1])
        if len(panels) > 1:
            panel.set_ylabel(panel.get_ylabel().replace(" round trip", " RTT"))
    figure.align_ylabels(panels)
    return panels


def compose(chart: Chart, title: str) -> Figure:
    # Measuring text at the resolution at which it is saved keeps hinting from changing its width.
    dpi = mpl.rcParams["savefig.dpi"]
    figure = Figure(dpi=None if dpi == "figure" else dpi)
    bars_in = _BAR_INCHES * len(chart.categories) * (_slots(chart) + 0.5)
    figure.set_figheight(max(figure.get_figheight(), bars_in))
    column = Column(figure, FigureCanvasAgg(figure).get_renderer())  # type: ignore[no-untyped-call]
    styles = paired_looks(chart.series) if chart.paired else looks(chart.series)
    handles: list[Any]
    if chart.categories:
        panels = _draw_bars(figure, chart, styles)
        handles = [Patch(**_bar_style(look, number)) for number, look in enumerate(styles)]
    else:
        panels, handles = _draw_panels(figure, chart, styles), _line_handles(chart, styles)
    legend = column.legend(handles, [series.name for series in chart.series])
    small = mpl.rcParams["font.size"] * _FOOTNOTE_SCALE
    notes = [column.text([chart.notice], size=small)]
    if footnotes := chart.footnotes:
        notes.append(column.text(footnotes, size=small, alpha=0.75))
    font = {"size": mpl.rcParams["axes.titlesize"], "weight": mpl.rcParams["axes.titleweight"]}
    heading = column.text([title], ha="center", **font) if title else None
    column.stack(heading, legend, panels, notes)
    return figure


def render(chart: Chart, title: str) -> dict[str, bytes]:
    """The files' contents, by suffix."""
    figure = compose(chart, title)
    # Without a date, the same results give the same bytes.
    metadata: dict[str, dict[str, str | None]] = {
        "png": {"Title": chart.title, "Description": chart.notice},
        "pdf": {"Title": chart.title, "Subject": chart.notice, "CreationDate": None},
    }
    files = {}
    for suffix, fields in metadata.items():
        stream = io.BytesIO()
        figure.savefig(stream, format=suffix, metadata=fields)
        files[suffix] = stream.getvalue()
    return files
