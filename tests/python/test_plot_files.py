"""`offpath plot`: the files that it draws, and its options."""

import csv
import subprocess
import sys

import pytest
from matplotlib.text import Text
from PIL import Image

from offpath import provenance
from offpath.errors import InputError
from offpath_plot import drawing, style
from offpath_plot.catalogue import Catalogue
from offpath_plot.legends import Renamer
from offpath_plot.report import PlotOptions, write_report
from synthetic import point, quick_suite, write_results

NOTICE = "No SmartNIC took part: measured on one machine, without a NIC."


@pytest.fixture
def results(tmp_path):
    points = [point(size=8, p50_ns=900, spread=0.2), point(p50_ns=1000)]
    return write_results(tmp_path / "run", [*points, point(path="soc-host", op="read", p50_ns=5)])


def figure_files(results, pattern="[!.]*"):
    return sorted(file.name for file in (results.directory / "figures").glob(pattern))


def drawn_texts(results, title="A title"):
    """For each figure: its text, and whether all of that lies within the image."""
    found = Catalogue(results, Renamer({}))
    found.add_all(dict(enumerate(results.rows)), every_size=False)
    with style.styled(None):
        for chart in found.charts:
            figure = drawing.compose(chart, title)
            figure.canvas.draw()
            box = figure.get_tightbbox()
            inside = all(figure.bbox_inches.contains(*corner) for corner in box.corners())
            yield " ".join(" ".join(t.get_text() for t in figure.findobj(Text)).split()), inside


def offpath_plot(*arguments):
    program = "from offpath_bench.cli import main; main()"
    command = [sys.executable, "-c", program, "plot", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_figure_is_a_column_wide_with_real_fonts_and_its_data(results):
    write_report(results)
    stem = results.directory / "figures" / "latency-by-size_client-host"
    with Image.open(stem.with_suffix(".png")) as image:
        assert image.width == pytest.approx(3.3 * 300, abs=1)
    pdf = stem.with_suffix(".pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    rows = list(csv.DictReader(stem.with_suffix(".csv").read_text().splitlines()))
    columns = ("series", "size_bytes", "latency_ns", "statistic", "spread", "notice")
    assert [[row[column] for column in columns] for row in rows] == [
        ["tcp write", "8", "900", "p50_ns", "0.2", NOTICE],
        ["tcp write", "64", "1000", "p50_ns", "", NOTICE],
    ]


def test_every_kind_of_figure_shows_its_notices_and_clips_nothing(tmp_path):
    results = write_results(tmp_path, quick_suite(["client-host", "soc-host"], ["shm"], ["write"]))
    drawn = list(drawn_texts(results))
    assert len(drawn) == 13
    for text, inside in drawn:
        assert NOTICE in text and inside
        assert provenance.SHM_ONE_SIDED in text or "Achieved rate" in text


def test_users_text_is_drawn_as_typed(tmp_path):
    labels = [r"$\nosuch{$", "W" * 500]
    results = write_results(tmp_path, [point(p50_ns=1, op="_op", label=each) for each in labels])
    ((text, inside),) = drawn_texts(results, title="$5 ^ $6 " * 20)
    assert labels[0] in text and "$5 ^ $6" in text and "tcp _op" in text and inside


def test_a_bar_runs_from_the_smallest_repetition_to_the_largest(tmp_path):
    (row,) = write_results(tmp_path, [point(p50_ns=1000, spread=2)]).rows
    assert drawing.spread_bar(1000, row) == pytest.approx((500, 2500))


def test_a_redraw_removes_its_own_stale_figures_and_nothing_else(results):
    write_report(results)
    folder = results.directory / "figures"
    mine = [folder / "latency-by-size_mine.png", results.directory / "outside.csv"]
    for file in mine:
        file.write_text("mine")
    with (folder / ".offpath-figures").open("a") as index:
        index.write("../outside\n")
    write_report(results, PlotOptions(filters={"path": ["soc-host"]}))
    drawn = [f"latency-by-size_soc-host.{suffix}" for suffix in ("csv", "pdf", "png")]
    assert figure_files(results) == [mine[0].name, *drawn]
    assert mine[1].exists()


def test_a_style_sets_the_size_but_cannot_bring_back_type_3_fonts(results, tmp_path):
    sheet = tmp_path / "wide.mplstyle"
    sheet.write_text("figure.figsize: 7, 2\nsavefig.dpi: 100\npdf.fonttype: 3\ntext.usetex: True\n")
    write_report(results, PlotOptions(filters={"path": ["soc-host"]}, style=str(sheet)))
    stem = results.directory / "figures" / "latency-by-size_soc-host"
    with Image.open(stem.with_suffix(".png")) as image:
        assert image.width == 700
    assert b"/Type3" not in stem.with_suffix(".pdf").read_bytes()


def test_a_bad_style_changes_no_file(results, tmp_path):
    (tmp_path / "bad").write_text("font.size: huge\n")
    for name, message in (("ggplt", 'Did you mean "ggplot"'), (tmp_path / "bad", "font.size|huge")):
        with pytest.raises(InputError, match=message):
            write_report(results, PlotOptions(style=str(name)))
    assert len(list(results.directory.iterdir())) == 2


def test_the_command_prints_the_reports_path(results):
    options = ["--size", "8B,1KiB", "--where", "device=loopback", "--style", "grayscale"]
    done = offpath_plot(results.directory, *options, "--title", "", "--rename", "nothing=x")
    assert (done.returncode, done.stdout) == (0, f"{results.directory / 'report.html'}\n")
    assert NOTICE in done.stderr and '"nothing"' in done.stderr
    assert figure_files(results, "*.png") == ["latency-by-size_client-host.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--transport", "rdma"], "no point has transport rdma"), (["--rename", "x"], "OLD=NEW")],
)
def test_bad_options_exit_with_2(results, options, message):
    done = offpath_plot(results.directory, *options)
    assert done.returncode == 2 and message in done.stderr
    assert not (results.directory / "report.html").exists()
