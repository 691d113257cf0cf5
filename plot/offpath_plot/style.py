"""How figures look: the built-in style, a user's on top of it, and each series' marks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.style
from matplotlib.colors import to_rgba

from offpath import words
from offpath.errors import InputError, suggest
from offpath_plot.chart import Series

_PAPER = Path(__file__).with_name("paper.mplstyle")
#: Whatever the style: publishers refuse Type 3 fonts, and users' text must not be read as TeX.
_REQUIRED: dict[Any, Any] = {
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
}
_PALE = 0.45
_MARKERS = "os^Dvp<>h*"
_DASHES: tuple[Any, ...] = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.3, 1, 1.3)),
    (0, (8, 1.5)),
    (0, (3, 1.2, 1, 1.2, 1, 1.2)),
)


class Look(NamedTuple):
    colour: Any
    dashes: Any
    marker: str


def _user_style(style: str) -> Any:
    """Resolved here because matplotlib would also take a URL or import a package."""
    if style == "default" or style in matplotlib.style.available:
        return style
    if not Path(style).is_file():
        names = (name for name in matplotlib.style.available if not name.startswith("_"))
        raise InputError(f'"{style}" is not a matplotlib style or a file. {suggest(style, names)}')
    try:
        return mpl.rc_params_from_file(Path(style), fail_on_error=True, use_default_template=False)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{style} is not a matplotlib style: {error}") from None


@contextmanager
def styled(style: str | None) -> Iterator[None]:
    """Ignores any matplotlibrc, so that figures are the same on every machine."""
    layers: list[Any] = [
        "default",
        _PAPER,
        *([] if style is None else [_user_style(style)]),
        _REQUIRED,
    ]
    with matplotlib.style.context(layers):
        yield


def _places(values: Sequence[object], usual: Sequence[str], room: int) -> list[int]:
    """A usual value keeps its place from figure to figure; others take the places left."""
    taken: dict[object, int] = {v: usual.index(v) for v in usual[:room] if v in values}
    for value in values:
        if value not in taken:
            taken[value] = next(p for p in range(len(values) + room) if p not in taken.values())
    return [taken[value] for value in values]


def looks(series: Sequence[Series]) -> list[Look]:
    """No two differ by colour alone, so that a figure reads in grey."""
    paths, transports, ops = (
        [each.first.get(column) for each in series] for column in ("path", "transport", "op")
    )
    by_path = len(set(paths)) > 1
    families = _places(
        paths if by_path else transports,
        words.CARD_PATHS if by_path else words.TRANSPORTS,
        len(_DASHES),
    )
    markers = _places(ops, words.OPS, len(_MARKERS))
    if len(set(families)) == len(series) and len(set(ops)) == 1:
        markers = families
    elif len(set(zip(families, markers, strict=True))) < len(series):
        families = markers = list(range(len(series)))
    if len(set(families)) == 1 and len(series) > 1:
        families = markers
    colours = mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    return [
        Look(colours[f % len(colours)], _DASHES[f % len(_DASHES)], _MARKERS[m % len(_MARKERS)])
        for f, m in zip(families, markers, strict=True)
    ]


def paired_looks(series: Sequence[Series]) -> list[Look]:
    """Two in turn share a colour and a marker. The first of them is pale and dotted."""
    found = []
    for look in looks(series[::2]):
        pale = to_rgba(look.colour, _PALE)
        found += [Look(pale, _DASHES[2], look.marker), look._replace(dashes=_DASHES[0])]
    return found
