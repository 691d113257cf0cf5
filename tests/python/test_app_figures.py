"""The figures, tables and comparisons of app points."""

import csv

from offpath_paths.comparison.verdicts import compare
from offpath_plot import app_views
from offpath_plot.report import write_report
from synthetic import point, write_results

PEAKS = {"host-read": 4e6, "host-send": 1e6, "soc-index-read": 5e6, "plan": 6e6}


def points(peaks=PEAKS, **shared):
    for name, peak in peaks.items():
        own = {"kind": "app", "app": "kvs", "path": None, "op": None, "keys": 100} | shared
        own |= {"alternative": name, "settings": {"hot-get": "a + b"} if name == "plan" else {}}
        yield point(mode="latency", p50_ns=1e10 / peak, ops_per_s=1e5, spread=0.01, **own)
        yield point(mode="throughput", p50_ns=9e4, ops_per_s=peak, spread=0.01, **own)
        for share in (0.9, 0.3):
            figures = {"p50_ns": 1e4 * share, "p99_ns": 3e4 * share, "ops_per_s": share * peak}
            yield point(mode="load", load_share=share, rate_per_s=share * peak, **figures, **own)


def test_the_report_has_each_figure_with_its_own_numbers(tmp_path):
    page = write_report(write_results(tmp_path, points(latency_of="Gets"))).read_text("utf-8")
    assert "Latencies are of Gets," in page and "Latency of Gets under load" in page

    def drawn(stem, column):
        with (tmp_path / f"figures/kvs-{stem}_tcp.csv").open() as stream:
            rows = list(csv.DictReader(stream))
        assert all(row["notice"].startswith("No SmartNIC took part") for row in rows)
        return [(row["alternative"], float(row[column])) for row in rows]

    assert dict(drawn("latency", "p50_ns")) == {name: 1e10 / peak for name, peak in PEAKS.items()}
    assert dict(drawn("throughput", "ops_per_s")) == PEAKS
    assert drawn("latency-by-load", "p99_ns")[:2] == [("host-read", 9e3), ("host-read", 27e3)]
    places = {"plan": 0, "soc-index-read": 1, "host-read": 2, "host-send": 3}
    assert dict(drawn("combination", "position")) == places
    assert "The plan reaches 1.20x the rate of soc-index-read" in page
    assert "Not in any figure" not in page and "There is no advice" not in page


def test_only_points_of_one_workload_and_source_are_set_against_each_other(tmp_path):
    emulated = {"source": "emulated", "device": "model"}
    made_up = [
        *points({"host-read": 1e6}),
        *points({"plan": 9e6}, keys=200),
        *points({"plan": 9e6}, **emulated),
        *points({"soc-proxy": 1e6}, soc_memory_bytes=1024),
        *points({"soc-proxy": 2e6}, soc_memory_bytes=2048),
    ]
    rows = write_results(tmp_path, made_up).rows
    assert [[row[0] for row in each.cells] for each in app_views.tables(rows)] == [
        ["host-read", "soc-proxy, soc_memory 1KiB", "soc-proxy, soc_memory 2KiB"],
        ["plan"],
        ["plan"],
    ]
    stems = [chart.stem for chart in app_views.charts(rows, str)]
    assert len(set(stems)) == 9 and not any("combination" in stem for stem in stems)


def test_a_comparison_pairs_each_alternative_with_itself(tmp_path):
    before = write_results(tmp_path / "a", points({"host-read": 4e6, "host-send": 1e6}))
    after = write_results(tmp_path / "b", points({"host-read": 2e6, "soc-proxy": 1e6}))
    changes = compare(before, after, 0.05).changes
    assert {(each.a["alternative"], each.b["alternative"]) for each in changes} == {
        ("host-read", "host-read")
    }
    assert [each.ratio for each in changes if each.b["mode"] == "throughput"] == [0.5]
