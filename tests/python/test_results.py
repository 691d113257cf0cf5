"""The results format, and units."""

import json
import random

import pytest

import offpath as library
from command import ROOT, offpath
from offpath import units
from offpath.errors import InputError
from offpath_bench.figures import latency_metrics
from synthetic import point, write_results


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_size, "4KiB", 4096),
        (units.parse_size, " 4 k ", 4096),
        (units.parse_size, "4kB", 4000),
        (units.parse_size, "1.5MiB", 1572864),
        (units.parse_duration, "2.6us", 2600),
        (units.parse_duration, "5m", 300e9),
        (units.parse_rate, "1.5M/s", 1.5e6),
        (units.parse_bandwidth, "200Gb/s", 25e9),
        (units.parse_bandwidth, "200GB/s", 200e9),
    ],
)
def test_units_as_typed(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize("text", ["", "-1", "1,024", "0.5", "nan", "4 KiB/s", "1e999"])
def test_what_is_not_a_size_is_refused(text):
    with pytest.raises(ValueError, match="is not"):
        units.parse_size(text)


def test_what_is_shown_can_be_typed_back():
    chance = random.Random(1)
    for _ in range(500):
        size, value = chance.randrange(1, 999) << chance.randrange(32), 10 ** chance.uniform(0, 11)
        near = pytest.approx(value, rel=0.005)
        assert units.parse_size(units.format_size(size)) == size
        assert units.parse_duration(units.format_duration(value)) == near
        assert units.parse_rate(units.format_rate(value)) == near
        assert units.parse_bandwidth(units.format_bandwidth(value)) == near


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([50, 48, 1], (10, None, None)),
        ([49, 50, 1], (20, 20, None)),
        ([9899, 90, 11], (10, 20, 30)),
    ],
)
def test_percentiles_are_nearest_ranks_and_need_enough_samples(counts, expected):
    histogram = {"ns": [10, 20, 30], "counts": counts, "min_ns": 10, "max_ns": 30, "mean_ns": 15}
    metrics = latency_metrics(histogram)
    assert (metrics["p50_ns"], metrics["p99_ns"], metrics["p999_ns"]) == expected


def test_a_row_is_the_median_of_its_repetitions(tmp_path):
    (row,) = write_results(tmp_path, [point(p50_ns=1000, spread=0.2)]).rows
    assert (row["p50_ns"], row["spread"], row["repetitions"]) == (1000, 0.2, 3)


def edited(tmp_path, file, old, new):
    write_results(tmp_path, [point(p50_ns=1000), point(size=8, p50_ns=500)])
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new, 1))
    return tmp_path


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("run.json", '"format": 1', '"format": 2', "Upgrade offpath"),
        ("run.json", '"format": 1,', "", "no format version"),
        ("points.jsonl", ":500", ":-500", "line 2"),
        ("points.jsonl", ":1000", ":NaN", "line 1"),
        ("points.jsonl", '"ok"', '"failed"', "no figures"),
        ("points.jsonl", "{", "", "line 1"),
    ],
)
def test_damaged_or_newer_results_are_refused(tmp_path, file, old, new, said):
    with pytest.raises(InputError, match=said):
        library.load(edited(tmp_path, file, old, new))


def test_unknown_transports_and_metrics_are_kept(tmp_path):
    table = library.load(edited(tmp_path, "points.jsonl", '"p50_ns"', '"watts"'))
    assert table["watts"][0] == 1000
    assert table["p50_ns"].isna().tolist() == [True, False]


def test_labels_stay_text(tmp_path):
    label = "=1+1 \x1b[2J[red]"
    write_results(tmp_path, [point(p50_ns=1, label=label), point(p50_ns=2)])
    assert "\x1b" not in offpath("show", tmp_path).stdout
    assert ",=1+1" not in offpath("show", tmp_path, "--format", "csv").stdout
    assert json.loads(offpath("show", tmp_path, "--format", "json").stdout)[0]["label"] == label


def test_the_reference_runs_of_every_release_open_whole():
    runs = sorted((ROOT / "results/reference").glob("*/run.json"))
    assert runs
    for run in runs:
        table = library.load(run.parent)
        stored = [
            json.loads(line) for line in run.with_name("points.jsonl").read_text().splitlines()
        ]
        assert table["repetitions"].sum() == sum(each["status"] == "ok" for each in stored) > 0
        assert (table["source"][table["smartnic"]] == "published").all()
