"""`offpath pool`: its controller, and what happens when its parts die."""

import os
import re
import signal
import socket

import pytest

from captures import KEY, dissected, traffic, write_capture
from command import eventually, offpath, written
from offpath.results import Results
from offpath_bench.pool.home import CONTROLLERS
from offpath_bench.pool.records import View
from pools import OwnPool, pool_in

pytestmark = pytest.mark.pool


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with pool_in(tmp_path_factory.mktemp("pool"), "--quota", "default=6,small=2") as its:
        yield its


def cores_of(pool, name):
    stages = pool.application(name)["stages"]
    return [each["core"] for its in stages for each in its["replicas"] if each["is_active"]]


def kill(pool, name):
    os.kill(pool.home.pid_of(name), signal.SIGKILL)
    assert eventually(lambda: not pool.home.pid_of(name))


def test_a_target_is_met_or_refused_with_what_the_pool_can_do(pool):
    refusal = pool("submit ipcomp --size 4KiB --target 1G/s --rate 100", status=2).stderr
    assert re.search(r"can give it \S+/s at most, which is \S+b/s", refusal)
    assert not pool.status()["applications"]
    pool("submit ipcomp --size 4KiB --rate 100")
    alone = pool.application("ipcomp")["capacity_per_s"]
    pool(f"scale ipcomp --target {1.1 * alone:.0f}/s")
    cores = cores_of(pool, "ipcomp")
    assert len(cores) >= 1 and pool.application("ipcomp")["capacity_per_s"] >= 1.09 * alone
    assert "at most" in pool("scale ipcomp --target 400Gb/s", status=2).stderr
    assert 'no stage "nope"' in pool("scale ipcomp --replicas nope=1", status=2).stderr
    assert cores_of(pool, "ipcomp") == cores
    assert "lost" not in pool("down ipcomp").stdout


def test_a_tenant_stays_within_its_quota(pool):
    small = "submit flow-monitor --rate 100 --tenant small"
    assert '"small"' in pool(f"{small} --replicas count=2", status=2).stderr
    pool(f"{small} --replicas count=1")
    assert "no core left" in pool(f"{small} --name second --node soc", status=2).stderr
    assert "with a quota" in pool("submit ipcomp --tenant other", status=2).stderr
    pool("submit ipcomp --rate 100 --node soc --replicas deflate=3")
    used = [each for node in pool.status()["nodes"] for each in node["cores"]]
    assert sorted(used) == ["flow-monitor"] * 2 + ["ipcomp"] * 4
    for name in ("flow-monitor", "ipcomp"):
        pool("down", name)


def test_bad_requests_are_named_and_leave_nothing(pool, tmp_path):
    there = written(tmp_path / "there.pcap", "mine")
    for words, named in {
        "submit router": "only firewall",
        "submit firewall": "needs --rules",
        "submit ipcomp --top 3": "not for ipcomp",
        "submit ipcomp --set level=9": 'no setting "level"',
        f"submit ipcomp --input {there}": "cannot be read as pcap",
        f"submit ipcomp --output {there}": "File exists",
        "submit ipcomp --listen 0": "takes packets",
        "submit ipcomp --wait": "needs a file",
        "scale nothing --target 1M/s": "no application",
        "up --cores 3": "there is a pool",
    }.items():
        assert named in pool(words, status=2).stderr
    assert there.read_text() == "mine" and not pool.status()["applications"]
    assert "there is no pool" in OwnPool(tmp_path)("status", status=2).stderr
    assert "is not empty" in OwnPool(tmp_path)("up", status=2).stderr


def test_a_node_that_answers_but_cannot_be_reached_is_replaced(pool):
    pool("submit flow-monitor --rate 100 --node soc --replicas count=1")
    etcd, key = pool.home.etcd, "control/nodes/soc"
    member = View.of(etcd).members["soc"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = [member.ports[0], closed.getsockname()[1], member.ports[2]]
        etcd.write({key: member.model_copy(update={"ports": ports}).model_dump_json()})
        try:
            pool("scale flow-monitor --replicas count=5")
            assert pool.application("flow-monitor")["state"] == "short of its target"
            assert len(cores_of(pool, "flow-monitor")) == 4
        finally:
            etcd.write({key: member.model_dump_json()})
    pool("down flow-monitor")


def test_an_application_s_alternatives_are_drawn(tmp_path):
    offpath("app", "firewall", "--repeat", "1", "--patience", "1min", "--out", tmp_path)
    bars = (tmp_path / "figures/firewall-throughput_shm.csv").read_text()
    assert len(bars.splitlines()) == 1 + len(Results(tmp_path).rows) == 5


def test_more_states_than_can_move_within_the_patience_are_refused(tmp_path):
    flags = ["--most-flows", "1000000", "--patience", "150ms", "--out", tmp_path]
    said = offpath("app", "flow-monitor", *flags, status=2)
    assert "--patience of 501ms" in said.stderr


def test_killing_the_controllers_and_etcd_loses_no_packet(pool):
    pool("submit flow-monitor --rate 2000 --replicas count=3")
    first = pool.status()["leader"]
    kill(pool, next(each for each in CONTROLLERS if pool.home.pid_of(each) == first))
    pool("scale flow-monitor --replicas count=4")
    assert pool.status()["leader"] not in (first, None)
    before, cores = pool.application("flow-monitor"), cores_of(pool, "flow-monitor")
    for name in (*filter(pool.home.pid_of, CONTROLLERS), "etcd"):
        kill(pool, name)
    assert "Traffic flows on" in pool("status", status=1).stderr
    pool("up")
    pool.await_more("flow-monitor", 2000)
    after = pool.application("flow-monitor")
    assert not after["dropped"] and after["received"] > before["received"]
    assert after["stages"][1]["on_gateway"] == 0 and cores_of(pool, "flow-monitor") == cores
    pool("scale flow-monitor --replicas count=2")
    assert "dropped" not in pool("down flow-monitor").stdout


def test_killing_a_node_loses_only_what_is_in_flight_to_it_and_reuses_no_nonce(pool, tmp_path):
    frames, out = [each.frame for each in traffic(100)] * 40, tmp_path / "out.pcap"
    pool(
        *("submit ipsec --rate 500 --tunnel 10.8.0.1,10.9.0.1 --replicas encapsulate=1,encrypt=2",),
        *("--key-file", written(tmp_path / "key", KEY), "--output", out),
        *("--input", write_capture(tmp_path / "in.pcap", frames)),
    )
    nodes = {each["name"]: each["pid"] for each in pool.status()["nodes"]}
    victim = next(c.split("/")[0] for c in cores_of(pool, "ipsec") if not c.startswith("client"))
    # So that some are there.
    os.kill(nodes[victim], signal.SIGSTOP)
    try:
        assert eventually(
            lambda: (its := pool.application("ipsec"))["received"] > sum(its["sent"].values()) + 20
        )
    finally:
        os.kill(nodes[victim], signal.SIGKILL)
    assert eventually(lambda: pool.status()["lost_nodes"] == [victim])
    said = pool.finish("ipsec")
    lost, found = said["dropped"]["lost"], dissected(out, "esp.icv_good", "esp.sequence", "esp.iv")
    assert 0 < lost <= 2 * 7 * 64 and len(found) == said["sent"]["passed"] == len(frames) - lost
    goods, numbers, nonces = zip(*found, strict=True)
    assert set(goods) == {"1"} and len(set(nonces)) == len(found)
    assert list(numbers) == sorted(set(numbers), key=int) and int(numbers[-1]) == len(frames)
    assert eventually(lambda: not pool.status()["lost_nodes"]), "it is started again"


def test_larger_pools_are_modelled_and_labelled_so(tmp_path):
    offpath("app", "scaling", "--out", tmp_path)
    rows = Results(tmp_path).rows
    assert {row["device"] for row in rows} == {"model"}
    rates = [r["ops_per_s"] for r in rows if r["operations"] == "ipcomp" and r.get("pool_nics")]
    assert rates == sorted(rates) and rates[-1] > rates[0]
    shares = [r.get("efficiency_share") or 0 for r in rows if r["alternative"] == "pool"]
    assert 0 < max(shares) < 0.851
    assert len(list(tmp_path.glob("figures/scaling-*.png"))) >= 2


@pytest.mark.alone
def test_a_rescale_and_a_failover_have_their_timelines(tmp_path):
    offpath(
        "app",
        "elasticity",
        *["--rate", "5k/s", "--patience", "1s", "--duration", "2s", "--out"],
        tmp_path,
    )
    rescale, failover = (row for row in Results(tmp_path).rows if not row.get("at_ns"))
    assert rescale["rescale_ns"] > 0 == rescale["lost_packets"]
    assert failover["failover_ns"] > 0.5e9 and failover["lost_packets"] > 0
    assert len(list(tmp_path.glob("figures/elasticity-*.png"))) == 2
