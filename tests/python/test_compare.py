import json
import random

import pytest

from cards import card, run_on
from command import ROOT, offpath, written
from offpath_paths.comparison.matching import match
from offpath_paths.comparison.significance import Trial, adjusted_p_values
from offpath_paths.comparison.verdicts import compare
from offpath_plot.overlay import overlays
from synthetic import point, write_results

QUIET = ("--no-report", "--fail-on-regression")
SUITE = {
    "duration": "10ms",
    "transport": "rdma",
    "path": ["client-host", "client-soc"],
    "op": ["read", "write"],
    "sweep": [
        {"mode": "throughput", "size": [4096, 16384], "batch": 4},
        {"mode": "latency", "size": 64, "op": ["read", "send"]},
    ],
}


def test_like_runs_on_the_emulated_card_agree_and_a_planted_tenth_is_caught(tmp_path):
    a, like, slow = (tmp_path / name for name in ("a", "like", "slow"))
    run_on(card(), SUITE, a)
    offpath("run", "--like", a, "--out", like, "--no-report")
    printed = offpath("compare", a, like, *QUIET).stdout
    assert "No setting changed" in printed and "12 compared: 0 regressions, 0 impr" in printed

    run_on(
        card({"name": "firmware", "path": "client-soc", "op": "write", "cost": 1.11}), SUITE, slow
    )
    found = json.loads(offpath("compare", a, slow, *QUIET, "--format", "json", status=1).stdout)
    worse = [each for each in found["points"] if each["verdict"] != "same"]
    assert [(each["b"]["path"], each["b"]["op"]) for each in worse] == [("client-soc", "write")] * 2
    assert [each["ratio"] for each in worse] == pytest.approx([0.9, 0.9], abs=0.015)
    assert any("firmware" in each["b"] for each in found["settings"])
    offpath("compare", slow, a, *QUIET)

    for run in (a, slow):
        table = written(run / "table.csv", offpath("show", run, "--format", "csv").stdout)
        offpath("import", "csv", table, "--out", run / "copy")
    assert "2 regressions" in offpath("compare", a / "copy", slow / "copy", *QUIET, status=1).stdout


def noisy(rng, count, shift=1.0, noise=0.02):
    def draw(mean):
        return [mean * rng.gauss(1, noise) for _ in range(3)]

    return [Trial(draw(1), draw(shift), None) for _ in range(count)]


def test_noise_rarely_alarms_and_a_tenth_among_it_is_significant():
    rng = random.Random(1)
    alarms = sum(min(adjusted_p_values(noisy(rng, 100))) <= 0.05 for _ in range(100))
    assert alarms <= 5
    planted = adjusted_p_values(noisy(rng, 50, 0.9) + noisy(rng, 100))[:50]
    assert sum(p <= 0.05 for p in planted) >= 47


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"p50_ns": 100}, {"p50_ns": 120}, "regression"),
        ({"p50_ns": 100}, {"p50_ns": 80}, "improvement"),
        ({"ops_per_s": 100}, {"ops_per_s": 80}, "regression"),
        ({"ops_per_s": 100}, {"ops_per_s": 97}, "same"),
        ({"ops_per_s": 100, "spread": 0.5}, {"ops_per_s": 80, "spread": 0.5}, "inconclusive"),
        ({"ops_per_s": 100, "spread": None}, {"ops_per_s": 94, "spread": None}, "inconclusive"),
        ({"ops_per_s": 100, "spread": None}, {"ops_per_s": 80, "spread": None}, "regression"),
        ({"ops_per_s": 100}, {"ops_per_s": 0}, "regression"),
        ({"p99_ns": 100}, {"p99_ns": 200}, "regression"),
        ({"ops_per_s": 100}, {"ops_per_s": 200, "source": "emulated"}, "unjudged"),
        ({"p50_ns": 100}, {"status": "failed", "reason": "x", "spread": None}, "regression"),
    ],
)
def test_verdicts(tmp_path, before, after, verdict):
    a, b = (
        write_results(tmp_path / name, [point(**{"spread": 0.01, **columns})])
        for name, columns in (("a", before), ("b", after))
    )
    assert [each.verdict for each in compare(a, b, 0.05).changes] == [verdict]


def test_points_pair_with_their_likest_and_never_by_a_guess():
    def rows(*variants):
        return [point(ops_per_s=1, **{"threads": 1, **each}) for each in variants]

    a = rows({}, {"threads": 2}, {"size": 8, "depth": 4}, {"size": 16}, {"size": 16, "threads": 2})
    b = rows({"threads": 2}, {}, {"size": 8, "depth": 8}, {"size": 16, "threads": 4}, {"size": 32})
    assert match(a, b) == [(1, 0), (0, 1), (2, 2)]
    with_read, with_send = (
        rows({"mix": name}, {"mix": name, "op": op}) for name, op in (("x", "read"), ("y", "send"))
    )
    renamed = [row | {"mix": "z"} for row in with_read]
    assert match(with_read + with_send + rows({}), renamed) == [(0, 0), (1, 1)]


def test_a_card_is_laid_over_the_published_figures(tmp_path):
    published = ROOT / "results/reference/published"
    mine = {"path": "soc-host", "op": "read", "device": "bluefield-3", "label": "<i>"}
    points = [
        point("doca-dma", size, 0.01, ops_per_s=5e6 * threads, threads=threads, **mine)
        for size in (64, 256)
        for threads in (1, 4)
    ]
    b = write_results(tmp_path / "b", points)
    printed = offpath("compare", published, b.directory).stdout
    assert printed.index("bluefield-2  bluefield-3") < printed.index("Missing in B: 14")
    assert printed.count("10.5M/s  20M/s") == 2
    page = (b.directory / "compare/compare.html").read_text()
    assert "2 improvements" in page and "<i>" not in page
    a = type(b)(published)
    (chart,) = (c for c in overlays(a, b, compare(a, b, 0.05)) if c.stem.startswith("rate"))
    assert [[s.ys[0] for s in each.samples] for each in chart.series] == [[10.5e6] * 2, [2e7] * 2]
    assert "published on bluefield-2" in chart.notice


def test_what_cannot_be_compared_does_not_pass(tmp_path):
    a, b, c = (
        write_results(tmp_path / name, [point(size=s, p50_ns=9) for s in sizes]).directory
        for name, sizes in (("a", (8, 16)), ("b", (8,)), ("c", (32,)))
    )
    assert "no point in common" in offpath("compare", a, c, *QUIET, status=2).stderr
    assert "lacks" in offpath("compare", a, b, *QUIET, "--fail-on-missing", status=1).stderr
    assert "holds results" in offpath("compare", a, b, "--out", c, status=2).stderr
    assert "--threshold" in offpath("compare", a, b, "--threshold", "5", status=2).stderr
