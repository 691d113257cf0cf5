"""What goes wrong on a new card, reproduced on the doubles, and named by `doctor` and by a run."""

import time

import pytest

from command import ROOT, bench, offpath
from fake_nodes import BLUEFIELD_2, bed, card_files, doctor, machine, script
from offpath_bench import counters
from offpath_bench.agent import Agent
from offpath_bench.doctor.card_mode import mode_in
from offpath_bench.testbed import Node, load_testbed

WRITE = "--transport rdma --op write --mode latency --size 64"
CLIENT_CARDS = "name=mlx5_0,address=198.51.100.1;name=mlx5_1,address=192.0.2.1"


def pair(folder, host_card="", client=None, host=None, **host_machine):
    cards = f"name=mlx5_2,address=192.0.2.2,v2_only=1,part={BLUEFIELD_2},{host_card}".rstrip(",")
    return bed(
        folder,
        client={"launcher": machine(folder, "client", CLIENT_CARDS), "address": "192.0.2.1"}
        | (client or {}),
        host={"launcher": machine(folder, "host", cards, **host_machine), "address": "192.0.2.2"}
        | (host or {}),
    )


def test_this_machine_is_healthy():
    checks = doctor("local", status=0)
    assert checks["soc-host", "tcp"].startswith("ok")
    assert "without the DOCA SDK" in checks["soc", "back ends"]


def test_device_and_gid_follow_the_address_and_a_forced_mismatch_is_named(tmp_path):
    checks = doctor(pair(tmp_path / "a"))
    assert "mlx5_1 port 1, active, MTU 4KiB, GID 3 (192.0.2.1" in checks["client", "RDMA port"]
    assert "GID 1 (192.0.2.2, RoCE v2)" in checks["host", "RDMA port"]
    assert ("client-host", "GIDs") not in checks
    # The doubles of two processes have no wire between them.
    assert "not even a 64B write" in checks["client-host", "rdma"]

    forced = pair(tmp_path / "b", client={"gid_index": 2})
    assert (
        "client has GID 2 (192.0.2.1) and host has GID 1" in doctor(forced)["client-host", "GIDs"]
    )
    (row,) = bench(tmp_path / "out", WRITE, "--testbed", forced, status=1)
    assert "different RoCE versions" in row["reason"]


@pytest.mark.parametrize(
    ("host_card", "client", "subject", "said"),
    [
        ("", {"address": None, "port": 1}, "client", "several RDMA ports would do"),
        ("", {"gid_index": 7}, "client", "no active RDMA port for address 192.0.2.1, GID index 7"),
        ("active=0", {}, "host", "subnet manager. [administrator]"),
    ],
)
def test_a_port_is_never_guessed(tmp_path, host_card, client, subject, said):
    line = doctor(pair(tmp_path, host_card, client))[subject, "RDMA port"]
    assert line.startswith("failure") and said in line


def test_the_locked_memory_limit_is_that_of_the_launched_agent(tmp_path):
    testbed = pair(tmp_path, "limits_locking=1", before="ulimit -l 1024")
    line = doctor(testbed)["host", "locked memory"]
    assert "may lock 1MiB" in line and "limits.conf" in line and "[administrator]" in line
    agent = Agent(load_testbed(str(testbed)).nodes["host"], 60)
    try:
        agent.await_greeting()
        shape = {"transport": "rdma", "threads": 1, "queue_pairs": 1, "cpus": []}
        shape |= {"queue_depth": 1, "receive_depth": 1, "receive_bytes": 2**21}
        with pytest.raises(
            Exception, match=r"register 2.06.* MiB: locked memory is limited to 1 MiB"
        ):
            agent.call("connecting", "open", link=0, **shape)
    finally:
        agent.stop()


def test_a_scalable_function_without_a_numa_node_and_with_few_queue_pairs(tmp_path):
    testbed = pair(
        tmp_path, "max_queue_pairs=32,mtu=1024", sysfs=card_files("mlx5_2", scalable=True)
    )
    checks = doctor(testbed)
    assert "bluefield-2, scalable function, 0000:03:00.0" in checks["host", "card"]
    assert checks["host", "NUMA"].startswith("ok")
    assert checks["host", "queue pairs"].startswith("warning: only 32 can be made")
    assert "4096 on client and 1024 on host" in checks["client-host", "MTU"]
    assert "cannot create another queue pair" in checks["host", "queue pairs"]


def test_a_narrow_slot_far_cpus_and_a_governor_are_warned_of_by_a_run_too(tmp_path):
    files = card_files("mlx5_2", numa_node=1, width=8)
    for node, cpus, distances in ((0, "0", "10 21"), (1, "1-7", "21 10")):
        files |= {f"devices/system/node/node{node}/cpulist": cpus}
        files |= {f"devices/system/node/node{node}/distance": distances}
    files |= {f"devices/system/cpu/cpu{n}/cpufreq/scaling_governor": "powersave" for n in range(64)}
    testbed = pair(tmp_path, host={"cpus": "0"}, sysfs=files)
    flags = ("--transport", "shm", "--op", "read", "--mode", "latency", "--size", 8)
    said = offpath("bench", "--testbed", testbed, *flags, "--out", tmp_path / "out").stderr
    for warning in ("x8, of x16", "distance 21", "governor is powersave"):
        assert said.count(warning) == 1


def test_a_path_without_any_transport_fails(tmp_path):
    nodes = {
        role: {"launcher": machine(tmp_path, role, CLIENT_CARDS)} for role in ("client", "host")
    }
    checks = doctor(bed(tmp_path, **nodes))
    assert checks["host", "RDMA port"].startswith("failure: several RDMA ports")
    assert checks["client-host", "transports"].startswith("failure")


def test_an_address_on_the_cards_switch_and_ends_on_different_ports_are_named(tmp_path):
    card = f"name=mlx5_2,address=192.0.2.3,part={BLUEFIELD_2}"
    second = card_files("mlx5_2") | {"devices/0000:03:00.0/uevent": "PCI_SLOT_NAME=0000:03:00.1"}
    second |= {
        f"devices/0000:03:00.0/{n}_link_speed": f"{s}.0 GT/s"
        for n, s in (("current", 8), ("max", 16))
    }
    soc = machine(tmp_path, "soc", card, card_files("mlx5_2"), {"ovsbr1": "192.0.2.4/24"})
    host = machine(tmp_path, "host", card, second)
    checks = doctor(
        bed(
            tmp_path,
            host={"launcher": host},
            soc={"launcher": soc, "address": "192.0.2.4", "device": "mlx5_2"},
        )
    )
    assert "Move it to the scalable function" in checks["soc", "address"]
    assert "leaves the card" in checks["soc-host", "ports"]
    assert "runs at 8.0 GT/s, of 16.0 GT/s" in checks["host", "card"]


def query(model, engine):
    return (
        "Configurations:                        Default          Current   Next Boot\n"
        f"        INTERNAL_CPU_MODEL             EMBEDDED_CPU(1)  X({model})  EMBEDDED_CPU(1)\n"
        f"*       INTERNAL_CPU_OFFLOAD_ENGINE    ENABLED(0)       X({engine})  ENABLED(0)\n"
    )


def test_the_mode_is_the_current_one():
    printed = (query(1, 0), query(1, 1), query(0, 0), "-E- Failed to open the device")
    assert list(map(mode_in, printed)) == ["DPU", "NIC", "separated-host", None]


def test_a_card_in_nic_mode_is_named_and_only_queried(tmp_path):
    cards = f"name=mlx5_0,address=192.0.2.2,part={BLUEFIELD_2}"
    host = machine(
        tmp_path, "host", cards, card_files("mlx5_0"), before="export DOCA_DOUBLE=nic-mode"
    )
    script(tmp_path / "host/bin/mlxconfig", f'echo "$*" >>{tmp_path}/calls; echo "{query(1, 1)}"')
    soc = machine(tmp_path, "soc", before="export DOCA_DOUBLE=soc")
    checks = doctor(bed(tmp_path, host={"launcher": host}, soc={"launcher": soc}))
    assert (
        "failure: the card is in NIC mode, which permits client-host only" in checks["host", "mode"]
    )
    assert "takes a BlueField in DPU mode" in checks["soc-host", "doca-dma"]
    assert (tmp_path / "calls").read_text() == "-d 0000:03:00.0 -e query\n"


def test_no_data_takes_the_management_link_unasked(tmp_path):
    flags = "--transport tcp --op send --mode latency --size 8"
    client = machine(
        tmp_path,
        "client",
        interfaces={"tmfifo_net0": "192.168.100.2/30", "data": "192.0.2.1/24"},
        before="ip route add 198.51.100.0/24 dev tmfifo_net0",
    )
    host = {"launcher": machine(tmp_path, "host"), "address": "198.51.100.2"}
    for number, address in enumerate(("192.168.100.2", "192.0.2.1")):
        testbed = bed(tmp_path, client={"launcher": client, "address": address}, host=host)
        (row,) = bench(tmp_path / f"out{number}", flags, "--testbed", testbed)
        assert "client would send over tmfifo_net0" in row["reason"]
    host["allow_management_link"] = True
    testbed = bed(tmp_path, client={"launcher": client, "address": "192.168.100.2"}, host=host)
    (row,) = bench(tmp_path / "asked", flags, "--testbed", testbed, status=1)
    assert "while connecting" in row["reason"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('printf "me@card\'s password: " >&2; exec sleep 600', "asks for a password"),
        ("printf 'Password:'; exec sleep 600", "ssh-copy-id"),
        ("echo 'me@card: Permission denied (publickey,password).' >&2; exit 255", "ssh-copy-id"),
        ("exit 1", "exited with status 1"),
        ("""echo '{"offpath_agent": "0.0.9", "protocol": 2}'; cat""", "version 0.0.9"),
    ],
)
def test_a_node_that_cannot_start_says_why_without_waiting_out_the_timeout(tmp_path, text, said):
    nodes = {"client": {}, "host": {"launcher": str(script(tmp_path / "launch", text))}}
    began = time.monotonic()
    assert said in doctor(bed(tmp_path, 'timeout = "300s"', **nodes))["host", "agent"]
    assert time.monotonic() - began < 200


def test_counters_are_read_in_any_base_and_wrap_at_32_bits(tmp_path):
    port = "class/infiniband/mlx5_0/ports/1"
    files = {
        f"{port}/hw_counters/out_of_sequence": 2**32 - 2,
        f"{port}/hw_counters/lifespan": 10,
        f"{port}/counters/port_xmit_data": 2**40,
        "class/hwmon/hwmon3/name": "bfperf",
        "class/hwmon/hwmon3/pcie0/IN_P_PKT_CNT": "0x1f",
    }
    launcher = machine(tmp_path, "soc", sysfs=files)
    agent = Agent(Node("soc", "soc", tuple(launcher.split())), 60)
    try:
        agent.await_greeting()
        before = agent.call("reading", "counters", device="mlx5_0", port=1)["counters"]
    finally:
        agent.stop()
    assert before["pcie0.IN_P_PKT_CNT"] == 31
    after = before | {"rdma.out_of_sequence": 3, "rdma.lifespan": 20, "port.port_xmit_data": 5}
    changes = counters.changes(before, after)
    assert changes == {"rdma.out_of_sequence": 5}
    assert "retransmissions on soc" in counters.doubts({"soc": changes})[0]
    assert counters.doubts({"soc": counters.changes(before, before)}) == []
    assert counters.doubts({"soc": {"net.rx_bytes": 9}}) is None
    assert "pauses" in counters.doubts({"soc": {"ethtool.rx_prio3_pause": 1}})[0]


def test_the_example_testbeds_load():
    loaded = [load_testbed(str(file)) for file in sorted(ROOT.glob("examples/testbeds/*.toml"))]
    assert [len(each.with_role("client")) for each in loaded] == [1, 2, 1, 1]
