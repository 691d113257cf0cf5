"""`offpath app paxos-kv`, `transactions`, `scheduler` and `migration`."""

import json
import re

import pytest

from command import AGENT, eventually, offpath, written
from fake_nodes import bed, require_namespaces
from offpath.results import Results
from offpath_plot.app_lineups import lineups


def run(app, out, flags, *more, **options):
    return offpath("app", app, *flags.split(), *more, "--out", out, **options)


def app_rows(out):
    return [row for row in Results(out).rows if row["kind"] == "app"]


SHORT = "--keys 500 --repeat 1 --duration 30ms"


def test_the_store_is_measured_in_each_place_at_the_same_rates_and_leaves_nothing(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    flags = f"{SHORT} --alternative host,soc --load 50%"
    done = run("paxos-kv", tmp_path / "out", flags, "--directory", scratch)
    assert "No SmartNIC took part" in done.stdout
    rows = app_rows(tmp_path / "out")
    assert len(rows) == 6 and len({row["rate_per_s"] for row in rows if row["mode"] == "load"}) == 1
    for row in rows:
        assert row["replicas"] == 3 and row["ops_per_s"] > 0 == row["moves"]
        assert (row.get("served_by_soc", 0) > 0.5) == (row["alternative"] == "soc")
    assert (tmp_path / "out/figures/paxos-kv-cores-by-load_shm.png").is_file()
    assert "one-sided" not in (tmp_path / "out/report.html").read_text()
    assert eventually(lambda: not any(scratch.iterdir()))


@pytest.mark.parametrize(("apart", "whom"), [("soc", "the host"), ("client", r"group \d")])
def test_a_node_that_cannot_join_fails_its_point_though_others_could_serve(tmp_path, apart, whom):
    require_namespaces()
    # From another user namespace, shm cannot map its peer's memory.
    nodes = {name: {"agent": None} for name in ("client", "host", "soc")}
    nodes[apart] = {"launcher": "unshare -r", "agent": str(AGENT)}
    testbed = bed(tmp_path, 'timeout = "2s"', **nodes)
    flags = f"{SHORT} --alternative soc --transport shm --mode latency --no-report"
    done = run("paxos-kv", tmp_path / "out", flags, "--testbed", testbed, status=1)
    assert re.search(f"while starting the actors: cannot reach {whom}: .*memory", done.stderr)


def test_host_cores_are_compared_at_a_rate_that_both_kept_up():
    def row(name, offered, achieved, cores):
        point = {"kind": "app", "app": "paxos-kv", "alternative": name, "mode": "load", "p50_ns": 1}
        return point | {"rate_per_s": offered, "ops_per_s": achieved, "host_cores": cores}

    rows = [row("host", 100, 99, 0.5), row("host", 200, 150, 0.9)]
    (lineup,) = lineups([*rows, row("soc", 100, 100, 0.1), row("soc", 200, 200, 0.2)])
    assert lineup.savings == ["At 100/s, soc takes 0.10 host cores in place of 0.50."]


def test_a_plan_is_made_from_the_handlers_costs_and_followed(tmp_path):
    flags = f"{SHORT} --transport tcp --mode throughput --skew 1.2 --alternative plan --no-report"
    run("transactions", tmp_path / "first", flags, "--plan", "auto")
    plan = json.loads((tmp_path / "first/plan.json").read_text())
    requests = {each["name"]: each["alternatives"] for each in plan["requests"]}
    assert list(requests) == ["coordinator", "participant", "channel"]
    assert all(way["steps"][-1]["cpu_ns"] > 0 for way in requests["coordinator"])

    for name, place in (("coordinator", "host"), ("participant", "soc")):
        for way in requests[name]:
            way["share"] = int(way["name"] == place)
    # So long that nothing has a reason to leave the SoC.
    requests["channel"][0] |= {"latency_ns": 9e9, "p99_ns": 77_000}
    file = written(tmp_path / "plan.json", json.dumps(plan))
    run("transactions", tmp_path / "second", flags, "--plan", file)
    (point,) = map(json.loads, (tmp_path / "second/points.jsonl").read_text().splitlines())
    assert point["settings"] == {
        "coordinator": "host at first",
        "participant": "soc at first",
        "channel": "sends",
    }
    assert point["context"]["tail_threshold_ns"] == 77_000
    assert point["context"]["places"]["participant"] == "soc"
    assert point["metrics"]["retries"] > 0, "skewed transfers conflict"

    done = run("paxos-kv", tmp_path / "third", "--plan", file, status=2)
    assert "is no plan for paxos-kv" in done.stderr


def test_the_scheduler_s_runs_on_a_virtual_clock_say_so(tmp_path):
    done = run("scheduler", tmp_path, "--service rare-long --load 50%,90% --repeat 1")
    assert "virtual clock" in done.stdout and "emulated on a timing model" in done.stdout
    tails = {
        r["alternative"]: r["short_p99_ns"] for r in app_rows(tmp_path) if r["load_share"] > 0.5
    }
    assert tails["hybrid"] < min(tails["fcfs"] / 2, tails["drr"])
    assert len(list((tmp_path / "figures").glob("scheduler-by-load*.png"))) == 1


def test_the_real_clock_needs_real_cores(tmp_path):
    flags = "--clock real --cores 1,256 --service bimodal --load 50% --alternative drr --repeat 1"
    run("scheduler", tmp_path, f"{flags} --duration 20ms --no-report")
    one, many = app_rows(tmp_path)
    assert (one["source"], one["device"]) == ("measured", "cpu") and one["min_ns"] >= 35_000
    assert "too few cores" in many["reason"]


@pytest.mark.alone
def test_overloading_the_soc_moves_actors_to_the_host_and_they_return(tmp_path):
    flags = "--alternative adaptive --load 5%,150%,5%,5%,5%,5% --duration 400ms --work 200us"
    for attempt in range(3):
        # An actor stays away for longer if a stall of the machine made it move twice.
        run("migration", out := tmp_path / str(attempt), flags)
        rows = app_rows(out)
        on_host = [row.get("served_by_host", 0) for row in rows if row.get("at_ns")]
        if on_host[0] == 0 == on_host[-1]:
            break
    assert on_host[0] == 0 == on_host[-1] and max(on_host[20:60]) > 0.2
    moves = {row["alternative"]: row for row in rows if row.get("pause_ns")}
    assert moves["move to host"]["repetitions"] == moves["move to soc"]["repetitions"]
    assert moves["move to host"]["moved_bytes"] > 2**20
    assert (out / "figures/migration-timeline_shm.png").is_file()


def test_the_emulated_card_is_refused_with_the_reason(tmp_path):
    done = run("paxos-kv", tmp_path, "--testbed bluefield2-emulated --no-report", status=1)
    assert "actors do not run on the emulated card" in done.stderr


@pytest.mark.parametrize(
    ("app", "flags", "complaint"),
    [
        ("paxos-kv", "--replicas 6", "1 to 5"),
        ("paxos-kv", "--alternative sock", 'mean "soc"'),
        ("transactions", "--keys 1000000 --value-size 1KiB", "the limit is 256MiB"),
        ("analytics", "--window 100 --slide 30", "must divide the window"),
        ("analytics", "--window 60s", "needs --time-field"),
        ("analytics", "--match (", "--match: the pattern is not valid"),
        ("analytics", "--slide 1 --top 1000", "Raise --slide"),
        ("migration", "--load 20%,lots", "not a share"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, app, flags, complaint):
    assert complaint in run(app, tmp_path / "out", flags, status=2).stderr
    assert not (tmp_path / "out").exists()
