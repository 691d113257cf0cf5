"""Units and output options. The fixtures are perftest 4.5's own output on Soft-RoCE."""

import json
import random

import pytest

from offpath import store
from offpath.results import Results
from test_import_command import FIXTURES, import_text, run_import

MIB = 2**20
BW_HEADER = " #bytes  #iterations  BW peak[MB/sec]  BW average[MB/sec]  MsgRate[Mpps]\n"
WRITE_BW = (FIXTURES / "write-bw.txt").read_text()


def only_row(outcome):
    assert outcome.code == 0, outcome.messages
    (row,) = outcome.rows
    return row


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("read-lat.txt", {"op": "read", "timing": "completion", "p50_ns": 588_320, "depth": 1}),
        ("cas-lat.txt", {"op": "cas", "timing": "completion", "size_bytes": 8, "p50_ns": 437_800}),
        ("write-lat.txt", {"op": "write", "timing": "ping-pong", "p50_ns": 2 * 597_590}),
        ("send-lat.txt", {"p99_ns": 2 * 3_632_480, "min_ns": 2 * 393_000, "reply_bytes": 64}),
        ("send-lat.json", {"p50_ns": 2 * 631_140, "p999_ns": 2 * 3_666_330, "device": "rxe"}),
        ("send-lat-events.txt", {"mean_ns": 2 * 1_026_740, "stdev_ns": 2 * 291_120}),
        ("send-lat-duration.txt", {"mean_ns": 2 * 575_040, "ops_per_s": 869.5, "p50_ns": None}),
        ("send-lat-duration.json", {"mean_ns": 2 * 575_040, "ops_per_s": 869.5}),
        ("write-bw.txt", {"bytes_per_s": 10.11 * MIB, "peak_bytes_per_s": 10.44 * MIB}),
        ("write-bw.json", {"bytes_per_s": 10.11 * MIB, "ops_per_s": 2587, "depth": 128}),
        ("write-bw.server.txt", {"bytes_per_s": 10.11 * MIB, "depth": None}),
        ("write-bw-gbits.txt", {"bytes_per_s": 3175 * 4096, "peak_bytes_per_s": 0.1e9 / 8}),
        ("write-bw-gbits.json", {"bytes_per_s": 3175 * 4096, "peak_bytes_per_s": 0.1e9 / 8}),
        ("write-bw-duration-cpu.txt", {"bytes_per_s": 13.66 * MIB, "peak_bytes_per_s": None}),
        ("write-bw-qps-list.txt", {"queue_pairs": 2, "batch": 8, "depth": 32, "signal_every": 8}),
        ("write-bw-report-both.txt", {"bidirectional": True, "bytes_per_s": 11.90 * MIB}),
        ("write-bw-infinite.txt", {"repetitions": 2, "ops_per_s": (1762 + 2085) / 2}),
        ("read-bw-cm.txt", {"op": "read", "mode": "throughput", "timing": None, "label": None}),
    ],
)
def test_real_output(tmp_path, name, expected):
    row = only_row(run_import(tmp_path, "perftest", FIXTURES / name))
    assert {column: row.get(column) for column in expected} == pytest.approx(expected)
    assert (row["source"], row["device"], row["path"]) == ("imported", "rxe", "client-host")


def test_a_sweep_over_ud_ends_at_the_mtu_and_says_that_drops_count(tmp_path):
    outcome = run_import(tmp_path, "perftest", FIXTURES / "send-bw-ud-sweep.txt")
    assert outcome.code == 0
    assert [row["size_bytes"] for row in outcome.rows] == [2**n for n in range(1, 13)]
    assert outcome.rows[0]["transport"] == "rdma-ud"
    assert "dropped" in outcome.rows[0]["notes"]
    # Printed as "0.02" MB/sec, which is 8% off.
    assert outcome.rows[0]["bytes_per_s"] == 2 * 9675


def test_tail_percentiles_from_few_iterations_carry_a_note(tmp_path):
    log = (FIXTURES / "read-lat.txt").read_text()
    assert "p99.9" in only_row(import_text(tmp_path, "perftest", log))["notes"]
    long_run = log.replace(" 64      200 ", " 64      20000 ")
    assert only_row(import_text(tmp_path, "perftest", long_run))["notes"] is None


@pytest.mark.parametrize(
    ("name", "samples", "shortest_ns"),
    [
        ("send-lat-histogram.txt", 17, 2 * 508_000),
        ("read-lat-unsorted.txt", 19, 513_000),
        ("read-lat-both-lists.txt", 9, 534_000),
    ],
)
def test_listed_latencies_become_a_histogram(tmp_path, name, samples, shortest_ns):
    outcome = run_import(tmp_path, "perftest", FIXTURES / name)
    histogram = Results(outcome.out).histogram(0)
    assert only_row(outcome)["samples"] == sum(histogram.counts) == samples
    assert histogram.ns[0] == shortest_ns


@pytest.mark.parametrize(
    ("name", "cycles"),
    [
        ("read-lat-cycles.txt", 1_197_070),
        ("read-lat-cycles.json", 1_197_070),
        ("read-lat-cycles-histogram.txt", 1_492_663),
    ],
)
def test_cycles_need_a_frequency(tmp_path, name, cycles):
    refused = run_import(tmp_path, "perftest", FIXTURES / name)
    assert refused.code == 2
    assert "cycles" in refused.messages and "--cpu-mhz" in refused.messages
    row = only_row(run_import(tmp_path, "perftest", FIXTURES / name, "--cpu-mhz", 2000))
    assert row["p50_ns"] == cycles / 2
    assert "stdev_ns" not in row


def test_a_frequency_leaves_microseconds_alone(tmp_path):
    outcome = run_import(tmp_path, "perftest", FIXTURES / "read-lat.txt", "--cpu-mhz", 2000)
    assert only_row(outcome)["p50_ns"] == 588_320


@pytest.mark.parametrize("name", ["write-bw-bare.txt", "read-lat-bare.txt", "read-lat-bare.json"])
def test_a_bare_figure_is_refused(tmp_path, name):
    outcome = run_import(tmp_path, "perftest", FIXTURES / name, "--op", "write")
    assert outcome.code == 2
    assert "--output" in outcome.messages


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("ib_write_bw -s 4K --output=bandwidth", {"size_bytes": 4096, "bytes_per_s": 9.5 * MIB}),
        ("ib_read_bw -Fbs64 --output bandwidth --report_gbits", {"bytes_per_s": 9.5e9 / 8}),
        ("ib_send_bw -c UD --size=8 --output=message_rate", {"transport": "rdma-ud"}),
        ("ib_send_bw -bs 8 --output=message_rate", {"ops_per_s": 9.5e6, "bidirectional": True}),
        ("ib_send_lat -s 2 -d rxe0 --output=latency", {"mean_ns": 19_000, "device": "rxe"}),
        ("ib_atomic_lat -A CMP_AND_SWAP --output=latency", {"op": "cas", "mean_ns": 9500}),
    ],
)
def test_a_bare_figure_is_read_under_its_command(tmp_path, command, expected):
    row = only_row(import_text(tmp_path, "perftest", f"me@a:~$ {command} peer\n9.500000\n"))
    assert {column: row.get(column) for column in expected} == pytest.approx(expected)


def test_the_unit_comes_from_size_and_rate_when_the_header_is_wrong(tmp_path):
    server = BW_HEADER + " 65536  5000  92.50  92.40  0.176239\n"
    row = only_row(import_text(tmp_path, "perftest", server, "--op", "write"))
    assert row["bytes_per_s"] == 92.4e9 / 8
    assert "wrong unit" in row["notes"]


def test_figures_that_disagree_are_pointed_out(tmp_path):
    outcome = import_text(tmp_path, "perftest", WRITE_BW.replace("10.11", "12.11"))
    assert only_row(outcome)["bytes_per_s"] == pytest.approx(12.11 * MIB)
    assert "disagree" in outcome.messages


@pytest.mark.parametrize("indent", [None, 2])
def test_valid_json_in_any_layout(tmp_path, indent):
    info = {"test": "Atomic_FETCH_AND_ADD_BW_Test", "Device": "mlx5_0", "Connection_type": "XRC"}
    results = {"MsgSize": 8, "n_iterations": 5000, "BW_average": 19.07, "MsgRate": 2.5}
    text = json.dumps({"results": results, "test_info": info}, indent=indent)
    row = only_row(import_text(tmp_path, "perftest", text))
    assert (row["op"], row["transport"], row["device"]) == ("faa", "rdma-xrc", "unknown")
    assert row["bytes_per_s"] == pytest.approx(19.07 * MIB)
    assert "has no unit" in import_text(tmp_path, "perftest", text.replace("19.07", "3")).messages


def test_an_odd_json_key_does_not_hide_those_after_it(tmp_path):
    text = (FIXTURES / "write-bw.json").read_text().replace("Dual_port", "Dual-port*")
    row = only_row(import_text(tmp_path, "perftest", text.replace("BW_peak", '"CPU[%]"')))
    assert (row["device"], row["depth"], row["ops_per_s"]) == ("rxe", 128, 2587)


def test_bidirectional_json_may_hold_one_direction_and_says_so(tmp_path):
    outcome = run_import(tmp_path, "perftest", FIXTURES / "write-bw-report-both.json")
    assert "--report-both" in only_row(outcome)["notes"]
    assert "--report-both" in outcome.messages


def test_per_port_and_cpu_columns_go_to_the_context(tmp_path):
    ports = "BW Port1[MB/sec] MsgRate Port1[Mpps] BW Port2[MB/sec] MsgRate Port2[Mpps] CPU_Util[%]"
    log = WRITE_BW.replace("[Mpps]", f"[Mpps]   {ports}")
    log = log.replace("0.002587", "0.002587  6.00  0.001536  4.11  0.001051  12.50")
    outcome = import_text(tmp_path, "perftest", log)
    assert only_row(outcome)["ops_per_s"] == 2587
    ((_, record),) = store.read_records(outcome.out)
    assert (record.context["bw_port2"], record.context["cpu_util"]) == (4.11, 12.5)
    assert log.splitlines()[record.context["line"] - 1].startswith(" 4096")


def test_raw_ethernet_with_a_service_level(tmp_path):
    log = WRITE_BW.replace("RDMA_Write", "Send").replace(": RC", ": RawEth")
    log = log.replace("#bytes ", "#bytes  #sl ").replace(" 4096       200", " 4096  3  200")
    row = only_row(import_text(tmp_path, "perftest", log))
    assert (row["transport"], row["ops_per_s"]) == ("rdma-raweth", 2587)
    assert "sl=3" in row["settings"] and "whole frame" in row["notes"]


def test_write_with_immediate_is_halved_and_is_a_point_of_its_own(tmp_path):
    plain = (FIXTURES / "write-lat.txt").read_text()
    outcome = import_text(tmp_path, "perftest", plain + plain.replace("_Write", "_Write_imm"))
    assert [(row["op"], row["p50_ns"]) for row in outcome.rows] == [("write", 2 * 597_590)] * 2
    assert "immediate=ON" in outcome.rows[1]["settings"]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (" #flows\tfs_avg_time[usec]\tfps[flow per sec]\n10  5.00  200000.00\n", "flow steering"),
        ((FIXTURES / "send-lat.txt").read_text().replace("Latency Test", "Test"), "burst"),
        (WRITE_BW.replace("MB/sec", "TB/sec"), 'unit "TB/sec"'),
        (WRITE_BW.replace("[Mpps]", "[Mpps]  Drops"), 'unknown column: "Drops"'),
        (" 4096  200  10.44  10.11  0.002587\n", "header"),
        ("".join(f"node1: {line}\n" for line in WRITE_BW.splitlines()), '"node1:" precedes'),
    ],
)
def test_what_would_take_a_guess_is_refused(tmp_path, log, cause):
    outcome = import_text(tmp_path, "perftest", log, "--op", "send")
    assert outcome.code == 2
    assert cause in outcome.messages


@pytest.mark.parametrize("seed", range(20))
def test_any_printed_bandwidth_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    label, unit = rng.choice([("MB/sec", MIB), ("MiB/sec", MIB), ("Gb/sec", 1e9 / 8)])
    rates = {2**n: 10 ** rng.uniform(3, 7) for n in sorted(rng.sample(range(24), 8))}
    lines = [BW_HEADER.replace("MB/sec", label).rstrip()]
    for size, rate in rates.items():
        cells = (f"{size}", "1000", "0.00", f"{size * rate / unit:.2f}", f"{rate / 1e6:.6f}")
        lines += ["Conflicting CPU frequency values detected: 1.0 != 2.0."] * rng.randrange(2)
        lines.append(rng.choice([" ", "\t", " \t\t  "]).join(cells))
    log = rng.choice(["\n", "\r\n", "\n\n"]).join(lines)
    rows = import_text(tmp_path, "perftest", log, "--op", "read").rows
    assert {row["size_bytes"]: row["bytes_per_s"] for row in rows} == pytest.approx(
        {size: size * rate for size, rate in rates.items()}, rel=0.006
    )
