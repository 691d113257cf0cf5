"""Mixes, segments and suites that include others."""

import pytest

from command import bench, offpath, rows_of, written
from offpath.errors import InputError
from offpath_bench.suite import load_suite

FLAGS = "--transport shm --op write --mode throughput --size 4KiB"
MIX = 'op = "read"\nmode = "throughput"\nsize = 64\n[[mix]]\n'


def test_bench_runs_a_mix_its_points_alone_and_each_split(tmp_path):
    rows = bench(tmp_path / "r", FLAGS, "--with", "path=client-soc op=read", "--split", "25%")
    assert {row["status"] for row in rows} == {"ok"}
    runs = {}
    for row in rows:
        runs.setdefault(row["mix"], []).append((row["path"], row["op"], row["mode"]))
    host, soc = ("client-host", "write"), ("client-soc", "read")
    assert set(runs.pop("")) == {(*host, "throughput"), (*soc, "throughput")}
    modes = [("throughput", "throughput"), ("load", "throughput"), ("throughput", "load")]
    assert list(runs.values()) == [[(*host, a), (*soc, b)] for a, b in modes]


def test_a_point_is_counted_only_while_the_other_runs(tmp_path):
    """The second warms up for longer than the first lasts, so that unheld they would not meet."""
    flags = FLAGS.replace("shm", "rdma") + " --testbed bluefield2-emulated --batch 16"
    rows = bench(tmp_path / "r", flags, "--with", "path=client-soc warmup=50ms duration=40ms")
    for row in (each for each in rows if each["mix"]):
        assert float(row["bytes_per_s"]) == pytest.approx(25e9 / 2, rel=0.1)


def test_a_mix_with_a_point_that_cannot_run_is_skipped_whole(tmp_path):
    rows = bench(tmp_path / "r", FLAGS, "--with", "op=faa")
    assert [row["status"] for row in rows if row["mix"]] == ["skipped"] * 2


def test_a_segmented_op_counts_once(tmp_path):
    whole, uneven = bench(tmp_path / "r", FLAGS + " --segment 1KiB,3KiB")
    assert float(whole["bytes_per_s"]) == pytest.approx(4096 * float(whole["ops_per_s"]), rel=0.01)
    assert "do not divide" in uneven["reason"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MIX + 'point = [{ path = "client-host" }]', "two or more"),
        (MIX + 'point = [{ path = "client-host" }, { op = "write" }]', "path: missing"),
        (MIX + 'path = "client-host"\npoint = [{}, { op = "read" }]', "are the same"),
        (MIX + "split = 30\npoint = [{}, {}]", "1% to 100%"),
        ('include = "s.toml"', "includes itself"),
        ('include = "skew"\nduration = "1s"', "own sweeps"),
        ('include = "missing.toml"', "missing.toml"),
    ],
)
def test_a_wrong_suite_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_suite(str(written(tmp_path / "s.toml", text)))


def test_an_included_file_is_kept_with_the_run(tmp_path):
    keys = 'path = "client-host"\ntransport = "shm"\nop = "read"\nmode = "latency"\nsize = 8'
    part = written(tmp_path / "part.toml", f'{keys}\nduration = "2ms"')
    suite = written(tmp_path / "s.toml", 'repeat = 1\ninclude = ["part.toml", "part.toml"]')
    offpath("run", suite, "--out", tmp_path / "a", "--no-report")
    part.unlink()
    offpath("run", "--like", tmp_path / "a", "--out", tmp_path / "b", "--no-report")
    assert [(row["status"], row["repetitions"]) for row in rows_of(tmp_path / "b")] == [("ok", "1")]


def test_a_dry_run_of_full_stores_nothing_and_plans_under_15_minutes(tmp_path):
    *points, total = offpath("run", "full", "--dry-run", cwd=tmp_path).stdout.splitlines()
    assert int(total.split()[1].strip(".")) == len(points) - 2
    assert 2 <= int(total.split("about ")[1].split(" min")[0]) < 15
    assert not list(tmp_path.iterdir())
