import json
import random

import pytest
from typer.testing import CliRunner

from cards import CARD_FILE
from command import offpath, rows_of, written
from offpath_bench.cli import app
from offpath_bench.explore.search import OutOfTime, Search
from offpath_bench.explore.space import Subject, draw
from offpath_bench.request import contradiction, request_for

SUBJECTS = [Subject("client-soc", "rdma", op) for op in ("read", "write", "send")]


def searched(seed, is_slow, measurements=1500):
    """On a made-up device with 3% noise, and a stall in one measurement of 20."""
    rng, left = random.Random(seed), iter(range(measurements))

    def measure(case):
        if next(left, None) is None:
            raise OutOfTime
        per_op = max((30 + 200 / case.batch) * 1e-9, case.size_bytes / 2e10)
        stall = 0.5 if rng.random() < 0.05 else 1
        return (0.5 if is_slow(case) else 1) * stall * rng.gauss(1, 0.03) / per_op

    search = Search(measure, 2**20, seed)
    search.run(SUBJECTS)
    return search


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_no_anomaly_and_a_planted_one_is_reduced_and_bounded(seed):
    assert searched(seed, lambda case: False).anomalies == []
    rng = random.Random(seed)
    low, pairs = rng.randrange(100, 5000), rng.randrange(2, 9)

    def is_slow(case):
        inside = low < case.size_bytes <= 3 * low and case.queue_pairs > pairs
        return inside and case.subject.op == "write"

    (found,) = searched(seed, is_slow).anomalies
    assert found.case.subject.op == "write" and found.case.turned == ["queue_pairs"]
    assert found.bounds["queue_pairs"] == (pairs + 1, None)
    assert found.bounds["size_bytes"] == pytest.approx((low, 3 * low), rel=0.03)


def test_every_case_can_be_run():
    rng = random.Random(0)
    for _ in range(2000):
        asked = draw(rng, SUBJECTS, 64 * 2**20).asked
        assert contradiction(request_for(asked, None).parameters) is None


def test_an_anomaly_off_the_grid_of_the_emulated_card_is_found(tmp_path, monkeypatch):
    anomaly = 'name = "x"\nsize_above = 5000\nsize_up_to = 14000\nqueue_pairs_above = 5\ncost = 2'
    written(tmp_path / "card.toml", f"{CARD_FILE.read_text()}\n[[anomaly]]\n{anomaly}\n")
    bed = written(tmp_path / "bed.toml", 'card_model = "card.toml"\n[nodes.client]\n[nodes.soc]\n')
    attempt = Search._try

    def until_found(search, case):
        attempt(search, case)
        if search.anomalies:
            raise OutOfTime

    monkeypatch.setattr(Search, "_try", until_found)
    flags = f"--testbed {bed} --op write --max-size 32KiB --duration 5ms --seed 1"
    done = CliRunner().invoke(app, ["explore", *flags.split(), "--out", str(tmp_path / "r")])
    assert done.exit_code == 0 and "queue_pairs from 6" in done.output
    stored = json.loads((tmp_path / "r/anomalies.json").read_text())
    (found,) = stored["anomalies"]
    assert stored["format"] == 1 and "No SmartNIC took part" in stored["notice"]
    assert found["bounds"].keys() == {"size_bytes", "queue_pairs"}
    assert [*found["bounds"]["size_bytes"].values()] == pytest.approx([5000, 14000], rel=0.025)
    assert found["effect"] == pytest.approx(-0.5, abs=0.1)


def test_the_budget_ends_the_search_and_bad_flags_are_refused(tmp_path):
    flags = ("--budget", "2s", "--path", "client-host", "--transport", "shm", "--duration", "2ms")
    assert "No SmartNIC" in offpath("explore", *flags, "--out", tmp_path / "r").stdout
    assert {row["path"] for row in rows_of(tmp_path / "r")} == {"client-host"}
    for flag, value in (("--budget", "5"), ("--op", "cas"), ("--path", "client-baseline")):
        assert flag in offpath("explore", flag, value, cwd=tmp_path, status=2).stderr
