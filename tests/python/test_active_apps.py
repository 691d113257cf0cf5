"""`offpath app hash-table`, `btree` and `steering`."""

import json

import pytest

from command import offpath, written
from offpath.results import Results

pytestmark = pytest.mark.active

SHORT = "--keys 5000 --repeat 1 --duration 20ms"


def run(app, out, flags, *more, **options):
    done = offpath("app", app, *flags.split(), *more, "--out", out, **options)
    rows = Results(out).rows if out.exists() else []
    return done, [row for row in rows if row["kind"] == "app" and row["status"] == "ok"]


def test_each_place_is_measured_with_its_bytes_and_with_many_functions(tmp_path):
    done, rows = run("btree", tmp_path, f"{SHORT} --transport tcp --mode latency --functions 1,3")
    assert "Skipped soc-dma" in done.stderr and "No SmartNIC took part" in done.stdout
    assert len(rows) == 6 and all(row[f"served_by_{row['alternative']}"] == 1 for row in rows)
    moved = {row["alternative"]: row["network_bytes_per_op"] for row in rows}
    assert moved == {"host": 40, "soc": 40, "client": 3 * 1024}
    assert (tmp_path / "figures/btree-bytes_tcp.png").is_file()


def test_a_plan_is_made_from_the_function_s_costs_and_followed(tmp_path):
    flags = f"{SHORT} --alternative plan --mode throughput --write-ratio 0 --no-report"
    run("hash-table", tmp_path / "first", flags, "--plan", "auto")
    plan = json.loads((tmp_path / "first/plan.json").read_text())
    ways = {way["name"]: way for way in plan["requests"][0]["alternatives"]}
    assert {name: len(way["steps"]) for name, way in ways.items()} == {
        "host": 1,
        "soc": 3,
        "client": 2,
    }
    for name, way in ways.items():
        way["share"] = float(name == "client")
    file = written(tmp_path / "plan.json", json.dumps(plan))
    _, (row,) = run("hash-table", tmp_path / "second", flags, "--plan", file)
    assert row["served_by_client"] > 0.5 and row["not_found_share"] < 0.01
    assert (
        "is no plan for btree"
        in run("btree", tmp_path / "third", "--plan", file, status=2)[0].stderr
    )


@pytest.mark.alone
def test_a_hog_on_the_host_moves_the_calls_to_the_soc_and_back_with_none_lost(tmp_path):
    # Any other work on the machine is a hog too.
    for attempt in range(4):
        flags = f"--cause hog --alternative steered --duration {1 + attempt}s"
        _, rows = run("steering", out := tmp_path / str(attempt), flags)
        if shifts := [row for row in rows if row.get("return_ns")]:
            break
    assert shifts
    stages = [rows[first : first + 40] for first in (0, 40, 80)]
    # The run ends only when every call has its answer, and fails if one is wrong.
    answered = [sum(row["samples"] for row in stage) for stage in stages]
    assert answered == pytest.approx([answered[0]] * 3, rel=0.01)
    assert min(row["served_by_host"] for row in stages[1]) < 0.5
    assert (out / "figures/steering-timeline_hog_shm.png").is_file()
