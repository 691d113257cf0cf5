"""Several client agents against one target."""

import pytest

from command import bench, offpath, written
from offpath import store

NODES = "[[nodes.client]]\n[[nodes.client]]\n[nodes.host]\n"


def test_two_clients_give_one_result_with_both_their_rates(tmp_path):
    testbed = written(tmp_path / "bed.toml", f'[impair]\nrate = "1k/s"\n{NODES}')
    flags = (
        "--transport tcp --op write,send --mode throughput --size 64 --depth 16 --duration 600ms"
    )
    rows = bench(tmp_path / "out", f"{flags} --clients 1,2,3", "--testbed", testbed)
    for one, two, three in (rows[:3], rows[3:]):
        assert (one["initiator"], two["initiator"]) == ("client-1", "client-1+client-2")
        assert float(two["ops_per_s"]) == pytest.approx(2 * float(one["ops_per_s"]), rel=0.25)
        assert "fewer than 3 clients" in three["reason"]


def test_their_histograms_merge_and_an_offered_rate_is_shared(tmp_path):
    testbed = written(tmp_path / "bed.toml", NODES)
    flags = "--path client-host,host-client --transport shm --op send --mode latency,load --rate 1k"
    bench(tmp_path / "out", f"{flags} --size 64 --duration 100ms", "--testbed", testbed)
    closed, loaded, backwards, _ = (each for _, each in store.read_records(tmp_path / "out"))
    assert closed.parameters["clients"] == 2
    assert sum(closed.histogram.counts) == closed.metrics["ops"]
    assert sum(loaded.histogram.counts) + loaded.metrics["unserved_ops"] == 100
    assert backwards.target == "client-1" and "clients" not in backwards.parameters
    offpath("plot", tmp_path / "out", "--mode", "latency", "--path", "client-host")


def test_only_clients_may_be_several(tmp_path):
    testbed = written(tmp_path / "bed.toml", "[nodes.client]\n[[nodes.host]]\n[[nodes.host]]")
    assert "Only clients" in offpath("run", "--testbed", testbed, status=2, cwd=tmp_path).stderr
