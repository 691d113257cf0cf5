"""The `figures` folder: each chart as PNG, PDF and CSV, and the removal of stale ones."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from offpath.text import write_csv
from offpath_paths.atomic_file import replace_file
from offpath_paths.row_values import latency_column
from offpath_paths.sweeps import IDENTITY
from offpath_plot import drawing
from offpath_plot.chart import Chart
from offpath_plot.wording import one_line

FOLDER = "figures"
#: Lists what was drawn, so that a redraw can tell its own files from the user's.
_INDEX = ".offpath-figures"
_STEM = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,200}")
_SUFFIXES = ("png", "pdf", "csv")
_MAX_TITLE = 200

_log = logging.getLogger(__name__)


def _table(chart: Chart) -> bytes:
    plotted = [chart.x.column, *(panel.column for panel in chart.panels)]
    present = {column for series in chart.series for each in series.samples for column in each.row}
    described = [column for column in IDENTITY if column in present and column not in plotted]
    extra = ["repetitions", "spread", "spread_below", "oversubscribed", "suspect", "smartnic"]
    # A latency on the y axis is a median or a mean.
    statistic = ["statistic"] if "latency_ns" in plotted[1:] else []
    notice = chart.notice

    def rows() -> Iterator[list[object]]:
        for series in chart.series:
            for row, x, ys in series.samples:
                drawn = [x, *ys[: len(chart.panels)], *(latency_column(row) for _ in statistic)]
                yield [series.name, *drawn, *map(row.get, (*described, *extra)), notice]

    text = io.StringIO()
    write_csv(text, ["series", *plotted, *statistic, *described, *extra, "notice"], rows())
    return text.getvalue().encode(errors="replace")


def _listed(folder: Path) -> set[str]:
    index = folder / _INDEX
    lines = index.read_text("ascii", errors="replace").splitlines() if index.is_file() else []
    return set(filter(_STEM.fullmatch, lines))


def _list(folder: Path, stems: Iterable[str]) -> None:
    replace_file(folder / _INDEX, "".join(f"{stem}\n" for stem in sorted(stems)).encode())


def write_figures(folder: Path, charts: Sequence[Chart], title: str | None) -> dict[str, bytes]:
    """Returns each PNG by its chart's stem. Raises `OSError`."""
    folder.mkdir(exist_ok=True)
    earlier, current = _listed(folder), {chart.stem for chart in charts}
    # Listed before they exist, so that an interrupted drawing leaves nothing unaccounted for.
    _list(folder, earlier | current)
    images = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        for chart in charts:
            heading = chart.title if title is None else title.replace("{}", chart.title)
            files = {**drawing.render(chart, one_line(heading, _MAX_TITLE)), "csv": _table(chart)}
            for suffix in _SUFFIXES:
                replace_file(folder / f"{chart.stem}.{suffix}", files[suffix])
            images[chart.stem] = files["png"]
    if any("Glyph" in str(each.message) for each in caught):
        _log.warning("the font lacks some characters. Give a --style whose font.family has them.")
    for stem in earlier - current:
        for suffix in _SUFFIXES:
            (folder / f"{stem}.{suffix}").unlink(missing_ok=True)
    _list(folder, current)
    return images
