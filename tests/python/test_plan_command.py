"""`offpath plan`, and the file that it writes."""

import json
from pathlib import Path

import pytest

from offpath.errors import InputError
from offpath_bench.commands.plan import plan as plan_command
from offpath_paths import Plan
from offpath_paths.plan import make_plan
from offpath_paths.plan_file import write_plan
from offpath_paths.plan_format import (
    Advice,
    AlternativePlan,
    Evidence,
    Measurement,
    RequestPlan,
    StepPlan,
)
from synthetic import point, quick_suite, write_results


@pytest.fixture
def results(tmp_path):
    return write_results(tmp_path / "run", [point("tcp", p50_ns=900), point("shm", p50_ns=100)])


def test_the_file_has_the_fixed_fields_and_reads_back(results, tmp_path):
    file = tmp_path / "new" / "plan.json"
    plan_command(results.directory, out=file)
    stored = json.loads(file.read_text())
    fixed = {
        "format": 1,
        "source": "measured",
        "device": "loopback",
        "smartnic": False,
        "predicted": {"ops_per_s": None, "latency_ns": None},
        "requests": [],
    }
    assert {name: stored[name] for name in fixed} == fixed
    assert Plan.model_validate(stored) == make_plan(results)


def test_without_out_only_a_short_summary_is_printed(tmp_path, capsys):
    plan_command(write_results(tmp_path, quick_suite()).directory)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 30
    assert lines[0].startswith("Use shm on client-host")
    assert "No SmartNIC took part" in lines[-1]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["points.jsonl", "run.json"]


def test_a_long_summary_is_cut_and_holds_no_control_characters(tmp_path, capsys):
    points = [point(p50_ns=1, testbed=f"\x1b[2J{number}") for number in range(100)]
    plan_command(write_results(tmp_path, points).directory)
    printed = capsys.readouterr().out
    assert "64 more rows" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("name", ["run.json", "points.jsonl", "notes.txt", "list.json", "link"])
def test_a_file_that_is_not_a_plan_is_left_alone(results, name):
    (results.directory / "notes.txt").write_bytes(b"\xff mine")
    (results.directory / "list.json").write_text("[1]")
    (results.directory / "link").symlink_to("run.json")
    file = results.directory / name
    before = file.read_bytes()
    with pytest.raises(InputError, match="is not a plan"):
        write_plan(make_plan(results), file)
    assert file.read_bytes() == before


def test_a_plan_is_replaced_without_disturbing_its_reader(results, tmp_path):
    file, plan = tmp_path / "plan.json", make_plan(results)
    file.touch()
    write_plan(plan, file)
    with file.open() as reader:
        write_plan(plan.model_copy(update={"advice": []}), file)
        assert json.load(reader)["advice"]
    assert json.loads(file.read_text())["advice"] == []
    assert sorted(each.name for each in tmp_path.iterdir()) == ["plan.json", "run"]


@pytest.mark.parametrize("name", [".", "run.json/plan.json"])
def test_an_impossible_destination_is_bad_input(results, name):
    with pytest.raises(InputError):
        write_plan(make_plan(results), results.directory / name)


def test_every_field_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "plans.md").read_text()
    fields = [
        name
        for m in (Plan, RequestPlan, AlternativePlan, StepPlan, Advice, Evidence, Measurement)
        for name in m.model_fields
    ]
    assert [name for name in fields if f"`{name}`" not in page] == []
