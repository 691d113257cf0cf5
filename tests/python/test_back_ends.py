"""doca-dma on its double, and dpdk-eth on virtual ports, through the command."""

import secrets
import subprocess

import pytest

from command import AGENT, OFFPATH, bench, offpath, rows_of, written
from fake_nodes import bed, require, require_namespaces
from offpath_bench.expansion import expand
from offpath_bench.suite import load_suite


def card(folder, settings=""):
    soc = {"launcher": f"env DOCA_DOUBLE=soc {settings}", "dma_device": "mlx5_2"}
    return bed(folder, host={"launcher": "env DOCA_DOUBLE=host"}, soc=soc)


def test_dma_reads_and_writes_from_the_soc_and_nothing_else(tmp_path):
    flags = "--path soc-host,host-soc --transport doca-dma --op read,write,send --mode throughput"
    rows = bench(
        tmp_path / "out", f"{flags} --size 64,5MiB --threads 2", "--testbed", card(tmp_path)
    )
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["skipped"] * 8
    assert {row["smartnic"] for row in rows} == {"false"}
    assert rows[4]["reason"] == "doca-dma cannot do send"
    assert "from a card's SoC to its host" in rows[6]["reason"]


def test_a_failed_dma_task_fails_its_point_cleanly(tmp_path):
    flags = "--path soc-host --transport doca-dma --op read --mode throughput --size 64"
    testbed = card(tmp_path, "DOUBLE_OP_FAILURES=0.05")
    (row,) = bench(tmp_path / "out", flags, "--testbed", testbed, status=1)
    assert row["reason"].startswith("soc, while measuring: an op failed")


@pytest.fixture
def memif(tmp_path):
    require("dpdk-eth" in subprocess.check_output([AGENT, "--version"], text=True), "DPDK")
    device = f"net_memif0,socket=offpath-{secrets.token_hex(4)},role="
    ends = {"client": f"{device}client", "host": f"{device}server"}
    return bed(
        tmp_path, **{role: {"dpdk_device": each, "agent": None} for role, each in ends.items()}
    )


def test_packets_are_echoed_either_way_on_several_threads(memif, tmp_path):
    flags = (
        "--path host-client,client-host --transport dpdk-eth --op send --mode latency,throughput"
    )
    flags += " --size 14,1464,1465 --reply 14 --batch 32 --threads 1,2"
    rows = bench(tmp_path / "out", flags, "--testbed", memif)
    assert [row["status"] for row in rows] == (["ok"] * 4 + ["skipped"] * 2) * 4
    assert {row["device"] for row in rows} == {"virtual"}


def test_the_echo_suite_answers_each_size_in_kind():
    points = expand(load_suite("echo"), ["client", "host"], lambda _: [])
    assert len(points) == 24
    assert all(each.asked["size_bytes"] == each.asked["reply_bytes"] for each in points)


def test_frames_cross_a_veth_pair_and_losses_are_counted(memif, tmp_path):
    require_namespaces()
    nodes = {
        role: {"dpdk_device": f"net_af_packet0,iface={link}", "agent": None}
        for role, link in (("client", "va"), ("host", "vb"))
    }
    testbed = bed(tmp_path, '[impair]\nloss = "20%"', **nodes)
    suite = 'transport="dpdk-eth"\nop="send"\nmode="throughput"\nsize=64\nduration="50ms"\nrepeat=1'
    # The driver takes (process id XOR link index) as its fanout group, and a group cannot span two
    # links. With neighbouring indexes, two agents started together often pick the same one.
    pair = "ip link add va index 2 type veth peer name vb index 21847"
    wire = f"{pair}; for i in lo va vb; do ip link set $i up; done"
    run = [OFFPATH, "run", written(tmp_path / "s.toml", suite), "--testbed", testbed, "--no-report"]
    inside = f'PATH="$PATH:/usr/sbin:/sbin"; {wire}; exec "$@"'
    subprocess.run(
        ["unshare", "-rn", "sh", "-c", inside, "sh", *run, "--out", tmp_path / "out"], check=True
    )
    (row,) = rows_of(tmp_path / "out")
    assert int(row["lost_ops"]) > 0.1 * int(row["ops"]) > 0


def test_a_device_that_is_not_there_is_named(memif, tmp_path):
    nodes = {role: {"dpdk_device": "net_nothing0", "agent": None} for role in ("client", "host")}
    said = offpath("doctor", "--testbed", bed(tmp_path, **nodes), status=1).stdout
    assert "DPDK cannot open net_nothing0" in said
