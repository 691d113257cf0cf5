"""Findings from made-up curves, whose truth is known."""

import itertools
import json
import random

import pytest

from command import offpath, written
from offpath import store
from offpath.records import Record, Run
from offpath.results import Results
from offpath_paths.findings.conclusions import conclude
from offpath_plot.report import write_report
from synthetic import point, write_results

SIZES = [4**power for power in range(2, 13)]
ON_CARD = {"device": "bluefield-2", "testbed": "rack", "spread": 0.01, "transport": "rdma"}


def smooth(size, peak=5e7, bandwidth=2e10):
    return 1 / (1 / peak + size / bandwidth)


def rate(ops, size=64, **columns):
    return point(**{**ON_CARD, "size": size, "ops_per_s": ops, **columns})


def origin_of(tmp_path, points):
    (origin,) = conclude(write_results(tmp_path / "r", points))
    return origin


def kinds_in(tmp_path, points):
    return [(f.kind, f.size_bytes) for f in origin_of(tmp_path, points).findings]


def anomaly_free():
    """As wide as `full`. Paths and transports are equal, which leaves noise the most room."""
    paths = ("client-host", "client-soc", "client-baseline", "soc-host")
    subjects = [(p, "rdma") for p in paths] + [("soc-host", "doca-dma")]
    for (path, transport), op in itertools.product(subjects, ("read", "write", "send")):
        named = {"path": path, "transport": transport, "op": op, "mode": "throughput"}
        plain = named | {"threads": 8, "batch": 1, "range_bytes": 2**24}
        for size in SIZES:
            yield plain | {"size_bytes": size}, None, "ops_per_s", smooth(size)
            yield named | {"size_bytes": size, "mode": "latency"}, None, "p50_ns", 2e3 + size / 20
        for knob, factor in itertools.product(("threads", "batch", "range_bytes"), (2, 4, 8)):
            turned = plain | {"size_bytes": 64, knob: plain[knob] * factor}
            yield turned, None, "ops_per_s", smooth(64)
        # The two take turns.
        for share in (0.3, 0.5, 0.7) if path.startswith(("client-host", "client-soc")) else ():
            part = share if path == "client-host" else 1 - share
            yield plain | {"size_bytes": 64}, f"{op}{share}", "ops_per_s", part * smooth(64)


@pytest.mark.parametrize("repetitions", [1, 3])
def test_noise_of_three_percent_is_no_finding(tmp_path, repetitions):
    points, alarms = list(anomaly_free()), []
    for seed in range(40):
        rng, run = random.Random(seed), Run(origin="run")
        with store.create(tmp_path / str(seed), run) as writer:
            for (number, each), again in itertools.product(enumerate(points), range(repetitions)):
                parameters, mix, metric, value = each
                fields = {"source": "measured", "device": "bluefield-2", "status": "ok", "mix": mix}
                fields |= {
                    "parameters": parameters,
                    "metrics": {metric: value * rng.gauss(1, 0.03)},
                }
                writer.append(Record(run=run.id, request=str(number), repetition=again, **fields))
        (origin,) = conclude(Results(tmp_path / str(seed)))
        assert len(origin.frontiers) == 3
        alarms += origin.findings[:1]
    print(f"{len(alarms)} of 40 runs of {len(points)} points")
    assert len(alarms) <= 2, alarms


def test_a_cliff_is_at_the_last_good_size_and_one_bad_point_is_none(tmp_path):
    def curve(is_slow):
        return [rate(smooth(s) * (0.5 if is_slow(s) else 1), s) for s in SIZES]

    assert kinds_in(tmp_path / "a", curve(lambda size: size > 300_000)) == [("cliff", 262_144)]
    assert kinds_in(tmp_path / "b", curve(lambda size: size == 262_144)) == []


def test_advice_to_segment_needs_segments_to_have_helped(tmp_path):
    points = [rate(2e10 / 2**20, 2**20), rate(1e10 / 2**24, 2**24)]
    (guessed,) = origin_of(tmp_path / "a", points).findings
    assert guessed.advice == "Segment WRITEs on client-host at 1MiB: +100% expected."
    points.append(rate(1e10 / 2**24, 2**24, segment_bytes=2**20))
    assert "did not help" in origin_of(tmp_path / "b", points).findings[0].advice


def test_wide_repetitions_are_unstable_and_hide_a_cliff(tmp_path):
    points = [rate(1e6, 4096, spread=0.9), rate(1.5e5, 16384, spread=0.6)]
    assert kinds_in(tmp_path, points) == [("unstable", 4096)]


def mixed(**columns):
    inside = {"path": "soc-host", "threads": 4}
    return [
        rate(1e7, threads=4),
        rate(1e7, **inside),
        rate(3e6, threads=4, mix="m", **columns),
        rate(4e6, **inside, mix="m"),
    ]


@pytest.mark.parametrize(
    ("points", "doubt"),
    [
        (mixed(), None),
        ([*mixed(), rate(1.02e7, threads=8)], None),
        ([*mixed(), rate(1.5e7, threads=8)], "initiator-bound"),
        ([*mixed(), rate(5e6, threads=2)], "initiator-bound"),
        (mixed(oversubscribed=True), "too few cores"),
    ],
)
def test_a_mix_that_the_testbed_limited_gives_no_finding(tmp_path, points, doubt):
    origin = origin_of(tmp_path, points)
    assert [each.kind for each in origin.findings] == ([] if doubt else ["interference"])
    assert not doubt or doubt in origin.notes[0]


def test_splits_that_do_not_say_who_was_held_are_judged_by_the_best(tmp_path):
    points = mixed()[:2]
    for share in (0.25, 0.5, 0.9):
        points += [each | {"mix": str(share)} for each in (rate(share * 1e7, threads=4), points[1])]
    assert kinds_in(tmp_path, points) == [("synergy", 64)]


def test_a_probe_does_not_hide_what_the_others_do_and_a_guess_is_called_one(tmp_path):
    probe = point(**{**ON_CARD, "p50_ns": 2000, "path": "client-soc"})
    (found,) = origin_of(tmp_path, [*mixed(), probe, probe | {"mix": "m"}]).findings
    assert (found.kind, found.path) == ("interference", "client-host") and "guess" in found.advice


def test_a_held_point_of_two_merged_runs_counts_once(tmp_path):
    held = [rate(r, mode="load", load_share=0.3, rate_per_s=r, mix="m") for r in (3e6, 3.1e6)]
    (row,) = write_results(tmp_path / "r", held).rows
    assert (row["repetitions"], row["rate_per_s"]) == (6, 3.05e6)


def test_a_mix_is_judged_against_its_own_card(tmp_path):
    old = [
        rate(1e7, mix=mix, path=path) for mix in (None, "m") for path in ("client-host", "soc-host")
    ]
    new = [each | {"device": "bluefield-3", "ops_per_s": 4e7} for each in old[:2]]
    results = write_results(tmp_path / "r", [each | {"testbed": None} for each in old + new])
    assert [[f.kind for f in each.findings] for each in conclude(results)] == [["synergy"], []]


def test_a_slide_is_one_cliff_of_a_fifth_or_more(tmp_path):
    points = [rate(2e10 * 0.87 ** max(n - 2, 0) / size, size) for n, size in enumerate(SIZES)]
    (found,) = origin_of(tmp_path, points).findings
    assert found.effect <= -0.2


def test_a_rising_peak_is_initiator_bound_unless_it_is_at_a_ceiling(tmp_path):
    for name, link, mark in (("a", 1e10, "initiator-bound"), ("b", 1.3e8, None)):
        points = [rate(n * 1e6, threads=n, link_bytes_per_s=link) for n in (1, 2)]
        assert origin_of(tmp_path / name, points).peaks[0].rate.mark == mark


def test_a_peak_is_the_highest_figure_even_if_that_was_oversubscribed(tmp_path):
    (peak,) = origin_of(tmp_path, [rate(9e7, oversubscribed=True), rate(700, 2**24)]).peaks
    assert (peak.rate.row["size_bytes"], peak.rate.mark) == (64, "oversubscribed")


def test_a_stand_in_has_no_switch_and_origins_are_not_compared(tmp_path):
    def trips(**columns):
        card = point(**{**ON_CARD, "p50_ns": 2600, **columns})
        return [card, {**card, "path": "client-baseline", "p50_ns": 2000, "testbed": "rack"}]

    assert kinds_in(tmp_path / "a", trips()) == [("switch-latency", 64)]
    assert kinds_in(tmp_path / "b", trips(device="rxe")) == []
    origins = conclude(write_results(tmp_path / "c", trips(testbed="other")))
    assert [each.findings for each in origins] == [[], []]


def test_findings_of_an_imported_table(tmp_path):
    lines = ["path,transport,op,mode,size_bytes,ops_per_s"]
    for size in SIZES[:7]:
        lines.append(f"soc-host,rdma,read,throughput,{size},{min(3e7, 1e10 / size)}")
        lines.append(f"soc-host,doca-dma,read,throughput,{size},{min(1.5e7, 2e10 / size)}")
    offpath("import", "csv", written(tmp_path / "t.csv", "\n".join(lines)), "--out", tmp_path / "r")
    done = offpath("findings", tmp_path / "r", "--format", "json")
    (found,) = json.loads(done.stdout)
    expected = {"kind": "crossover", "path": "soc-host", "transport": "rdma", "op": "read"}
    assert (expected | {"size_bytes": 1024, "against": "doca-dma"}).items() <= found.items()
    assert "No SmartNIC is known" in done.stderr


def test_the_report_leads_with_findings_over_the_card(tmp_path):
    probe = point(**{**ON_CARD, "p50_ns": 2000, "path": "client-soc"})
    loaded = [probe | {"p50_ns": 9000, "mix": "p"}, rate(1e7, path="soc-host", threads=4, mix="p")]
    points = [each | {"testbed": "<b>"} for each in (*mixed(), probe, *loaded)]
    page = write_report(write_results(tmp_path / "r", points)).read_text()
    assert page.index("interference") < page.index("<svg") < page.index('id="plan"')
    assert "rdma write: 10M/s, 5.12Gb/s" in page and "<b>" not in page
    assert "Not in any figure" not in page
    figures = tmp_path / "r/figures"
    frontier = (figures / "mix_client-host-write-64B_soc-host-write-64B.csv").read_text()
    assert [line.split(",")[1:3] for line in frontier.splitlines()[1:]] == [
        ["0", "1"],
        ["0.4", "0.3"],
        ["1", "0"],
    ]
    assert (figures / "probe_client-soc-write-64B_soc-host-write-64B.png").exists()
