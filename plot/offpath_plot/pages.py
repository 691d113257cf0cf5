"""Writes a page and its figures."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from offpath.errors import OffpathError
from offpath.text import printable
from offpath_paths.atomic_file import replace_file
from offpath_plot import figure_files, style
from offpath_plot.chart import Chart
from offpath_plot.options import PlotOptions


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template(name)


def write_page(
    file: Path, charts: Sequence[Chart], options: PlotOptions, context: Mapping[str, object]
) -> Path:
    """From the template of that name, which also gets the `sections` and their `images`."""
    sections: dict[str, list[Chart]] = {}
    for chart in charts:
        sections.setdefault(chart.section, []).append(chart)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with style.styled(options.style):
            folder = file.parent / figure_files.FOLDER
            images = figure_files.write_figures(folder, charts, options.title)
        page = _template(f"{file.name}.j2").render(sections=sections, images=images, **context)
        replace_file(file, printable(page).encode(errors="replace"))
    except OSError as error:
        raise OffpathError(
            f"cannot write the figures and report in {file.parent}: {error.strerror}"
        ) from None
    return file
