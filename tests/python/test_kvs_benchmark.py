"""`offpath app kvs`, on this machine and on the emulated card."""

import json
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from command import AGENT, offpath, written
from fake_nodes import bed, script
from offpath.results import Results
from offpath_paths.planning.kvs_workload import ALTERNATIVES, Settings

PROGRAM = Path(AGENT).with_name("offpath-kvs")
BRIEF = ("--repeat=1", "--duration=10ms", "--server-threads=1", "--threads=1", "--no-report")


def run(out, flags, *more, status=0):
    done = offpath("app", "kvs", "--out", out, *BRIEF, *flags.split(), *more, status=status)
    return done, Results(out).rows if (out / "run.json").exists() else []


def share(row, alternative):
    return row.get(f"served_by_{alternative.replace('-', '_')}", 0)


def plan_file(file, settings=None, **classes):
    requests = [
        {"name": name.replace("_", "-"), "alternatives": [{"name": only, "share": 1}]}
        for name, only in classes.items()
    ]
    plan = {"format": 1, "source": "emulated", "device": "model", "predicted": {}}
    plan |= {"workload": {"kvs": settings}} if settings else {}
    return written(file, json.dumps(plan | {"requests": requests}))


def node_with(folder, program):
    """It has that script for a store."""
    script(folder / "offpath-kvs", program)
    return {"agent": shutil.copy(AGENT, folder)}


def bed_with(folder, program):
    return bed(folder, **dict.fromkeys(("client", "host", "soc"), node_with(folder, program)))


def test_every_alternative_serves_on_the_emulated_card_and_its_history_is_exported(tmp_path):
    history = tmp_path / "history.jsonl"
    flags = "--testbed bluefield2-emulated --mode latency --keys 100 --soc-memory 1MiB"
    done, rows = run(tmp_path / "out", flags, "--history", history)
    assert {(row["source"], row["device"], row["status"]) for row in rows} == {
        ("emulated", "model", "ok")
    }
    assert "No SmartNIC took part: emulated on a timing model" in done.stdout
    timed = {row["alternative"]: row for row in rows if row["mode"] == "latency"}
    assert timed.keys() == set(ALTERNATIVES)
    assert all(share(row, name) > 0.5 for name, row in timed.items())
    assert "under half the hits" not in done.stdout
    # In the card's time, each trip to the host shows.
    ranked = ["soc-cache-send", "soc-index-proxy", "soc-proxy"]
    assert sorted(ranked, key=lambda name: timed[name]["p50_ns"]) == ranked

    ops = defaultdict(set)
    for each in map(json.loads, lines := history.read_text().splitlines()):
        ops[each["key"].split("/")[1]].add(each["op"])
    assert ops == {name: {"get", "put", "delete"} for name in ALTERNATIVES}
    assert len(lines) == sum(row.get("history_ops", 0) for row in rows)
    subprocess.run([PROGRAM, "check", history], check=True)


def test_ycsb_workloads_run_with_their_own_mixes(tmp_path):
    mine = written(tmp_path / "mine", "recordcount=50\nreadproportion=1\nupdateproportion=0")
    flags = "--alternative soc-index-read,soc-proxy-dma --mode load --load 50% --workload d,f"
    done, rows = run(tmp_path / "out", flags, "--workload", mine, "--duration=50ms")
    assert "Skipped soc-proxy-dma" in done.stderr
    ran = {row["label"]: row for row in rows if row["status"] == "ok"}
    assert {(row["source"], row["device"], row["kind"]) for row in ran.values()} == {
        ("measured", "loopback", "app")
    }
    assert (ran["mine"]["keys"], ran["mine"]["writes"]) == (50, 0)
    assert ran["YCSB D"]["writes"] < ran["YCSB D"]["gets"] / 4
    assert ran["YCSB F"]["gets"] / 4 < ran["YCSB F"]["writes"] < ran["YCSB F"]["gets"]
    assert not any(row["not_found_share"] for row in ran.values())
    assert "soc-index-read" in offpath("show", tmp_path / "out").stdout


def test_ycsb_a_b_and_c_run_from_property_files(tmp_path):
    updates = {"workloada": 0.5, "workloadb": 0.05, "workloadc": 0}
    flags = "--alternative soc-index-read --mode throughput --depth 256"
    for name, part in updates.items():
        text = f"""# In the form of YCSB's own.
        recordcount=1000
        operationcount=1000
        workload=site.ycsb.workloads.CoreWorkload
        readallfields=true
        readproportion={1 - part}
        updateproportion={part}
        scanproportion=0
        insertproportion=0
        requestdistribution=zipfian"""
        flags += f" --workload {written(tmp_path / name, text)}"
    _, rows = run(tmp_path / "out", flags)
    assert {row["label"]: row["writes"] / (row["gets"] + row["writes"]) for row in rows} == {
        name: pytest.approx(part, rel=0.8) for name, part in updates.items()
    }
    assert {(r["keys"], r["size_bytes"], r["skew"], r["not_found_share"]) for r in rows} == {
        (1000, 1000, 0.99, 0)
    }


def test_latencies_are_those_of_gets_unless_there_are_none(tmp_path):
    flags = "--testbed bluefield2-emulated --alternative host-read --keys 100 --duration 100ms"
    mixes = {"f": "readmodifywrite", "w": "update"}
    for name, op in mixes.items():
        text = f"updateproportion=0\nreadproportion={int(name == 'f')}\n{op}proportion=1"
        flags += f" --workload {written(tmp_path / name, text)}"
    done, rows = run(tmp_path / "out", f"{flags} --mode latency,load --rate 200000")
    assert len(rows) == 4
    for row in rows:
        timed, least, most = ("Gets", 0.3, 0.7) if row["label"] == "f" else ("all ops", 0.9, 1.1)
        assert row["latency_of"] == timed and f"Latencies are of {timed}," in done.stdout
        assert least < row["samples"] / row["ops"] < most


def test_a_plan_sends_hot_and_cold_gets_their_own_ways(tmp_path):
    plan = plan_file(tmp_path / "plan.json", hot_get="soc-cache-read", cold_get="host-send")
    flags = "--testbed bluefield2-emulated --alternative plan --mode throughput --keys 2000"
    _, (row,) = run(tmp_path / "out", flags, "--plan", plan, "--write-ratio=0")
    assert 0.3 < row["hot_share"] < 0.9
    assert share(row, "soc-cache-read") == pytest.approx(row["hot_share"], abs=0.05)
    assert share(row, "host-send") == pytest.approx(1 - row["hot_share"], abs=0.05)
    assert row["settings"] == "cold-get=100.0% host-send; hot-get=100.0% soc-cache-read"


@pytest.mark.parametrize(("made_for", "taken"), [("tcp", "tcp"), ("emu-rdma", "shm")])
def test_a_plan_s_settings_are_the_defaults_where_the_testbed_allows(tmp_path, made_for, taken):
    settings = {"keys": 70, "transport": made_for, "dma": False}
    plan = plan_file(tmp_path / "plan.json", settings, hot_get="host-read", cold_get="host-read")
    _, (row,) = run(tmp_path / "out", "--alternative plan --mode latency --plan", plan)
    assert (row["keys"], row["transport"]) == (70, taken)


def test_a_plan_without_dma_keeps_it_off(tmp_path):
    settings = {"keys": 70, "dma": False}
    plan = plan_file(tmp_path / "plan.json", settings, hot_get="host-read", cold_get="host-read")
    flags = "--testbed bluefield2-emulated --alternative soc-proxy-dma --mode latency --plan"
    assert "Skipped soc-proxy-dma: dma is false" in run(tmp_path / "out", flags, plan)[0].stderr


def test_a_plan_is_made_from_the_paths_and_then_run(tmp_path):
    flags = "--plan auto --alternative plan --mode throughput --keys 100 --soc-memory 0"
    _, rows = run(tmp_path / "out", flags)
    plan = json.loads((tmp_path / "out/plan.json").read_text())
    assert {each["name"] for each in plan["requests"][0]["alternatives"]} == set(ALTERNATIVES[:2])
    assert [(row["alternative"], row["status"]) for row in rows if row["kind"] == "app"] == [
        ("plan", "ok")
    ]


def test_a_violation_fails_the_run_and_its_history_is_kept(tmp_path):
    lying = f"""{PROGRAM} "$@" | sed -u 's/"violation":null/"violation":"a stale Get"/'"""
    history = tmp_path / "history.jsonl"
    flags = "--alternative host-read --mode latency --keys 100 --testbed"
    done, rows = run(
        tmp_path / "out", flags, bed_with(tmp_path, lying), "--history", history, status=1
    )
    assert [row["status"] for row in rows] == ["ok", "failed"]
    assert "a stale Get" in done.stderr and "Linearizable" not in done.stdout
    assert history.read_text()


def test_gets_that_only_the_host_served_do_not_pass_for_the_soc_s(tmp_path):
    ignoring = f"""sed -u 's/"soc-index-read"/"host-read"/' | {PROGRAM} "$@" """
    flags = "--alternative soc-index-read --mode throughput --keys 100 --testbed"
    _, (row,) = run(tmp_path / "out", flags, bed_with(tmp_path, ignoring), status=1)
    assert "the host served every Get" in row["reason"]


def test_a_client_keeps_up_its_load_until_a_late_one_has_measured(tmp_path):
    delaying = f"""while read -r line; do
      case $line in *duration_ns*) sleep 0.5 ;; esac; printf '%s\\n' "$line"
    done | {PROGRAM} "$@" """
    late = node_with(tmp_path / "late", delaying) | {"role": "client"}
    testbed = bed(tmp_path, client={"agent": None}, late=late, host={"agent": None})
    flags = "--alternative host-read --mode load --rate 2000 --keys 100 --write-ratio 0 --testbed"
    _, (row,) = run(tmp_path / "out", flags, testbed)
    assert (row["status"], row["clients"]) == ("ok", 2)
    # Their own warm-ups and windows hold 25 Gets, and the wait 500.
    assert row["gets"] > 200


@pytest.mark.parametrize("threads", [1, 3])
def test_the_soc_starts_with_the_least_memory_that_is_not_skipped(tmp_path, threads):
    least = Settings(keys=200_000, server_threads=threads).soc_index_bytes
    flags = f"--alternative soc-index-read --mode latency --keys 200000 --server-threads {threads}"
    _, (row,) = run(tmp_path / "least", flags, f"--soc-memory={least}")
    assert row["status"] == "ok"
    _, (row,) = run(tmp_path / "less", flags, f"--soc-memory={least - 1}", status=1)
    assert f"the index takes {-(-least // 1024)}KiB" in row["reason"]


def test_the_soc_has_room_for_the_inserts_of_several_threads(tmp_path):
    flags = "--workload d --value-size 16 --alternative soc-index-read --mode throughput"
    _, (row,) = run(tmp_path / "out", flags, "--threads=2", "--duration=50ms")
    assert row["status"] == "ok"


def test_alternatives_that_do_not_use_the_cache_never_meet_a_full_one(tmp_path):
    log = tmp_path / "requests"
    noting = f"""while read -r line; do
      printf '%s\\n' "$line" >>{log}; printf '%s\\n' "$line"
    done | {PROGRAM} "$@" """
    flags = "--alternative soc-cache-read,soc-index-read --mode latency --keys 100 --testbed"
    run(tmp_path / "out", flags, bed_with(tmp_path, noting), "--repeat=2")
    requests = map(json.loads, log.read_text().splitlines())
    steps = [r.get("alternative", "new") for r in requests if r["do"] in ("soc", "prepare")]
    assert steps == ["new", "soc-index-read", "new", "soc-cache-read", "new", "soc-index-read"]


def test_a_long_timeout_gives_a_lease_that_the_host_grants(tmp_path):
    nodes = {role: {"agent": None} for role in ("client", "host", "soc")}
    flags = "--alternative soc-index-read --mode latency --keys 100 --testbed"
    _, (row,) = run(tmp_path / "out", flags, bed(tmp_path, 'timeout = "3600s"', **nodes))
    assert row["status"] == "ok"


def test_a_store_that_exceeds_the_machine_s_memory_is_skipped(tmp_path):
    flags = "--alternative host-read --mode load --value-size 1MiB --keys 100000000"
    _, rows = run(tmp_path / "out", flags, status=1)
    assert {row["status"] for row in rows} == {"skipped"}
    assert re.match(r"the store needs 107,4\d\d\.\dGiB on the machine of host", rows[0]["reason"])


def test_a_transport_that_the_program_lacks_is_skipped_though_the_agent_has_it(tmp_path):
    testbed = bed_with(tmp_path, f"""{PROGRAM} "$@" | sed -u '/offpath_agent/s/"shm",//'""")
    flags = f"--alternative host-read --mode latency --keys 100 --testbed {testbed}"
    _, (row,) = run(tmp_path / "named", flags, "--transport=shm", status=1)
    assert (row["status"], row["reason"]) == (
        "skipped",
        "offpath-kvs on client was built without shm",
    )
    assert run(tmp_path / "chosen", flags)[1][0]["transport"] != "shm"


def test_a_cache_that_stays_cold_is_warmed_for_longer_and_then_noted(tmp_path):
    log = tmp_path / "runs"
    # Its client hardly runs, and says that the SoC's index served every Get.
    missing = f"""sed -u 's/"duration_ns": [0-9]*/"duration_ns": 1000/;T;w {log}' |
      {PROGRAM} "$@" | sed -u 's/"served_by":{{[^}}]*}}/"served_by":{{"soc-index-read":1}}/'"""
    own = {"agent": None}
    testbed = bed(tmp_path, client=node_with(tmp_path, missing), host=own, soc=own)
    flags = "--alternative soc-cache-read --mode latency --keys 100 --testbed"
    _, (row,) = run(tmp_path / "out", flags, testbed)
    assert "The cache had under half the hits" in row["notes"]
    assert len(log.read_text().splitlines()) > 10


def test_a_remote_node_is_told_to_deploy_and_then_runs_its_copy(tmp_path):
    # Without libraries, nothing is built there.
    host = {"launcher": f"env HOME={tmp_path} PKG_CONFIG_LIBDIR=/absent", "agent": "~/bin/agent"}
    testbed = bed(tmp_path, client={"agent": None}, host=host)
    (tmp_path / "bin").mkdir()
    shutil.copy(AGENT, tmp_path / "bin/agent")
    flags = f"--testbed {testbed} --transport tcp --mode latency --keys 100"
    assert "offpath deploy --app kvs" in run(tmp_path / "out", flags, status=1)[0].stderr
    offpath("deploy", "--testbed", testbed, "--app", "kvs")
    _, rows = run(tmp_path / "out", flags)
    assert [row["status"] for row in rows] == ["ok"] * 2 + ["skipped"] * 7
    assert "has no soc" in rows[-1]["reason"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--workload e", "has no scans"),
        ("--workload gets", "has no [kvs] table"),
        ("--plan {other}", 'has no class "hot-get"'),
        ("--history {other}", "never overwritten"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(tmp_path, flags, said):
    other = plan_file(tmp_path / "other.json", get="host-read")
    assert said in run(tmp_path / "out", flags.format(other=other), status=2)[0].stderr
    assert not (tmp_path / "out").exists()
