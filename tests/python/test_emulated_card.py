"""Findings against known truth: the built-in card, and cards drawn at random."""

import json
import os
import random
import shlex

import pytest

from cards import CARD_FILE, card, run_on, testbed_with
from command import offpath, rows_of, written
from offpath.errors import InputError
from offpath_paths import plan_for
from offpath_paths.findings.conclusions import conclude
from offpath_paths.findings.study import Study

EMULATED = ("--testbed", "bluefield2-emulated")
#: More of them measure the detection rate more exactly.
CARDS = int(os.environ.get("OFFPATH_TEST_CARDS", "8"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("emulated") / "run"
    offpath("run", "full-short", *EMULATED, "--out", directory, "--no-report")
    # Nothing of the card file is left to know.
    blind = directory.with_name("blind")
    table = offpath("show", directory, "--format", "csv").stdout
    offpath("import", "csv", written(directory.with_name("table.csv"), table), "--out", blind)
    found = [
        json.loads(offpath("findings", d, "--format", "json").stdout) for d in (directory, blind)
    ]
    return directory, *found


def only(findings, kind, **fields):
    (found,) = (f for f in findings if f["kind"] == kind and fields.items() <= f.items())
    return found


def test_imported_repetitions_that_agree_exactly_are_not_taken_for_a_single_one():
    row = {"transport": "emu-rdma", "mode": "throughput", "repetitions": 1}
    error = Study([], "").error
    assert error(row | {"spread": 0.0}) <= error(row | {"spread": 0.01}) < error(row)


@pytest.mark.parametrize("source", [1, 2], ids=["measured", "imported"])
def test_each_finding_of_the_talk_is_reported(study, source):
    found = study[source]
    switch = only(found, "switch-latency", path="client-host", op="read")
    assert switch["against"] == "client-baseline" and 0.25 < switch["effect"] < 0.35
    cores = only(found, "core-bound", path="client-soc", op="send")
    assert "take 2.26us against 2.61us" in cores["evidence"]
    cliff = only(found, "cliff")
    assert (cliff["path"], cliff["op"], cliff["size_bytes"]) == ("client-soc", "read", 8 * 2**20)
    assert cliff["advice"].startswith("Segment READs on client-soc at 8MiB: +")
    crossover = only(found, "crossover", path="soc-host", transport="emu-rdma", against="emu-dma")
    assert crossover["size_bytes"] == 4096
    assert "emu-dma has the lower latency" in crossover["evidence"]
    harm = only(found, "interference", path="client-host")
    assert harm["against"] == "soc-host emu-rdma read" and "use emu-dma" in harm["advice"]
    assert only(found, "interference", path="client-soc", mode="latency")["effect"] > 1
    for other in (
        "client-soc emu-rdma read",
        "soc-host emu-dma read",
        "client-host emu-rdma write",
    ):
        assert only(found, "synergy", against=other)["effect"] > 0
    assert only(found, "skew")["path"] == "client-soc"
    assert only(found, "batching", path="soc-host")["effect"] > 1
    assert only(found, "batching", path="host-soc")["effect"] < 0
    assert all((f["source"], f["device"]) == ("emulated", "model") for f in found)


def test_the_plan_advises_segments_and_a_budget(study):
    advice = [each for each in plan_for(study[0]).advice if each.objective == "throughput"]
    reads = [each for each in advice if (each.path, each.op) == ("client-soc", "read")]
    assert reads[-1].segment_bytes == 8 * 2**20
    budgeted = {(each.path, each.transport) for each in advice if each.budget_bytes_per_s}
    assert budgeted == {("soc-host", "emu-rdma")}


def test_a_finding_is_found_again_by_its_command(study, tmp_path):
    for number, kind in enumerate(("skew", "interference")):
        before = next(each for each in study[1] if each["kind"] == kind)
        offpath(*shlex.split(before["reproduce"])[1:], "--out", tmp_path / str(number))
        found = json.loads(offpath("findings", tmp_path / str(number), "--format", "json").stdout)
        assert only(found, kind)["effect"] == pytest.approx(before["effect"], abs=0.05)


def test_results_are_in_card_time_and_say_that_no_card_took_part(study):
    rows = [row for row in rows_of(study[0]) if row["status"] == "ok"]
    assert {(r["source"], r["device"], r["smartnic"]) for r in rows} == {
        ("emulated", "model", "false")
    }
    small = [r for r in rows if (r["transport"], r["size_bytes"]) == ("emu-dma", "64")]
    # These windows hold only four queues' worth of ops, so their edges move the rate.
    assert max(float(row["ops_per_s"]) for row in small) == pytest.approx(1e9 / 95, rel=0.1)
    printed = offpath("findings", study[0]).stdout
    assert "No SmartNIC took part" in printed and "% of 200Gb/s" in printed


def test_doctor_passes_the_emulated_card():
    assert "emu-dma" in offpath("doctor", *EMULATED).stdout


LARGE = [2**power for power in range(15, 22)]
SMALL = [2**power for power in range(8, 15)]


def planted(rng):
    """A card, and where its structure puts a cliff, a crossover and interference."""
    link = rng.uniform(5e9, 30e9)
    pcie = link * rng.uniform(1.1, 1.3)
    host_mtu, soc_mtu = rng.choice((512, 1024)), rng.choice((128, 256))
    # The NIC's packet engine limits RDMA between SoC and host to this.
    inside = pcie * rng.uniform(0.55, 0.72)
    crossing = rng.choice(SMALL[2:-1])
    cliff = {
        "name": "planted",
        "path": rng.choice(("client-host", "client-soc", "host-soc")),
        "op": rng.choice(("read", "write")),
        "size_above": round(LARGE[1] * 2 ** rng.uniform(0, 5)),
        "cost": rng.uniform(1.4, 3),
    }
    content = card(
        cliff,
        link={"rate": f"{link:.0f}B/s", "delay": f"{rng.randrange(200, 600)}ns"},
        pcie={"rate": f"{pcie:.0f}B/s"},
        nic={"pcie_packets": f"{inside / host_mtu + inside / soc_mtu:.0f}/s"},
        dma={
            "per_request": f"{1e9 * crossing * rng.uniform(0.6, 0.85) / inside:.1f}ns",
            "rate": f"{inside * rng.uniform(1.2, 1.6):.0f}B/s",
        },
        host={"pcie_mtu": host_mtu, "switch_delay": f"{rng.randrange(100, 400)}ns"},
        soc={"pcie_mtu": soc_mtu},
    )
    last_good = max(size for size in LARGE if size <= cliff["size_above"])
    return content, {
        ("cliff", cliff["path"], cliff["op"], last_good, None),
        ("crossover", "soc-host", "read", crossing, "emu-dma"),
        ("interference", "client-host", "write", 4096, "soc-host emu-rdma read"),
    }


def probing_suite(cliff):
    both = ["rdma", "doca-dma"]
    shared = {"repeat": 1, "mode": "throughput", "op": "read", "duration": "10ms", "threads": 2}
    large = {"size": LARGE, "threads": 1, "depth": 8, "transport": "rdma"}
    writer = {"path": "client-host", "op": "write", "transport": "rdma"}
    return shared | {
        "sweep": [
            large | {"path": cliff["path"], "op": cliff["op"]},
            {"path": "soc-host", "transport": both, "size": SMALL, "batch": 16},
        ],
        "mix": [
            {"size": 4096, "batch": 16, "transport": both, "point": [writer, {"path": "soc-host"}]}
        ],
    }


def test_what_is_planted_in_random_cards_is_found_at_its_place(tmp_path):
    missed, invented = [], []
    for seed in range(CARDS):
        content, truth = planted(random.Random(seed))
        results = run_on(content, probing_suite(content["anomaly"][0]), tmp_path / str(seed))
        (origin,) = conclude(results)
        found = {(f.kind, f.path, f.op, f.size_bytes, f.against) for f in origin.findings}
        missed += [(seed, each) for each in truth - found]
        invented += [(seed, each) for each in found - truth if each[0] != "synergy"]
    print(f"{len(missed)} of {3 * CARDS} missed, {len(invented)} invented")
    assert len(missed) <= 0.05 * 3 * CARDS, missed
    assert len(invented) <= 0.05 * 3 * CARDS, invented


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (card(link={"rate": "200"}), "link.rate: .*not a bandwidth"),
        (card(soc={"core": 8}), 'soc.core: unknown key. Did you mean "cores"'),
        (card(nic={"reserved_cores": 10}), "none is left"),
        (card({"name": "x"}), "cost: missing"),
        (card({"name": "x", "cost": 0.5}), "1 to 1000"),
        (card({"name": "x", "cost": 2, "path": "soc-soc2"}), "not a path of one card"),
        (card() | {"slowdown": "nan"}, "1 to 1000"),
    ],
)
def test_a_wrong_card_is_refused_with_the_key(content, message):
    with pytest.raises(InputError, match=message):
        testbed_with(content)


def test_a_card_file_is_found_beside_its_testbed_and_kept_with_the_run(tmp_path):
    slow = written(tmp_path / "slow.toml", CARD_FILE.read_text().replace('"95ns"', '"190ns"'))
    bed = written(tmp_path / "bed.toml", 'card_model = "slow.toml"\n[nodes.host]\n[nodes.soc]\n')
    flags = "--path soc-host --transport doca-dma --op read --mode throughput --size 64 --repeat 1"
    offpath(
        "bench", "--testbed", bed, *flags.split(), "--duration", "20ms", "--out", tmp_path / "a"
    )
    slow.unlink()
    offpath("run", "--like", tmp_path / "a", "--out", tmp_path / "b", "--no-report")
    (row,) = rows_of(tmp_path / "b")
    assert float(row["ops_per_s"]) == pytest.approx(1e9 / 190, rel=0.02)
