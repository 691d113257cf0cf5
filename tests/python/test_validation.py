"""Plans against measurements, on emulated cards."""

import json
import os
import random
import shlex

import pytest
import tomli_w

from cards import card
from command import bench, offpath, rows_of, written
from offpath_paths import plan_for
from offpath_paths.validation_format import Validation
from synthetic import write_results
from workloads import HOST, INSIDE, SOC, peak, request, step, workload

#: A finer one takes longer, and tests the plans harder.
GRID = os.environ.get("OFFPATH_TEST_GRID", "4")
HURTING = {"name": "rivals", "cost": 3, "path": HOST, "beside": SOC}


def drawn(seed):
    """A card, and a workload of which the SoC can take a part."""
    rng = random.Random(seed)
    link = rng.uniform(10e9, 25e9)
    content = card(
        *[HURTING] * (seed == 5),
        link={"rate": f"{link:.0f}B/s", "delay": f"{rng.randrange(200, 600)}ns"},
        pcie={"rate": f"{link * rng.uniform(0.5, 1):.0f}B/s"},
        nic={"pcie_packets": f"{rng.randrange(120, 260)}M/s"},
        dma={"per_request": f"{rng.randrange(80, 200)}ns"},
        soc={"cores": rng.choice((2, 4, 8)), "per_receive": f"{rng.randrange(300, 900)}ns"},
    )
    size = rng.choice((1024, 2048))
    direct = [step(HOST, size=size)] * 2
    served = [step(SOC, "send", 64, reply_size=size, cpu=f"{rng.randrange(200, 900)}ns")]
    served += [step(INSIDE, size=256, transport="doca-dma")] * (seed % 2 == 0)
    return content if seed else card(), workload(request(direct=direct, served=served))


def measured(folder, content, wanted):
    nodes = {role: {} for role in ("client", "host", "soc")}
    written(folder / "bed.toml", tomli_w.dumps({"card_model": content, "nodes": nodes}))
    written(folder / "w.toml", tomli_w.dumps(wanted))
    first = 'path = "client-host"\nop = "read"\nmode = "latency"\nsize = 8\nrepeat = 1'
    flags = "--testbed bed.toml --workload w.toml --out run --no-report"
    offpath("run", written(folder / "s.toml", first), *flags.split(), cwd=folder)
    offpath("plan", "run", "--out", "run/plan.json", cwd=folder)
    return json.loads((folder / "run/plan.json").read_text())


def validated(folder, *flags):
    done = offpath("validate", "run", "--duration=60ms", "--format=json", *flags, cwd=folder)
    return Validation.model_validate_json(done.stdout)


def errors(found):
    return [abs(found.error(each)) for each in found.trials if found.figures(each)[0]]


@pytest.mark.parametrize("seed", range(6))
def test_the_plan_is_near_the_best_split_and_predicts_what_is_measured(tmp_path, seed):
    plan = measured(tmp_path, *drawn(seed))
    assert [each for each in plan["explanation"]["warnings"] if each["command"]] == []
    found = validated(tmp_path, "--grid", GRID, "--no-report")
    shares = {each["name"]: each["share"] for each in plan["requests"][0]["alternatives"]}
    print(f"{shares}: {found.share_of_best:.1%} of the best, errors to {max(errors(found)):.1%}")
    assert found.share_of_best >= 0.95
    assert max(errors(found)) <= 0.15
    if seed == 5:
        halves = next(t for t in found.trials if t.shares["get"].get("direct") == 0.5)
        assert halves.measured_per_s < 0.9 * plan["predicted"]["ops_per_s"]
        assert max(shares.values()) == 1


@pytest.fixture(scope="module")
def for_latency(tmp_path_factory):
    folder = tmp_path_factory.mktemp("latency")
    ways = request(far=[step(HOST, size=2048)] * 2, near=[step(SOC, size=2048)])
    measured(folder, card(), workload(ways, objective="latency", load="4M/s"))
    return folder


def test_latency_at_a_load_is_predicted_and_drawn(for_latency):
    found = validated(for_latency, "--out", "validated")
    assert found.share_of_best == 1 and len(errors(found)) == 2 and max(errors(found)) <= 0.15
    page = (for_latency / "validated/validate.html").read_text()
    assert "No SmartNIC took part" in page and "<img" in page


def test_only_what_is_missing_is_measured(for_latency):
    before = rows_of(for_latency / "run")
    offpath("run", "--resume", "--out", "run", "--no-report", cwd=for_latency)
    assert rows_of(for_latency / "run") == before


def test_a_plan_fits_its_card_and_not_one_with_a_slower_link(for_latency):
    assert "still fits" in offpath("plan", "--check", "run", cwd=for_latency).stdout
    slower = (for_latency / "bed.toml").read_text().replace('"200Gb/s"', '"100Gb/s"')
    bed = written(for_latency / "slower.toml", slower)
    done = offpath("plan", "--check", for_latency / "run", "--testbed", bed, status=1)
    assert "no longer fits" in done.stderr and "(-50%)" in done.stdout


def test_the_command_that_a_plan_prints_measures_what_it_lacks(tmp_path):
    ways = request(host=[step(HOST, "send", reply_size="4KiB")], soc=[step(SOC, transport="tcp")])
    written(tmp_path / "w.toml", tomli_w.dumps(workload(ways)))
    one_way = "--transport shm --op send --mode throughput --size 64 --threads 1 --batch 16"
    bench(tmp_path / "run", one_way)
    refusal = offpath("plan", "run", "--workload", "w.toml", cwd=tmp_path, status=2).stderr
    offpath(*shlex.split(refusal.rpartition(": offpath")[2]), "--no-report", cwd=tmp_path)
    explained = plan_for(tmp_path / "run", tmp_path / "w.toml").explanation
    assert [each for each in explained.warnings if each.command] == []


def test_what_could_not_be_used_is_not_measured(tmp_path):
    typo = written(
        tmp_path / "w.toml", tomli_w.dumps(workload(request(a=[step(HOST, transport="rmda")])))
    )
    assert '"rdma"?' in offpath("run", "--workload", typo, cwd=tmp_path, status=2).stderr
    write_results(tmp_path / "real", [peak(HOST, 1e6)])
    flags = ("--resume", "--out", "real", "--workload", "gets", "--testbed", "bluefield2-emulated")
    assert "from a model" in offpath("run", *flags, cwd=tmp_path, status=2).stderr
