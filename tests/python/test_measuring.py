"""What the harness measures on this machine, and what it stores."""

import json
from collections import Counter

import pytest

import offpath as library
from command import ROOT, bench, offpath, rows_of, written
from offpath import store, words
from offpath_bench import figures
from offpath_bench.request import with_defaults

pytestmark = pytest.mark.alone
PAIR = "[nodes.client]\n[nodes.host]\n"
FIXED_COLUMNS = (
    "kind,path,transport,op,mode,size_bytes,reply_bytes,threads,queue_pairs,depth,batch,"
    "bidirectional,timing,mix,label,source,device,status,p50_ns,p99_ns,mean_ns,ops_per_s,bytes_per_s"
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    suite = written(
        folder / "short.toml",
        """
        repeat = 2
        duration = "5ms"
        transport = ["shm", "tcp"]
        op = ["read", "write", "send"]
        mode = ["latency", "throughput"]
        size = [64, "4KiB"]
        """,
    )
    return folder / "out", offpath("run", suite, "--out", folder / "out")


def test_run_measures_the_four_paths_and_writes_a_plan_and_a_report(run):
    out, done = run
    rows = rows_of(out)
    assert Counter((row["path"], row["status"]) for row in rows) == {
        (path, "ok"): 24 for path in words.CARD_PATHS
    }
    assert str(out / "report.html") in done.stdout
    assert "No SmartNIC took part" in done.stdout
    assert "local memory copy" in (out / "report.html").read_text()
    plan = json.loads((out / "plan.json").read_text())
    assert (plan["source"], plan["device"], plan["smartnic"]) == ("measured", "loopback", False)


def test_rows_have_the_fixed_columns_and_consistent_figures(run):
    assert offpath("show", run[0], "--format", "csv").stdout.startswith(FIXED_COLUMNS)
    for row in library.load(run[0]).itertuples():
        assert row.bytes_per_s == pytest.approx(row.ops_per_s * row.size_bytes)
        answered = row.op == "send" and row.mode == "latency"
        assert row.timing == ("ping-pong" if answered else "completion")
        assert (row.reply_bytes == row.size_bytes) == answered
        assert (row.target_cpu_ns > 0) == (row.op == "send" or row.transport == "tcp")


def test_repetitions_are_interleaved_and_keep_their_histograms(run):
    records = [record for _, record in store.read_records(run[0])]
    assert [record.repetition for record in records] == [0] * 96 + [1] * 96
    assert len({(r.parameters["path"], r.parameters["transport"]) for r in records[96:104]}) == 8
    for record in records:
        metrics = record.metrics
        if record.parameters["mode"] == "latency":
            assert sum(record.histogram.counts) == metrics["samples"] == metrics["ops"]
            assert metrics["min_ns"] <= metrics["p50_ns"] <= metrics["max_ns"]
            assert (metrics["p999_ns"] is None) == (metrics["samples"] < 10_000)


def test_the_run_records_its_machines(run):
    nodes = store.read_run(run[0]).nodes
    assert list(nodes) == ["client", "host", "soc"]
    for key in ("cpu_model", "kernel", "libraries", "interfaces", "cpus"):
        assert nodes["soc"][key]


def test_results_are_never_overwritten(run):
    before = (run[0] / "points.jsonl").read_bytes()
    assert "never overwritten" in offpath("run", "--out", run[0], status=2).stderr
    assert "never overwritten" in offpath("merge", run[0], "--out", run[0], status=2).stderr
    assert "another suite" in offpath("run", "quick", "--resume", "--out", run[0], status=2).stderr
    offpath("run", "--resume", "--out", run[0], "--no-report")
    assert (run[0] / "points.jsonl").read_bytes() == before


def test_merging_keeps_origins_and_counts_nothing_twice(run, tmp_path):
    table = "path,transport,op,mode,size_bytes,p50_ns,source,device\n"
    table += "client-soc,rdma,read,latency,64,2600,published,bluefield-2\n"
    offpath("import", "csv", written(tmp_path / "a.csv", table), "--out", tmp_path / "a")
    offpath("merge", run[0], tmp_path / "a", "--out", tmp_path / "b")
    offpath("merge", tmp_path / "b", run[0], "--out", tmp_path / "c")
    assert rows_of(tmp_path / "c") == [*rows_of(run[0]), *rows_of(tmp_path / "a")]
    assert "Only some figures come from a SmartNIC" in offpath("show", tmp_path / "c").stdout


@pytest.mark.parametrize(
    "flags",
    [
        "--op read,write,send --mode latency,throughput --size 1,64MiB",
        "--op cas,faa --mode latency,throughput,load --size 8 --rate 5k --threads 3",
        "--op send --mode throughput,load --size 100 --reply 1,70000 --rate 2k --batch 1,5",
        "--op write,send --mode throughput --size 49 --queue-pairs 3 --depth 7,4 --batch 4",
        "--op read --mode throughput --size 64 --range 64,32MiB --depth 1,4096",
    ],
)
def test_the_corners_of_the_parameters_run_and_verify(tmp_path, flags):
    rows = bench(tmp_path, f"--transport shm,tcp {flags}")
    assert {row["status"] for row in rows} == {"ok"}


def test_what_cannot_be_done_is_skipped_with_its_reason_and_no_figures(tmp_path):
    rows = bench(tmp_path, "--transport shm,doca-dma --op cas --mode latency --size 8,64")
    assert [row["status"] for row in rows] == ["ok", "skipped", "skipped", "skipped"]
    assert "works on 8B" in rows[1]["reason"]
    assert "built without doca-dma" in rows[2]["reason"]
    assert rows[1]["p50_ns"] == rows[1]["ops_per_s"] == ""


def impaired(tmp_path, impairment, flags):
    testbed = written(tmp_path / "slow.toml", f"{PAIR}[impair]\n{impairment}")
    flags += " --transport shm,tcp --repeat 3"
    rows = bench(tmp_path / "out", flags, "--testbed", testbed)
    assert {(row["source"], row["device"]) for row in rows} == {("emulated", "model")}
    return rows


def test_a_known_delay_is_measured_back(tmp_path):
    flags = "--op read,send --mode latency,load --rate 100 --size 64 --duration 250ms"
    for row in impaired(tmp_path, 'delay = "10ms"', flags):
        assert float(row["p50_ns"]) == pytest.approx(10e6, rel=0.05)


@pytest.mark.parametrize(
    ("impairment", "metric", "limit"),
    [('rate = "1k/s"', "ops_per_s", 1000), ('bandwidth = "4MB/s"', "bytes_per_s", 4e6)],
)
def test_a_known_rate_limit_is_measured_back(tmp_path, impairment, metric, limit):
    flags = "--op write,send --mode throughput --size 4KiB --duration 300ms"
    for row in impaired(tmp_path, impairment, flags):
        assert float(row[metric]) == pytest.approx(limit, rel=0.05)


def test_overload_shows_in_the_latency_and_in_a_note(tmp_path):
    flags = "--op write --mode load --rate 4k --depth 2 --size 64 --duration 200ms"
    for row in impaired(tmp_path, 'rate = "1k/s"', flags):
        # Counted from the post, no op would take more than 2 ms.
        assert float(row["p50_ns"]) > 50e6
        assert "Overloaded" in row["notes"]


def test_a_low_rate_is_offered_as_asked_or_refused(tmp_path):
    flags = "--transport shm --op send --mode load --size 8 --rate 100,1 --batch 16 --duration 40ms"
    slow, refused = bench(tmp_path, flags)
    assert float(slow["ops_per_s"]) <= 100
    assert int(slow["window_ns"]) >= 160e6
    assert "less than once in 10s" in refused["reason"]


def test_lost_ops_never_pass_for_done(tmp_path):
    testbed = written(tmp_path / "bed.toml", '[impair]\nloss="90%"\n[nodes.client]\n[nodes.host]')
    flags = "--transport shm --op read,write --mode throughput --size 8"
    rows = bench(tmp_path / "out", flags, "--testbed", testbed)
    assert [row["status"] for row in rows] == ["skipped"] * 2


def test_a_parameter_that_a_transport_ignores_makes_no_repetitions(tmp_path):
    (row,) = bench(tmp_path, "--transport tcp --op send --mode throughput --size 8 --inline 0,220")
    assert row["repetitions"] == "1"
    assert "no round trip" in row["notes"]


def test_a_run_says_why_it_skipped(tmp_path):
    suite = written(tmp_path / "s.toml", 'op="cas"\nmode="latency"\nsize=16\ntransport="shm"')
    done = offpath("run", suite, "--no-report", "--out", tmp_path / "out")
    assert "Skipped 4: cas works on 8B, not 16B" in done.stderr


def test_a_corrected_testbed_resumes_and_a_changed_one_is_refused_by_key(tmp_path):
    suite = 'op="send"\nmode="latency"\nsize=8\ntransport="shm"\nduration="1ms"\nrepeat=1'
    nodes = "[nodes.client]\n[nodes.soc]\n{}\n[nodes.host]\n{}"
    testbed, out = tmp_path / "bed.toml", tmp_path / "out"
    flags = ("--testbed", testbed, "--out", out, "--no-report")
    written(testbed, nodes.format('agent = "/nowhere"', ""))
    offpath("run", written(tmp_path / "s.toml", suite), *flags, status=1)
    written(testbed, nodes.format("", "cpus = 0"))
    assert '"nodes.host" differs' in offpath("run", "--resume", *flags, status=2).stderr
    written(testbed, nodes.format("", ""))
    assert "(4 ok)" in offpath("run", "--resume", *flags).stdout


def test_a_log_that_was_imported_twice_merges_as_one(tmp_path):
    log = ROOT / "tests/python/fixtures/perftest/read-lat.txt"
    for name in "ab":
        offpath("import", "perftest", log, "--out", tmp_path / name)
    offpath("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both")
    assert {row["repetitions"] for row in rows_of(tmp_path / "both")} == {"1"}


def test_a_starved_poller_and_a_growing_backlog_are_noticed():
    served = {"threads": []}
    assert figures.was_starved({"threads": [{"cpu_ns": 8, "window_ns": 30}]}, served)
    assert not figures.was_starved({"threads": [{"cpu_ns": 29, "window_ns": 30}]}, served)
    asked = {"op": "read", "mode": "load", "size_bytes": 8, "rate_per_s": 1e6, "transport": "tcp"}
    point = with_defaults(asked)
    assert figures.notes_on(point, {"ops": 199_900}) == []
    assert "fell behind" in figures.notes_on(point, {"ops": 190_000})[0]
