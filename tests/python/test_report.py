"""What `report.html` says."""

from html.parser import HTMLParser

import pytest

from offpath import provenance
from offpath.records import Run
from offpath_plot import report_tables
from offpath_plot.report import PlotOptions, write_report
from synthetic import point, write_results


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self._pieces = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self._pieces.append(data)


@pytest.fixture
def report_of(tmp_path):
    def build(points, options=None, **run_fields):
        results = write_results(tmp_path, points, **run_fields)
        return Page(write_report(results, options).read_text(encoding="utf-8"))

    return build


def test_it_stands_alone_and_opens_with_what_to_do(report_of):
    page = report_of(
        [
            point("shm", p50_ns=100, oversubscribed=True),
            point("tcp", p50_ns=900, notes=["The clock is coarse."]),
            point("rdma", status="failed", reason="The agent died."),
            point("rdma-ud", status="skipped", reason="It only sends."),
        ]
    )
    in_order = [
        "No SmartNIC took part",
        provenance.SHM_ONE_SIDED,
        "Use shm on client-host",
        "9.0x over tcp oversubscribed",
        "latency-by-size_client-host",
        "The agent died.",
        "It only sends.",
        "The clock is coarse.",
        "Every latency is a full round trip",
        "No machines were recorded.",
    ]
    assert sorted(in_order, key=page.text.index) == in_order
    assert page.tags.count("img") == 1
    assert all(address.startswith(("data:", "#")) for address in page.addresses)


def test_a_filter_does_not_change_the_advice(report_of):
    points = [point("shm", p50_ns=100), point("tcp", p50_ns=900)]
    text = report_of(points, PlotOptions(filters={"transport": ["tcp"]})).text
    assert "Use shm" in text and "filtered to transport tcp" in text


@pytest.mark.parametrize("points", [[], [point(status="failed", reason="no route")]])
def test_results_without_figures_still_get_a_report(report_of, points):
    page = report_of(points)
    assert "there is no advice" in page.text and "No SmartNIC took part" in page.text
    assert ("no route" in page.text) == bool(points)
    assert "img" not in page.tags


def test_sparse_imported_rows_are_drawn_or_counted(report_of):
    imported = {"source": "imported", "device": "bluefield-3", "testbed": None}
    figures = [{"mean_ns": 2000}, {"bytes_per_s": 1e9}, {"p99_ns": 5}, {"ops_per_s": 0}]
    page = report_of([point(size=2**n, **each, **imported) for n, each in enumerate(figures)])
    assert page.tags.count("img") == 3
    assert "Not in any figure: 2 points." in page.text
    assert "Imported on bluefield-3." in page.text and "No SmartNIC" not in page.text


def test_users_text_stays_text(report_of):
    markup = '"><script>alert(1)</script>{{ 7 * 7 }}'
    page = report_of(
        [
            point(p50_ns=1, path=markup, label=markup, device=markup, notes=[markup]),
            point(status="failed", reason=markup),
        ],
        nodes={markup: {markup: markup}},
        inputs=[markup],
    )
    assert "script" not in page.tags
    assert page.text.count(markup) >= 6


def test_machines_are_shown_whatever_their_keys_and_in_merged_runs(report_of):
    port = {"name": "mlx5_0", "mtu_bytes": 4096, "link_bits_per_s": 200e9, "firmware": None}
    node = {"cpu_model": "A78", "cpus": [0, 1], "rdma_devices": [port], "new": {"KEY_A": True}}
    parts = [Run(origin="run", nodes={"dpu": node}), Run(origin="import csv", inputs=["a.csv"])]
    text = report_of([], origin="merge", parts=parts).text
    expected = ["CPU model A78", "CPUs 0, 1", "MTU 4KiB", "link 200Gb/s", "KEY_A yes", "from a.csv"]
    assert [fact for fact in expected if fact not in text] == []
    assert "firmware" not in text


def test_long_tables_are_cut_and_say_so(report_of):
    many = report_tables.MAX_POINTS + 500
    page = report_of(
        [
            *(point(size=size + 1, p50_ns=5) for size in range(many)),
            *(point(status="failed", reason=f"fault {number}") for number in range(80)),
        ]
    )
    for remark in ("500 more points", "30 more reasons", "1,476 more sizes", "thinned to 200"):
        assert remark in page.text
    assert page.tags.count("tr") < report_tables.MAX_POINTS + 100
