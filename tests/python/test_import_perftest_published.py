"""Other people's logs, which are not ours to ship. Skipped unless they lie beside the project."""

import csv
from pathlib import Path

import pytest

from test_import_command import run_import

LOGS = Path(__file__).resolve().parents[3] / "shared" / "perftest-logs"
if not (LOGS / "expected.tsv").is_file():
    pytest.skip(f"{LOGS} is absent", allow_module_level=True)

EXPECTED = list(csv.DictReader((LOGS / "expected.tsv").read_text().splitlines(), delimiter="\t"))
FAILED_LOGS = {case["file"] for case in EXPECTED if case["metric"] == "error"}
METRICS = {
    "t_typical": "p50_ns",
    "t_avg": "mean_ns",
    "t_max": "max_ns",
    "99% percentile": "p99_ns",
    "99.9% percentile": "p999_ns",
    "percentile_99.9": "p999_ns",
    "BW average": "bytes_per_s",
    "BW_average": "bytes_per_s",
    "BW peak": "peak_bytes_per_s",
    "MsgRate": "ops_per_s",
    "tps average": "ops_per_s",
}


def scale(case):
    if METRICS[case["column"]].endswith("_ns"):
        return 2000 if case["verb"] in ("send", "write") else 1000
    if case["column"].startswith("BW"):
        return 1e9 / 8 if case["unit"] == "Gb/sec" else 2**20
    return 1e6 if case["column"] == "MsgRate" else 1


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: f"{case['file']}-{case['column']}")
def test_expected_value(tmp_path, case):
    unnamed = ["--op", case["verb"]] if case["file"][:2] in ("05", "09") else []
    outcome = run_import(tmp_path, "perftest", LOGS / case["file"], *unnamed)
    assert outcome.code == (1 if case["file"] in FAILED_LOGS else 0)
    assert {row["op"] for row in outcome.rows} == {case["verb"].replace("atomic", "faa")}
    if case["metric"] == "error":
        assert [row["status"] for row in outcome.rows].count("failed") == 1
        return
    row = next(row for row in outcome.rows if row.get("size_bytes") == int(case["size_bytes"]))
    assert row["mode"] == {"lat": "latency", "bw": "throughput"}[case["metric"]]
    assert row["repetitions"] == 1
    assert row[METRICS[case["column"]]] == pytest.approx(float(case["value"]) * scale(case))


def test_the_whole_folder(tmp_path):
    outcome = run_import(tmp_path, "perftest", LOGS, "--op", "send")
    assert outcome.code == 1
    assert outcome.messages.count("passed over:") == 2
    assert "warning" not in outcome.messages
    labels = {row.get("label") for row in outcome.rows}
    assert labels == {None, "host send to local-dpu", "host send to remote-dpu"}
