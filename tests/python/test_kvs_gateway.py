"""Redis's own clients, unchanged, against the gateway of a real store."""

import csv
import os
import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

from command import OFFPATH

KVS = Path(OFFPATH).with_name("offpath-kvs")
SECRET, PASSWORD = "of the store", "open sesame"
ENVIRONMENT = os.environ | {"OFFPATH_KVS_SECRET": SECRET, "OFFPATH_KVS_PASSWORD": PASSWORD}


@contextmanager
def serving(*arguments, listeners):
    """The process, and the ports of its `listeners`."""
    command = [KVS, *map(str, arguments), "--gateway-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            said = "".join(process.stdout.readline() for _ in listeners)
            ports = dict(re.findall(r"(\w+): listening on 127\.0\.0\.1 port (\d+)", said))
            yield process, *(int(ports[name]) for name in listeners)
        finally:
            process.kill()


def host():
    return serving("host", "--port", 0, "--memory", "32MiB", listeners=("host", "gateway"))


def gateway_to(host_port):
    return serving("gateway", "--port", host_port, listeners=("gateway",))


@pytest.fixture(scope="module")
def ports():
    with ExitStack() as stack:
        _, host_port, embedded = stack.enter_context(host())
        _, separate = stack.enter_context(gateway_to(host_port))
        yield {"embedded": embedded, "separate": separate}


@pytest.fixture(params=["embedded", "separate"])
def port(request, ports):
    return ports[request.param]


def connect(port, password=PASSWORD, **options):
    return redis.Redis("127.0.0.1", port, password=password, socket_timeout=60, **options)


def tool(name, port, *arguments, stdin=""):
    command = [name, "-h", "127.0.0.1", "-p", str(port), "-a", PASSWORD, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py(port, protocol):
    key, value = bytes(range(250)), bytes(range(256)) * 4096
    with connect(port, protocol=protocol, client_name="test") as store:
        assert store.ping()
        assert store.set(key, value)
        with pytest.raises(redis.ResponseError, match="takes no options"):
            store.set(key, "brief", ex=1)
        with pytest.raises(redis.ResponseError, match="no transactions"):
            store.pipeline().delete(key).execute()
        with pytest.raises(redis.ResponseError, match="unknown command 'LPUSH'"):
            store.lpush("list", 1)
        with pytest.raises(redis.ResponseError, match="up to 250 bytes"):
            store.set(key + b"!", "")
        assert store.mget(key, "absent", key + b"!") == [value, None, None]
        assert (store.exists(key), store.delete(key, key), store.get(key)) == (1, 1, None)


def test_a_pipeline_reads_its_own_writes(port):
    with connect(port) as store:
        pipeline = store.pipeline(transaction=False)
        for number in range(200):
            pipeline.set(f"own {number % 7}", number).get(f"own {number % 7}")
        assert pipeline.execute()[1::2] == [b"%d" % number for number in range(200)]


def test_two_gateways_serve_one_store(ports):
    with connect(ports["embedded"]) as one, connect(ports["separate"]) as other:
        for number, (writer, reader) in enumerate([(one, other), (other, one)] * 5):
            writer.set("shared", number)
            assert reader.get("shared") == b"%d" % number


@pytest.mark.parametrize("password", [None, SECRET])
def test_the_password_is_needed(port, password):
    with connect(port, password, retry=None) as store, pytest.raises(redis.AuthenticationError):
        store.get("key")


@pytest.mark.parametrize("protocol", ["-2", "-3"])
def test_redis_cli(port, protocol):
    typed = 'set cli "a b"\nmget cli absent\ndel cli\n'
    shown = tool("redis-cli", port, protocol, "--no-raw", stdin=typed).stdout
    assert shown.splitlines() == ["OK", '1) "a b"', "2) (nil)", "(integer) 1"]


def test_redis_cli_loads_in_bulk(port):
    commands = "".join(f"SET bulk{number} {port}\r\n" for number in range(500))
    assert "errors: 0, replies: 500" in tool("redis-cli", port, "--pipe", stdin=commands).stdout
    assert tool("redis-cli", port, "get", "bulk499").stdout == f"{port}\n"


def test_redis_benchmark(port):
    done = tool("redis-benchmark", port, *["-t", "ping,set,get", "-n", "1000", "-P", "8", "--csv"])
    tests = [row["test"] for row in csv.DictReader(done.stdout.splitlines())]
    assert (tests, done.stderr) == (["PING_INLINE", "PING_MBULK", "SET", "GET"], "")


def test_a_gateway_outlives_its_host_and_finds_the_next():
    with ExitStack() as stack:
        # Only a port that was asked for by number can be taken again at once.
        with socket.create_server(("127.0.0.1", 0)) as spare:
            host_port = spare.getsockname()[1]
        command = ("host", "--port", host_port, "--memory", "1MiB")
        first, _, _ = stack.enter_context(serving(*command, listeners=("host", "gateway")))
        gateway, port = stack.enter_context(gateway_to(host_port))
        assert tool("redis-cli", port, "set", "key", "value").stdout == "OK\n"
        first.kill()
        first.wait()
        assert "host is lost" in tool("redis-cli", port, "set", "key", "other").stdout
        stack.enter_context(serving(*command, listeners=("host", "gateway")))
        assert gateway.stdout.readline() == "gateway: connected again\n"
        assert tool("redis-cli", port, "exists", "key").stdout == "0\n"


def test_a_gateway_says_when_its_alternative_cannot_serve():
    with host() as (_, host_port, _):
        flags = f"gateway --port {host_port} --gateway-port 0 --alternative soc-proxy".split()
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([KVS, *flags], env=ENVIRONMENT, **pipes) as gateway:
            try:
                assert gateway.stderr.readline().endswith("place: the host has no SoC\n")
            finally:
                gateway.kill()
