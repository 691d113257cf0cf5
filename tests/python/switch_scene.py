"""Run in a network namespace of its own, by test_flow_switch.py: a client, a host and a SoC on a
bridge of Open vSwitch's userspace datapath. The client is this process."""

import os
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from offpath_bench.agent import Agent
from offpath_bench.apps.active.nodes import Setup
from offpath_bench.apps.active.replies import PROGRAM
from offpath_bench.testbed import Node

FOLDER = Path(sys.argv[1])
CLIENT, HOST, SOC = (f"10.9.0.{number}" for number in (1, 2, 3))
SOC_MAC, PORT, FIRST_SOURCE_PORT = "02:00:00:00:00:03", 7000, 20000
CHURN, POKE = 1, 0
CPUS = sorted(os.sched_getaffinity(0))
tags = count()


def sh(script):
    return subprocess.check_output(["sh", "-ec", script], text=True, timeout=120)


def spawn(stack, command):
    process = stack.enter_context(subprocess.Popen(command.split()))
    stack.callback(process.kill)
    return process


def start_switch(stack):
    os.environ.update(dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR"), str(FOLDER)))
    sh(f"ip link set lo up; ovsdb-tool create {FOLDER}/conf.db")
    spawn(stack, f"ovsdb-server {FOLDER}/conf.db --remote=punix:{FOLDER}/db.sock -vconsole:err")
    sh("ovs-vsctl --retry --no-wait init")
    spawn(stack, "ovs-vswitchd --disable-system -vconsole:err")
    sh("ovs-vsctl add-br br -- set bridge br datapath_type=netdev")


def plug_in(stack, name, address):
    """Returns the launcher of a new namespace; the client stays in this one."""
    pid = os.getpid() if name == "client" else spawn(stack, "unshare -n sleep 600").pid
    while name != "client" and Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net"):
        time.sleep(0.01)
    inside = f"nsenter -t {pid} -n"
    # The userspace datapath forwards no packet whose checksum was left to a NIC.
    mac = SOC_MAC[:-1] + address[-1]
    sh(f"""ip link add {name} type veth peer {name}0 address {mac} netns {pid}
        ip link set {name} arp off up; ovs-vsctl add-port br {name}
        {inside} ip address add {address}/24 dev {name}0; {inside} ip link set {name}0 up
        {inside} ethtool -K {name}0 tx off >/dev/null""")
    return tuple(inside.split())


def start_server(stack, role, address, cpu, **fields):
    node = Node(role, role, launcher=plug_in(stack, role, address))
    words = [str(Path(sys.executable).with_name("offpath-active")), "agent"]
    agent = Agent(node, 60, words, PROGRAM.shapes)
    stack.callback(agent.stop)
    agent.await_greeting()
    fields |= Setup({"app": "steering"}, 1, 1).application
    fields |= {"secret": "a test's secret", "soc_secret": "the servers' secret"}
    fields |= {"transport": "tcp", "endpoint": {}, "patience_ns": 60 * 10**9, "threads": 1}
    fields |= {"listen": {"address": address}, "udp": {"address": address, "ports": [PORT]}}
    return agent, agent.call("opening", "open", place=role, cpus=[cpu], spin=False, **fields)


def ask(flow, function, word):
    """Returns the place that answered, 0 for the host and 1 for the SoC, and the value."""
    flow.send(struct.pack("<QBBHIQ", tag := next(tags), 1, 0, function, 0, word))
    answered, _, _, outcome, place, _, value = struct.unpack("<QBBBBIQ", flow.recv(100))
    assert (answered, outcome) == (tag, 0)
    return place, value


def await_places(flows, is_wanted):
    deadline, values = time.monotonic() + 60, set()
    while time.monotonic() < deadline:
        places, answers = zip(*(ask(flow, CHURN, 1) for flow in flows), strict=True)
        values |= set(answers)
        assert len(values) == 1
        if is_wanted(list(places)):
            return
    raise AssertionError(places)


with ExitStack() as stack:
    # The host and its hog get a core to themselves.
    os.sched_setaffinity(0, CPUS[:1])
    start_switch(stack)
    plug_in(stack, "client", CLIENT)
    host, opened = start_server(stack, "host", HOST, CPUS[-1])
    switch = {"address": HOST, "ports": [PORT], "socket": f"{FOLDER}/br.mgmt", "mac": SOC_MAC}
    soc, _ = start_server(
        *(stack, "soc", SOC, CPUS[0]),
        host={"address": HOST, "ports": opened["ports"]},
        switch=switch | {"first_source_port": FIRST_SOURCE_PORT},
        shares=[0.7, 0.3, 0],
        threshold_ns=400_000,
    )
    flows = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(11)]
    for number, flow in enumerate(flows):
        flow.bind((CLIENT, FIRST_SOURCE_PORT + number))
        flow.connect((HOST, PORT))
        flow.settimeout(30)
    planned = [0] * 7 + [1] * 3 + [0]
    await_places(flows, planned.__eq__)
    assert f"tp_src={FIRST_SOURCE_PORT + 9}" in sh("ovs-ofctl dump-flows br")
    ask(flows[10], POKE, 1)
    await_places(flows, lambda places: sum(places) >= 8)
    ask(flows[10], POKE, 0)
    await_places(flows, planned.__eq__)
    assert soc.call("ending", "status")["problem"] == ""
    soc.stop()
    while "tp_src" in sh("ovs-ofctl dump-flows br"):
        time.sleep(0.1)
    time.sleep(0.2)
    await_places(flows, lambda places: not any(places))
    print(f"{next(tags)} calls, and none was lost")
