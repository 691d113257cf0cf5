"""What a user does with a new card, and what goes wrong on its network, in the lab."""

import re
import subprocess
import time
from contextlib import contextmanager

import pytest

from command import OFFPATH, bench, eventually, offpath, rows_of, written
from fake_nodes import bed, doctor, script
from offpath import store

pytestmark = pytest.mark.lab


def on(lab, guest, command):
    line = f"PATH=$PATH:/usr/sbin:/sbin; {command}"
    return subprocess.check_output(
        [*lab.launcher(guest), line], stdin=subprocess.DEVNULL, text=True
    )


@contextmanager
def changed(lab, guest, change, undo):
    on(lab, guest, change)
    try:
        yield
    finally:
        on(lab, guest, undo)


def shaped(lab, discipline):
    return changed(
        lab, "client", f"tc qdisc add dev eth1 root {discipline}", "tc qdisc del dev eth1 root"
    )


def two_nodes(lab, folder, host_prefix="", timeout="60s"):
    nodes = {
        role: {
            "launcher": " ".join(lab.launcher(guest)),
            "address": lab.address(guest),
            "agent": None,
        }
        for role, guest in (("client", "client"), ("host", "server"))
    }
    nodes["host"]["launcher"] += f" {host_prefix}"
    return bed(folder, f'timeout = "{timeout}"\ntransports = "rdma"', **nodes)


def test_from_init_to_crosscheck_with_the_soc_behind_a_jump_host(lab, tmp_path):
    jump = f"Host arm\n  HostName {lab.address('server')}\n  ProxyJump client\n"
    config = written(tmp_path / "config", f'{jump}Host *\nInclude "{lab.ssh_config}"\n')
    ends = {"client": "client", "host": "server", "soc": "arm"}
    offpath(
        "init", *(f"{role}=ssh -F {config} {name}" for role, name in ends.items()), cwd=tmp_path
    )
    testbed = tmp_path / "testbed.toml"
    written(testbed, f'timeout = "60s"\n{testbed.read_text()}')
    with (
        changed(lab, "client", "true", "rm -rf ~/.cache"),
        changed(lab, "server", "true", "rm -rf ~/.cache"),
    ):
        assert offpath("deploy", "--testbed", testbed).stdout.count("copied") == 3
        checks = doctor(testbed, status=0)
        assert "/.cache/offpath/agents/" in checks["soc", "versions"]
        assert "4097B arrived intact" in checks["client-soc", "rdma"]

        suite = 'transport="rdma"\nop="read"\nmode="latency"\nsize=64\nduration="20ms"\nrepeat=1'
        flags = ("--testbed", testbed, "--out", tmp_path / "run", "--no-report")
        assert "(4 ok)" in offpath("run", written(tmp_path / "s.toml", suite), *flags).stdout

        flags = "--path client-soc --op send --size 200 --repeat 1 --duration 100ms"
        done = subprocess.run(
            [
                OFFPATH,
                "crosscheck",
                "--testbed",
                testbed,
                *flags.split(),
                "--out",
                tmp_path / "both",
            ],
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No SmartNIC took part" in done.stdout
    rows = rows_of(tmp_path / "both")
    assert [(r["label"], r["source"], r["device"], r["status"]) for r in rows] == [
        ("offpath", "measured", "rxe", "ok"),
        ("perftest", "imported", "rxe", "ok"),
    ] * 2
    assert rows[2]["depth"] == rows[3]["depth"] == "128"
    assert rows[2]["signal_every"] == rows[3]["signal_every"] == "32"
    assert [row["inline_bytes"] for row in rows] == ["220", "0"] * 2
    assert "perftest does not inline" in done.stdout
    printed = [float(line.split()[6]) for line in done.stdout.splitlines()[1:3]]
    figures = [
        float(row[column])
        for row, column in zip(rows, ["p50_ns"] * 2 + ["bytes_per_s"] * 2, strict=True)
    ]
    assert printed == pytest.approx([figures[0] / figures[1], figures[2] / figures[3]], abs=0.006)


def test_a_perftest_that_fails_is_tried_once_and_leaves_no_server(lab, tmp_path):
    # The client's is a stub, and so is one of the server's.
    for end, name in (("client", "ib_read_lat"), ("host", "ib_read_bw")):
        script(tmp_path / end / name, 'echo "no such device on the $(hostname)"')
    testbed = two_nodes(lab, tmp_path, f"env PATH={tmp_path}/host:/usr/bin")
    stubbed = f'ssh_config client env PATH={tmp_path}/client:/usr/bin"'
    written(testbed, testbed.read_text().replace('ssh_config client"', stubbed))
    flags = ("--op", "read", "--size", 64, "--duration", "10ms", "--out", tmp_path / "out")
    said = offpath("crosscheck", "--testbed", testbed, *flags, status=1).stderr
    assert said.count("no such device on the client") == 1
    assert said.count("The server said: no such device on the server") == 1
    assert eventually(lambda: "ib_read" not in on(lab, "server", "cat /proc/[0-9]*/comm; true"), 30)


def test_with_one_percent_loss_the_data_verifies_and_the_point_is_marked(lab, tmp_path):
    flags = "--op write,read --mode throughput --size 16KiB --depth 64 --duration 300ms"
    with shaped(lab, "netem loss 1%"):
        (written_row, _) = rows = bench(
            tmp_path / "out", flags, "--testbed", two_nodes(lab, tmp_path)
        )
    assert [row["status"] for row in rows] == ["ok", "ok"]
    assert written_row["suspect"] == "true" and "retransmissions" in written_row["notes"]
    _, record = next(store.read_records(tmp_path / "out"))
    assert record.context["counters"]["client"]["rdma.sent_pkts"] > 1000
    offpath("plan", tmp_path / "out", "--out", tmp_path / "plan.json")
    assert "Suspect" in (tmp_path / "plan.json").read_text()


def test_a_network_with_a_smaller_mtu_than_its_ports_is_named(lab, tmp_path):
    testbed = two_nodes(lab, tmp_path, timeout="8s")
    # A queue too short for a large frame stands in for a switch. Behind netem the sender does not
    # learn of a drop; if it does, Soft-RoCE tries again at once, and can lock its kernel up.
    with shaped(lab, "handle 1: netem && tc qdisc add dev eth1 parent 1: bfifo limit 1600"):
        flags = "--op write --mode latency --size 1KiB,2KiB"
        small, large = bench(tmp_path / "out", flags, "--testbed", testbed, status=1)
    assert small["status"] == "ok"
    assert "1KiB write gets through and a 4KiB one does not" in large["reason"]


def test_ports_with_unequal_mtus_use_the_smaller(lab, tmp_path):
    with changed(lab, "server", "ip link set eth1 mtu 1500", "ip link set eth1 mtu 4200"):
        checks = doctor(two_nodes(lab, tmp_path), status=0)
    assert "4096 on client and 1024 on host" in checks["client-host", "MTU"]
    assert "1025B arrived intact" in checks["client-host", "rdma"]


def test_buffers_are_fitted_to_the_locked_memory_limit(lab, tmp_path):
    limited = "prlimit --memlock=1048576 setpriv --bounding-set=-ipc_lock"
    flags = "--op send,write --mode latency --size 64,300KiB,2MiB"
    rows = bench(tmp_path / "out", flags, "--testbed", two_nodes(lab, tmp_path, limited))
    assert [row["status"] for row in rows] == ["ok", "ok", "skipped"] * 2
    assert re.match(
        r"host needs 2\d{3}KiB of locked memory, and is limited to 1MiB", rows[5]["reason"]
    )


def test_a_link_that_goes_down_fails_its_point_and_does_not_hang(lab, tmp_path):
    def packets():
        return int(on(lab, "server", "cat /sys/class/net/eth1/statistics/rx_packets"))

    flags = "--op write --mode latency --size 64 --repeat 1 --duration 1h --warmup 0"
    command = [OFFPATH, "bench", *flags.split(), "--out", tmp_path / "out"]
    before = packets()
    with subprocess.Popen([*command, "--testbed", two_nodes(lab, tmp_path, timeout="8s")]) as run:
        try:
            assert eventually(lambda: packets() > before + 500)
            with changed(lab, "server", "ip link set eth1 down", "ip link set eth1 up"):
                assert run.wait(120) == 1
        finally:
            run.kill()
    (row,) = rows_of(tmp_path / "out")
    assert "client, while measuring: nothing completed" in row["reason"]
    assert eventually(lambda: "ACTIVE" in on(lab, "server", "rdma link") or time.sleep(0.2))
