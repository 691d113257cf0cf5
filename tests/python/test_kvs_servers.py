"""The store's processes, as people start, stop and kill them."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from command import OFFPATH, ROOT
from offpath_bench.agent import Agent
from offpath_bench.apps.kvs.replies import PROGRAM
from offpath_bench.testbed import Node

KVS = str(Path(OFFPATH).with_name("offpath-kvs"))
SECRET = "a test's secret"
ENVIRONMENT = os.environ | {"OFFPATH_KVS_SECRET": SECRET}
ALTERNATIVES = [
    *("host-read", "host-send", "soc-proxy", "soc-proxy-dma", "soc-index-proxy"),
    *("soc-index-proxy-dma", "soc-index-read", "soc-cache-send", "soc-cache-read"),
]
ON_SHM = {"transport": "shm", "endpoint": {}, "secret": SECRET, "cpus": [], "spin": False}
RECORDS = {"records": 8, "key_bytes": 16, "value_bytes": 200}
MIX = {"read": 16, "update": 3, "remove": 1, "insert": 0, "read_modify_write": 0}


def kvs(*arguments, status, env=ENVIRONMENT):
    command = [KVS, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=60)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@contextmanager
def started(*arguments):
    """Gives the process and its first line."""
    command = [KVS, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            yield process, process.stdout.readline()
        finally:
            process.kill()


def start_agent(stack):
    agent = Agent(Node("client", "client"), 60, [KVS, "agent"], PROGRAM.shapes)
    stack.callback(agent.stop)
    agent.await_greeting()
    return agent


def start_run(client, number, seconds):
    client.send(
        "run",
        **{"mode": "load", "rate_per_s": 400, "warmup_ns": 0, "duration_ns": int(seconds * 1e9)},
        **{"seed": number, "writer": number, "distribution": "uniform", "skew": 0},
        **RECORDS | MIX | {"history": True},
    )


def test_a_mix_of_all_alternatives_is_linearizable_while_the_soc_is_stopped_and_killed(tmp_path):
    with ExitStack() as stack:
        sizes = {"threads": 1, "memory_bytes": 2**20, "keys": 8, "lease_ns": 150 * 10**6}
        dma = {"dma": {"transport": "shm", "endpoint": {}}}
        port = start_agent(stack).call(
            "starting", "host", listen="127.0.0.1", **ON_SHM | RECORDS | sizes | dma
        )["port"]
        soc_command = ("soc", "--port", port, "--memory", "1MiB", "--dma", "shm")
        soc, said = stack.enter_context(started(*soc_command))
        assert said == "soc: serving\n"
        clients = [start_agent(stack) for _ in ALTERNATIVES]
        host = {"host_address": "127.0.0.1", "host_port": port, "patience_ns": 50 * 10**9}
        for client, name in zip(clients, ALTERNATIVES, strict=True):
            way = {"alternative": name, "needs_soc": True, "threads": 1, "depth": 2}
            client.call("connecting", "prepare", **ON_SHM | host | way)

        for number, client in enumerate(clients):
            start_run(client, number, seconds=2.2)
        for sent in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            time.sleep(0.5)
            soc.send_signal(sent)
        assert stack.enter_context(started(*soc_command))[1] == "soc: serving\n"
        runs = [client.reply("running", (), 10) for client in clients]
        history = [operation for run in runs for operation in run["history"]]
        assert any(run["served_by"].get("host-read") for run in runs[2:])

        # The new SoC serves every alternative. A busy machine may let a lease lapse.
        for number, (client, name) in enumerate(zip(clients, ALTERNATIVES, strict=True)):
            for attempt in range(1, 100):
                start_run(client, 10 * attempt + number, seconds=0.05)
                run = client.reply("running", (), 10)
                history += run["history"]
                if run["served_by"].get(name):
                    break
            assert run["served_by"].get(name)

    file = tmp_path / "history.jsonl"
    file.write_text("".join(f"{json.dumps(each)}\n" for each in history))
    assert kvs("check", file, status=0) == f"{len(history)} operations are linearizable\n"
    end = max(each["return_ns"] for each in history)
    stale = history[0] | {"op": "get", "found": True, "call_ns": end, "return_ns": end}
    file.write_text("".join(f"{json.dumps(each)}\n" for each in [*history, stale]))
    assert f'cannot have found "{stale["value"]}"' in kvs("check", file, status=1)


PUT = '{"client": 1, "op": "put", "key": "k", "value": "v", "call_ns": 1, "return_ns": 2}'


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        (f"\ufeff{PUT}\r\n\r\n{PUT}", 0, "2 operations are"),
        ("", 2, "holds no operations"),
        (f"{PUT}\n{PUT[:-1]}", 2, "line 2"),
        (PUT.replace('"put"', '"scan"'), 2, "op must be"),
        (PUT.replace(": 2", ": 0"), 2, "returns before"),
        (PUT.replace(": 2", ": 2.5"), 2, "return_ns must be a whole number"),
        (PUT.replace(": 2", f": {2**63}"), 2, "return_ns must be a whole number"),
        (PUT.replace("{", '{"format": 2, '), 2, "newer format"),
        ("[" * 10**5, 2, "nothing nested"),
    ],
    ids=range(9),
)
def test_a_history_file_is_read_whole_or_refused(tmp_path, content, status, words):
    file = tmp_path / "history.jsonl"
    file.write_text(content)
    assert words in kvs("check", file, status=status)


def test_mistakes_on_the_command_line_are_named():
    assert "OFFPATH_KVS_SECRET" in kvs("host", "--port", 0, status=2, env={})
    assert "too little memory" in kvs("host", "--memory", "1MiB", "--keys", 10**6, status=2)
    assert "must be 1 to 32" in kvs("host", "--threads", 33, status=2)
    assert "where DOCA is installed" in kvs("host", "--dma", "dma", status=2)
    assert "needs --gateway-port" in kvs("host", "--alternative", "host-send", status=2)
    with started("host", "--port", 0, "--memory", "8MiB") as (_, said):
        port = said.split()[-1]
        assert "in use" in kvs("host", "--port", port, "--memory", "1MiB", status=1)
        assert "for the host's index" in kvs("soc", "--port", port, "--memory", "1MiB", status=1)
        other = {"OFFPATH_KVS_SECRET": "another secret"}
        assert "secret is wrong" in kvs("gateway", "--port", port, status=1, env=other)


@pytest.mark.packaging
def test_the_example_builds_against_the_installed_client(tmp_path):
    def run(*command):
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for component in ("library", "kvs-library"):
        run(
            "cmake",
            "--install",
            ROOT / "build/core",
            "--component",
            component,
            "--prefix",
            tmp_path,
        )
    build = tmp_path / "build"
    run("cmake", "-S", ROOT / "examples", "-B", build, f"-DCMAKE_PREFIX_PATH={tmp_path}")
    run("cmake", "--build", build, "--target", "kvs_client")
    with started("host", "--port", 0, "--memory", "1MiB", "--threads", 2) as (_, said):
        (port,) = re.findall(r"^host: listening on 127\.0\.0\.1 port (\d+)$", said)
        assert run(build / "kvs_client", port) == "colour is teal\n1000 Gets found it\n"
