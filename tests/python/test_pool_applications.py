"""The packet applications, on a pool."""

import random
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address, ip_network

import pytest

from captures import KEY, Packet, dissected, flawed, frames_in, payloads_in, traffic, write_capture
from command import AGENT, eventually, offpath, written
from fake_nodes import bed, require_namespaces
from offpath.errors import InputError
from offpath.results import Results
from offpath_bench.apps.packets import web
from offpath_bench.pool.client import Pool
from offpath_bench.pool.records import Wish
from pools import pool_in

pytestmark = pytest.mark.pool

PACKETS = traffic(1500)
SNORT = """
alert tcp any any -> any any (msg:"a; b"; content:"ATTACK gamma"; nocase; sid:1;)
drop udp 10.0.0.0/23 any -> any any (pcre:"/^(beta|delta) alpha/"; sid:2;)
alert ip any any -> any any (content:"beta"; depth:4; content:"GET"; distance:1; within:3; sid:3;)
alert ip any any -> any any (content:"alpha"; content:!"gamma"; sid:4;)
alert tcp any any -> any any (content:"x"; byte_test:1,>,2,0; sid:5;)
alert tcp any any -> any any (pcre:"/(a)\\1/"; sid:6;)
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with pool_in(tmp_path_factory.mktemp("pool")) as its:
        yield its


@pytest.fixture
def capture(tmp_path):
    return write_capture(tmp_path / "in.pcap", [each.frame for each in PACKETS])


@pytest.fixture
def flags(tmp_path):
    rules = "deny tcp any any 10.1.1.0/24 any\nallow any 10.0.0.0/22 any any any\n"
    return {
        "firewall": ("--rules", written(tmp_path / "rules.txt", rules)),
        "ids": ("--rules", written(tmp_path / "snort.rules", SNORT)),
        "ipsec": ("--key-file", written(tmp_path / "key", KEY), "--tunnel", "10.8.0.1,10.9.0.1"),
        "ipcomp": (),
        "flow-monitor": ("--top", 100),
    }


def rescaled(pool, app, flags, file, before, after):
    """A run that is rescaled in its midst, and slow enough for that."""
    for rate in (800, 200, 20):
        file.unlink(missing_ok=True)
        pool(f"submit {app} --rate {rate} --replicas {before} --output", file, *flags)
        client = Pool(pool.home)
        try:
            assert eventually(lambda: pool.application(app)["received"] > 50)
            midway = client.scale(app, Wish(replicas=after))
        except InputError:
            midway = {"received": len(PACKETS)}
        last = pool.finish(app)
        if midway["received"] < 0.8 * len(PACKETS):
            break
    assert midway["received"] < 0.8 * len(PACKETS)
    assert [sum(each["is_active"] for each in its["replicas"]) for its in midway["stages"]] == [
        *after.values()
    ]
    return last


@pytest.mark.parametrize(
    ("app", "before", "after"),
    [
        ("firewall", "match=2", {"match": 5}),
        ("flow-monitor", "count=2", {"screen": 1, "count": 4}),
        ("ids", "scan=5", {"screen": 2, "scan": 3}),
        ("ipcomp", "deflate=1", {"screen": 0, "deflate": 5}),
        ("ipsec", "encrypt=4,encapsulate=1", {"encapsulate": 3, "encrypt": 2}),
    ],
)
def test_three_nodes_give_one_node_s_output_across_a_rescale(
    pool, tmp_path, capture, flags, app, before, after
):
    one, three, given = tmp_path / "1.pcap", tmp_path / "3.pcap", (*flags[app], "--input", capture)
    alone = pool.run(app, *given, "--output", one)
    pooled = rescaled(pool, app, given, three, before, after)
    assert alone["stages"][-1]["on_gateway"] and not pooled["stages"][-1]["on_gateway"]
    for key in ("received", "sent", "dropped", "figures"):
        assert pooled[key] == alone[key]
    read = payloads_in if app == "ipsec" else frames_in
    assert read(three) == read(one) and len(read(one)) > 500


def test_connections_reach_the_same_servers_across_a_rescale(pool):
    with web.servers(3) as servers, ThreadPoolExecutor(1) as thread:
        pool("submit load-balancer --listen 0 --servers", servers)
        port = pool.application("load-balancer")["port"]

        def answers():
            return [web.fetch(port, f"/{number}") for number in range(60)]

        alone = answers()
        assert len({each.split(b"\r\n\r\n")[1].split()[0] for each in alone}) == 3
        for count in (2, 5):
            scaled = thread.submit(pool, f"scale load-balancer --replicas route={count}")
            while not scaled.done():
                assert answers() == alone
            assert scaled.result() and answers() == alone
        with socket.create_connection(("127.0.0.1", port), 60) as connection:
            connection.sendall(b"nonsense\r\n\r\n")
            assert connection.recv(100).startswith(b"HTTP/1.1 400")
        assert "1 bad_request" in pool("down load-balancer").stdout


def test_tshark_decrypts_the_esp_output_and_no_nonce_comes_twice(pool, tmp_path, capture, flags):
    nonces = []
    for file in (tmp_path / "a.pcapng", tmp_path / "b.pcap"):
        pool.run("ipsec --first-sequence 7", *flags["ipsec"], "--input", capture, "--output", file)
        found = dissected(file, "esp.icv_good", "esp.sequence", "ip.src", "esp.iv")
        assert [each[:3] for each in found] == [
            ("1", str(7 + number), each.source) for number, each in enumerate(PACKETS)
        ]
        nonces += [each[3] for each in found]
    assert len(set(nonces)) == 2 * len(PACKETS)
    assert payloads_in(file) == [each.payload for each in PACKETS]
    assert b"alpha beta" not in file.read_bytes()
    assert ("1",) not in dissected(file, "esp.icv_good", key="ff" * 20)
    assert set(dissected(file, "ip.checksum.status", "ip.dst", key="")) == {("1", "10.9.0.1")}


def test_tshark_inflates_the_ipcomp_output(pool, tmp_path, capture):
    file = tmp_path / "out.pcapng"
    said = pool.run("ipcomp --input", capture, "--output", file)
    assert payloads_in(file) == [each.payload for each in PACKETS]
    found = Counter(dissected(file, "ipcomp.cpi", "ip.checksum.status"))
    assert found["0x0002", "1"] == said["sent"]["passed"] > 1000
    assert file.stat().st_size < 0.7 * capture.stat().st_size


def test_the_firewall_agrees_with_a_first_match_over_8000_random_rules(pool, tmp_path):
    draw = random.Random(2)

    def address():
        return f"10.0.{draw.randrange(16)}.{draw.randrange(256)}"

    def ports():
        low = draw.randrange(100)
        return draw.choice(((0, 65535), (low, low), (low, low + draw.randrange(40))))

    def network():
        return ip_network((address(), draw.randrange(22, 29)), strict=False)

    rules = [
        (draw.random() < 0.5, draw.choice((6, 17)), ports(), ports(), network(), network())
        for _ in range(8000)
    ]
    packets = [
        Packet(address(), address(), *draw.sample(range(140), 2), draw.choice((6, 17, 17, 47)))
        for _ in range(600)
    ]

    def verdict(its):
        source, destination = ip_address(its.source), ip_address(its.destination)
        for allows, protocol, first, second, sources, destinations in rules:
            has_ports = first[0] <= its.source_port <= first[1]
            has_ports = has_ports and second[0] <= its.destination_port <= second[1]
            has_addresses = has_ports and source in sources and destination in destinations
            if has_addresses and protocol == its.protocol:
                return "passed" if allows else "denied"
        return "no_rule"

    lines = (
        f"{'allow' if allows else 'deny'},{protocol},{a},{p[0]}-{p[1]},{b},{q[0]}-{q[1]}\n"
        for allows, protocol, p, q, a, b in rules
    )
    said = pool.run(
        *("firewall --replicas match=3 --rules", written(tmp_path / "r.csv", "".join(lines))),
        *("--input", write_capture(tmp_path / "in.pcap", [each.frame for each in packets])),
        *("--output", tmp_path / "out.pcap"),
    )
    verdicts = list(map(verdict, packets))
    assert said["sent"] | said["dropped"] == Counter(verdicts) and len(set(verdicts)) == 3
    assert frames_in(tmp_path / "out.pcap") == [
        each.frame for each, its in zip(packets, verdicts, strict=True) if its == "passed"
    ]


def test_snort_s_rules_find_what_they_should_and_the_others_are_reported(pool, capture, flags):
    warned = pool("submit ids --input", capture, *flags["ids"]).stderr
    assert "1 rule is left out for the option byte_test (line 6)" in warned
    assert "rule 6 is left out" in warned
    said = pool.finish("ids")
    starts = (b"beta alpha", b"delta alpha")
    finders = {
        1: lambda its: its.protocol == 6 and b"attack gamma" in its.payload,
        2: lambda its: (
            its.protocol == 17 and its.source[:7] < "10.0.2." and its.payload.startswith(starts)
        ),
        3: lambda its: its.payload.startswith(b"beta GET"),
        4: lambda its: b"alpha" in its.payload and b"gamma" not in its.payload,
    }
    expected = {f"alerts of rule {n}": sum(map(its, PACKETS)) for n, its in finders.items()}
    assert said["figures"] == expected
    assert said["dropped"] == {"blocked": expected["alerts of rule 2"]}


def test_the_monitor_ranks_the_flows(pool, capture):
    figures = pool.run("flow-monitor --top 3 --replicas count=2 --input", capture)["figures"]
    counts = Counter(each[:5] for each in PACKETS)
    assert figures["flows"] == len(counts)
    ranked = [count for name, count in figures.items() if name.startswith("packets")]
    assert ranked == [count for _, count in counts.most_common(3)]
    heavy = "{}:{} > {}:{} protocol {}".format(
        *(counts.most_common(1)[0][0][i] for i in (0, 2, 1, 3, 4))
    )
    assert figures[f"packets of {heavy}"] == ranked[0]


@pytest.mark.parametrize("app", ["firewall", "ipsec", "ids", "ipcomp", "flow-monitor"])
def test_bad_packets_are_counted_by_reason(pool, tmp_path, flags, app):
    capture = write_capture(tmp_path / "in.pcap", flawed().values())
    said = pool.run(app, *flags[app], "--input", capture)
    assert said["sent"] | said["dropped"] == dict.fromkeys(flawed(), 1)
    assert bool(said["sent"]) == (app not in ("firewall", "ipsec"))


def test_packets_come_from_a_dpdk_port_and_go_to_one(pool, tmp_path, capture, flags):
    out = tmp_path / "out.pcap"
    port = f"port:net_pcap0,rx_pcap={capture},tx_pcap={out}"
    pool("submit ipsec --replicas encrypt=3 --input", port, "--output", port, *flags["ipsec"])
    assert eventually(lambda: pool.application("ipsec")["received"] == len(PACKETS))
    assert "1,500 passed" in pool("down ipsec").stdout
    assert payloads_in(out) == [each.payload for each in PACKETS]
    other = port.replace("out.pcap", "other.pcap")
    assert "stays open" in pool("submit ipcomp --input", other, status=2).stderr


def test_a_port_takes_frames_up_to_its_mtu_and_their_own_tags(pool, tmp_path):
    tag, ipv6 = b"\x81\x00\x00\x01", b"\x86\xdd"
    frames = [bytes(12) + tag * n + ipv6 + bytes(size) for size in (1500, 1501) for n in range(3)]
    capture, out = write_capture(tmp_path / "in.pcap", frames), tmp_path / "out.pcap"
    said = pool.run("ipcomp --input", capture, "--output", f"port:net_pcap1,tx_pcap={out}")
    assert said["dropped"] == {"too_long": 3} and frames_in(out) == frames[:3]


@pytest.mark.parametrize("app", ["firewall", "ipsec"])
def test_as_an_actor_on_the_soc_it_gives_the_same(tmp_path, capture, flags, app):
    for way in ("one-core", "actor-soc"):
        files = ("--input", capture, "--output", tmp_path / f"{way}.pcap", "--out", tmp_path / way)
        offpath("app", app, *flags[app], *files, "--alternative", way, "--no-report")
        assert [row["status"] for row in Results(tmp_path / way).rows] == ["ok"]
    read = payloads_in if app == "ipsec" else frames_in
    assert read(tmp_path / "actor-soc.pcap") == read(tmp_path / "one-core.pcap") != []


def test_an_actor_that_falls_back_to_the_host_is_not_measured_as_the_soc_s(tmp_path):
    require_namespaces()
    # From another user namespace, shm cannot map its peer's memory.
    soc = {"launcher": "unshare -r", "agent": str(AGENT)}
    testbed = bed(tmp_path, 'timeout = "2s"', host={"agent": None}, soc=soc)
    flags = ["--alternative", "actor-soc", "--transport", "shm", "--repeat", "1", "--no-report"]
    done = offpath("app", "ipsec", *flags, "--testbed", testbed, "--out", tmp_path / "o", status=1)
    assert "the SoC has not joined its host" in done.stderr
