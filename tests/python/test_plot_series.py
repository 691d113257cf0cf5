"""Which points make a line, which lines make a figure, and what they are called."""

import itertools
import random

import pytest

from offpath.errors import InputError
from offpath_paths.sweeps import find_sweeps
from offpath_plot import catalogue, filters, style
from offpath_plot.legends import Renamer
from synthetic import SIZES, histogram_around, point, quick_suite, write_results


@pytest.fixture
def charts_of(tmp_path):
    def build(points, renames=None, every_size=False):
        results = write_results(tmp_path, points)
        found = catalogue.Catalogue(results, Renamer(renames or {}))
        found.add_all(dict(enumerate(results.rows)), every_size)
        return {chart.stem: chart for chart in found.charts}

    return build


def names(chart):
    return [series.name for series in chart.series]


def by_size(points, column="size_bytes"):
    return sorted([row[column] for row in line] for line in find_sweeps(points, "size_bytes"))


def test_the_default_run_gets_every_kind_of_figure_with_whole_lines(charts_of):
    charts = charts_of(quick_suite(transports=("tcp", "rdma", "rdma-ud")))
    kinds = {f"{y}-by-{x}" for y in ("latency", "bandwidth", "rate") for x in ("size", "path")}
    kinds |= {"latency-cdf", "latency-by-load", "rate-by-threads"}
    assert {stem.partition("_")[0] for stem in charts} == kinds
    bandwidth = charts["bandwidth-by-size_client-soc"]
    expected = [f"{t} {op}" for t in ("tcp", "rdma") for op in ("read", "write", "send")]
    assert names(bandwidth) == [*expected, "rdma-ud send"]
    assert [len(series.samples) for series in bandwidth.series] == [len(SIZES)] * 6 + [3]
    scaling = charts["rate-by-threads_rdma_write_64B"]
    assert names(scaling) == ["client-host", "client-soc", "soc-host", "host-soc"]
    assert [sample.x for sample in scaling.series[0].samples] == [1, 2, 4]
    assert any(note.startswith("Hollow: oversubscribed") for note in scaling.footnotes)
    with style.styled(None):
        for chart in charts.values():
            in_grey = {(look.dashes, look.marker) for look in style.looks(chart.series)}
            assert len(in_grey) == len(chart.series)


@pytest.mark.parametrize(
    ("column", "one", "other"),
    [
        ("threads", 1, 2),
        ("batch", 1, 16),
        ("depth", 128, 16),
        ("signal_every", 32, 1),
        ("range_bytes", 2**16, 2**30),
        ("inline_bytes", 220, 0),
        ("reply_bytes", None, 64),
        ("reply_bytes", 8, 4096),
        ("bidirectional", False, True),
        ("mix", None, "a"),
        ("label", "a", "b"),
        ("device", "rxe", "bluefield-2"),
        ("testbed", "a", "b"),
        ("settings", None, "delay=1us"),
    ],
)
def test_points_that_differ_are_not_joined(column, one, other):
    assert by_size([point(size=8, **{column: one}), point(size=64, **{column: other})]) == [
        [8],
        [64],
    ]


def test_an_echo_is_not_joined_with_a_fixed_reply():
    replies = [(8, 8), (64, 64), (512, 64), (512, 512)]
    points = [point(size=size, reply_bytes=reply) for size, reply in replies]
    assert by_size(points, "reply_bytes") == [[8, 64, 512], [64]]


@pytest.mark.parametrize("seed", range(10))
def test_sweeps_at_set_depths_come_apart_from_the_default_one(seed):
    rng = random.Random(seed)
    sizes = sorted({8, *rng.sample([2**n for n in range(4, 21)], 6)})
    sweeps = [[depth] * len(sizes) for depth in rng.sample(range(1, 8), 3)]
    sweeps.append([min(128, 2**23 // size) for size in sizes])
    points = [
        point(size=size, depth=depth, range_bytes=max(size, 2**16))
        for depths in sweeps
        for size, depth in zip(sizes, depths, strict=True)
    ]
    rng.shuffle(points)
    assert by_size(points, "depth") == sorted(sweeps)


def test_names_say_what_differs(charts_of):
    differences = [
        {},
        {"bidirectional": True},
        {"reply_bytes": 64},
        {"op": "read", "settings": {"a": "1", "mtu": "1024"}},
        {"op": "read", "settings": {"a": "1", "mtu": "4096"}},
    ]
    charts = charts_of(point(ops_per_s=1, **{"op": "send", **each}) for each in differences)
    assert names(charts["rate-by-size_client-host"]) == [
        *("read, mtu=1024", "read, mtu=4096"),
        *("send", "send, answered", "send, bidirectional"),
    ]


def test_a_title_warns_when_every_series_is_bidirectional(charts_of):
    chart = charts_of([point(bytes_per_s=1, bidirectional=True)])["bandwidth-by-size_client-host"]
    assert chart.title == "Bandwidth: client-host, bidirectional"


def test_means_are_not_passed_off_as_medians(charts_of):
    charts = charts_of(
        [point(size=8, p50_ns=5), point(mean_ns=7), point(mean_ns=7, path="soc-host")]
    )
    assert names(charts["latency-by-size_client-host"]) == ["tcp write", "tcp write, mean"]
    assert charts["latency-by-size_soc-host"].panels[0].name == "Mean round trip"


def test_load_lines_follow_the_offered_rate_and_show_the_achieved_one(charts_of):
    achieved = {300: 150, 100: 100, 200: 190}
    charts = charts_of(
        point(mode="load", rate_per_s=offered, ops_per_s=rate, p50_ns=offered)
        for offered, rate in achieved.items()
    )
    (series,) = charts["latency-by-load_client-host_write_64B"].series
    assert [sample.x for sample in series.samples] == [100, 190, 150]


@pytest.mark.parametrize(("every_size", "drawn"), [(False, ["128B"]), (True, ["8B", "128B"])])
def test_distributions_are_drawn_near_64_bytes_unless_sizes_are_named(charts_of, every_size, drawn):
    points = [point(size=size, p50_ns=900, histogram=histogram_around(900)) for size in (8, 128)]
    charts = charts_of(points, every_size=every_size)
    cdfs = [chart for chart in charts.values() if chart.is_distribution]
    assert [chart.stem.rpartition("_")[2] for chart in cdfs] == drawn
    shares = [sample.ys[0] for sample in cdfs[0].series[0].samples]
    assert shares == sorted(shares) and shares[-1] == 1


def test_words_and_whole_entries_can_be_renamed(charts_of):
    points = [point(t, op=op, p50_ns=1) for t in ("tcp", "rdma") for op in ("read", "write")]
    renames = {"rdma": "RC", "tcp read": "baseline", "client-host": "Path 1"}
    chart = charts_of(points, renames)["latency-by-size_client-host"]
    assert names(chart) == ["baseline", "tcp write", "RC read", "RC write"]
    assert chart.title == "Latency: Path 1"


def test_what_is_drawn_is_bounded_and_says_so(charts_of):
    points = itertools.chain(
        (point(size=size, p50_ns=size) for size in range(1, 1001)),
        (point(p50_ns=1, label=str(number)) for number in range(50)),
        [point("rdma", p50_ns=1)],
        (point(p50_ns=1, path=f"soc-host{number}") for number in range(2, 30)),
    )
    charts = charts_of(points)
    assert sum(s.startswith("latency-by-size") for s in charts) == catalogue.MAX_FIGURES_PER_KIND
    chart = charts["latency-by-size_client-host"]
    assert chart.left_out == ["42 of 52 series left out.", "Series thinned to 200 points."]
    assert "rdma" in names(chart)
    samples = chart.series[0].samples
    assert (len(samples), samples[0].x, samples[-1].x) == (catalogue.MAX_SAMPLES, 1, 1000)


def test_file_names_are_safe_and_distinct(charts_of):
    charts = charts_of(point(p50_ns=1, path=path) for path in ("../a", "a/..", "A"))
    assert sorted(stem.lower() for stem in charts if "by-size" in stem) == [
        f"latency-by-size_a{suffix}" for suffix in ("", "_2", "_3")
    ]


def test_filters_take_units_and_any_letter_case():
    rows = [point(size=4096), point(size=8), point("rdma", 4096), point(size=4096, label="x")]
    assert list(filters.select(rows, {"size": ["4k"], "transport": ["TCP"], "label": [""]})) == [0]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({"transport": ["shm"]}, "no point has transport shm. There are points with tcp and rdma."),
        ({"transport": ["tcp"], "size": ["8"]}, "no point with transport tcp has size 8. .* 64B"),
        ({"op": ["raed"]}, 'Did you mean "read"'),
        ({"dept": ["1"]}, 'Did you mean "depth"'),
        ({"label": ["x"]}, "None has a label"),
    ],
)
def test_a_filter_that_matches_nothing_says_what_would(wanted, message):
    with pytest.raises(InputError, match=message):
        filters.select([point("tcp", 64), point("rdma", 8)], wanted)
