"""`offpath app replication`."""

import json

import pytest

from command import eventually, offpath, written
from offpath.results import Results
from offpath_paths.plan_format import StepPlan


def run(out, flags, *more, **options):
    short = ("--repeat", 1, "--duration", "20ms", "--log-size", "2MiB", "--out", out)
    return offpath("app", "replication", *flags.split(), *more, *short, **options)


def test_a_local_run_measures_and_draws_each_alternative_and_leaves_nothing(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    flags = "--transport tcp --size 4KiB,200KiB --replicas 2"
    done = run(tmp_path / "out", flags, "--directory", scratch)
    assert "Skipped soc-dma" in done.stderr and "No SmartNIC took part" in done.stdout
    rows = [row for row in Results(tmp_path / "out").rows if row["status"] == "ok"]
    assert len(rows) == 16
    for row in rows:
        assert row[f"served_by_{row['alternative'].replace('-', '_')}"] > 0.99
        assert row["bytes_per_s"] > 0 < row["host_cpu_ns_per_mib"]
        assert bool(row.get("p50_ns")) == (row["mode"] == "latency")
        if row["alternative"] == "soc-rdma":
            assert row["compression_ratio"] == pytest.approx(row["data_ratio"], rel=0.2)
    assert len(list((tmp_path / "out/figures").glob("replication-*.csv"))) == 8
    assert "fsync p50" in (tmp_path / "out/report.html").read_text()
    assert eventually(lambda: not any(scratch.iterdir()))


def test_on_the_card_a_plan_adds_the_soc_s_rate_to_a_full_link(tmp_path):
    def way(name, share):
        step = {"path": "soc-host", "op": "read", "transport": "emu-rdma", "size_bytes": 2**15}
        step = dict.fromkeys(StepPlan.model_fields) | step | {"sizes": [], "cpu_ns": 0}
        return {"name": name, "share": share, "steps": [step]}

    ways = [way("host-direct", 0.88), way("soc-dma", 0.12)]
    plan = {"format": 1, "source": "emulated", "device": "model", "smartnic": False, "notice": ""}
    plan |= {"notes": [], "advice": [], "requests": [{"name": "chunk", "alternatives": ways}]}
    file = written(tmp_path / "plan.json", json.dumps(plan))
    flags = "--testbed bluefield2-emulated --mode throughput --size 64KiB --compression-ratio 4"
    more = ("--plan", file, "--no-report", "--repeat", 1, "--log-size", "16MiB")
    offpath("app", "replication", *flags.split(), *more, "--out", tmp_path / "out")
    rows = {row["alternative"]: row for row in Results(tmp_path / "out").rows}
    gigabits = {name: row["bytes_per_s"] * 8e-9 for name, row in rows.items()}
    # Eight cores deflate 4Gb/s each, and the link has 200Gb/s less its headers.
    assert gigabits["soc-rdma"] == pytest.approx(32, rel=0.15) == gigabits["soc-dma"]
    assert gigabits["host-direct"] == pytest.approx(196, rel=0.05)
    assert gigabits["plan"] > gigabits["host-direct"]
    assert rows["plan"]["served_by_soc_dma"] == pytest.approx(0.12, abs=0.02)
    assert not any(row.get("host_cpu_ns_per_mib") for row in rows.values())


def test_plan_auto_measures_the_paths_and_the_soc_s_deflate(tmp_path):
    flags = "--transport tcp --mode latency --size 64KiB --compression-ratio 3 --chunk-size 64KiB"
    run(tmp_path, f"{flags} --plan auto --alternative plan --no-report")
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert any("as measured with isa-l" in note for note in plan["explanation"]["summary"])
    assert [each["name"] for each in plan["requests"]] == ["chunk"]
    (row,) = (row for row in Results(tmp_path).rows if row["kind"] == "app")
    assert (row["alternative"], row["status"]) == ("plan", "ok")


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [("--mode load", "latency and throughput"), ("--replicas 4", "1 to 3"), ("--size 0", "1B to")],
)
def test_bad_flags_are_named(tmp_path, flags, complaint):
    assert complaint in run(tmp_path / "out", flags, status=2).stderr
    assert not (tmp_path / "out").exists()
