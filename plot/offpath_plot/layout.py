"""Stacks a figure's title, legend, panels and footnotes at a fixed width.

Matplotlib's layout engines shrink the plot to make room, and cost a full drawing for each format.
Here the plot keeps its size and the figure grows.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox

_MARGIN_IN = 0.04
_GAP_IN = 0.05
_PANEL_GAP_IN = 0.1
#: The height of each of several panels, against that of a single one.
_STACKED_HEIGHT = 0.72


class Column:
    """Positions are in inches from the bottom left."""

    def __init__(self, figure: Figure, renderer: Any) -> None:
        self._figure = figure
        self._renderer = renderer
        self._width, self._plot_height = figure.get_size_inches()
        self._room = self._width - 2 * _MARGIN_IN

    def _inches(self, box: Bbox) -> Bbox:
        return box.transformed(self._figure.dpi_scale_trans.inverted())

    def _text_width(self, text: str, font: FontProperties) -> float:
        pixels = self._renderer.get_text_width_height_descent(text, font, ismath=False)[0]
        return float(pixels / self._figure.dpi)

    def _wrap(self, text: str, font: FontProperties, room: float) -> str:
        width = self._text_width(text, font)
        if width <= room:
            return text
        columns = max(int(len(text) * room / width), 1)
        while True:
            lines = textwrap.wrap(text, columns, break_on_hyphens=False)
            if columns == 1 or all(self._text_width(line, font) <= room for line in lines):
                return "\n".join(lines)
            columns -= 1

    def text(self, paragraphs: Sequence[str], **properties: Any) -> Text:
        artist = self._figure.text(0, 0, "", va="bottom", **properties)
        font = artist.get_fontproperties()
        artist.set_text("\n".join(self._wrap(each, font, self._room) for each in paragraphs))
        artist.set_transform(self._figure.dpi_scale_trans)
        return artist

    def legend(self, handles: Sequence[Line2D], names: Sequence[str]) -> Legend:
        """In as few rows as fit."""
        font = FontProperties(size=mpl.rcParams["legend.fontsize"])
        em = font.get_size_in_points() / 72
        key = em * (mpl.rcParams["legend.handlelength"] + mpl.rcParams["legend.handletextpad"])
        gap = em * mpl.rcParams["legend.columnspacing"]
        widest = max(self._text_width(name, font) for name in names)
        fitting = max(int((self._room + gap) / (key + widest + gap)), 1)
        rows = -(-len(names) // fitting)
        columns = -(-len(names) // rows)
        # Matplotlib fills by column; this order makes the legend read by row.
        order = sorted(range(len(names)), key=lambda number: number % columns)
        # The names go in afterwards: matplotlib would hide one that starts with an underscore.
        legend = self._figure.legend(
            [handles[number] for number in order],
            ["-"] * len(names),
            ncols=columns,
            loc="lower center",
        )
        for label, number in zip(legend.get_texts(), order, strict=True):
            label.set_text(self._wrap(names[number], font, self._room - key))
        return legend

    def _insets(self, panels: Sequence[Axes]) -> tuple[float, float, float]:
        """The room that labels need to the left of, below and to the right of the panels."""
        left = bottom = right = 0.0
        for panel in panels:
            frame = self._inches(panel.bbox)
            boxes = (axis.get_tightbbox(self._renderer) for axis in (panel.xaxis, panel.yaxis))
            outer = self._inches(Bbox.union([panel.bbox, *(box for box in boxes if box)]))
            left, right = max(left, frame.x0 - outer.x0), max(right, outer.x1 - frame.x1)
            bottom = frame.y0 - outer.y0
        return left + _MARGIN_IN, bottom, right + 2 * _MARGIN_IN

    def _height(self, artist: Text | Legend) -> float:
        return float(self._inches(artist.get_window_extent(self._renderer)).height)

    def stack(
        self, title: Text | None, legend: Legend, panels: Sequence[Axes], notes: Sequence[Text]
    ) -> None:
        y = _MARGIN_IN
        for note in reversed(notes):
            note.set_position((_MARGIN_IN, y))
            y += self._height(note) + _GAP_IN / 4
        left, bottom, right = self._insets(panels)
        height = max(self._plot_height - bottom, 0.5) * (_STACKED_HEIGHT if panels[1:] else 1)
        width = max(self._width - left - right, 0.5)
        y += _GAP_IN + bottom
        bottoms = [y + number * (height + _PANEL_GAP_IN) for number in range(len(panels))]
        y = bottoms[-1] + height + 1.5 * _GAP_IN
        legend.set_bbox_to_anchor((self._width / 2, y), self._figure.dpi_scale_trans)
        y += self._height(legend)
        if title:
            title.set_position((self._width / 2, y + _GAP_IN))
            y += _GAP_IN + self._height(title)
        total = y + _MARGIN_IN
        self._figure.set_size_inches(self._width, total)
        for panel, y0 in zip(reversed(panels), bottoms, strict=True):
            frame = left / self._width, y0 / total, width / self._width, height / total
            panel.set_position(frame)
