"""Runs the perftest that is installed on two nodes, set up as one of our points was."""

import secrets
import shlex
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from offpath.errors import InputError, OffpathError
from offpath.records import Record
from offpath_bench.fleet import Fleet
from offpath_bench.importers.perftest.conversion import Given
from offpath_bench.importers.perftest.reading import read_logs
from offpath_bench.launcher import kill_scripts, run_script
from offpath_bench.testbed import Node

#: Below the ports that Linux hands out by itself.
_PORTS = range(18515, 32768)
#: Its latency tests take a count and no time; it refuses fewer than five.
_ITERATIONS = (1000, 1_000_000)
_SERVER_EXIT_S = 2


def program_for(op: str, mode: str) -> str:
    return f"ib_{op}_{'lat' if mode == 'latency' else 'bw'}"


def require_installed(node: Node, programs: Sequence[str], timeout_s: float) -> str:
    """Returns its version."""
    script = "".join(f"command -v {name} >/dev/null || exit 0\n" for name in programs)
    printed = run_script(
        node, "looking for perftest", f"{script}{programs[0]} --version; true", timeout_s
    )
    if not printed.strip():
        raise OffpathError(
            f"{node} lacks {', '.join(programs)}. Install the perftest package there."
        )
    return printed.split()[-1]


def _settings(ours: Record) -> list[object]:
    point = ours.parameters
    flags: list[object] = ["-s", point["size_bytes"], "-F"]
    if "inline_bytes" in point:
        flags += ["-I", point["inline_bytes"]]
    count = round(ours.metrics["ops"] or 0)
    if point["mode"] == "latency":
        return [*flags, "-n", min(max(count, _ITERATIONS[0]), _ITERATIONS[1])]
    # As many ops as ours did, in whole signalled groups. -N skips its slow search for a peak.
    every, depth = int(str(point["signal_every"])), int(str(point["depth"]))
    count = -(-max(count, 4 * depth, 5) // every) * every
    return [*flags, "-t", depth, "-Q", every, "-n", count, "-N"]


def command_lines(fleet: Fleet, ours: Record, port: int) -> list[str]:
    """The client's, then the server's."""
    nodes = fleet.testbed.ends(str(ours.parameters["path"]), clients=1)
    ports = [fleet.rdma_port(node) for node in nodes]
    program = program_for(str(ours.parameters["op"]), str(ours.parameters["mode"]))
    shared = [program, *_settings(ours), "-m", min(p["mtu_bytes"] for p in ports), "-p", port]
    lines = []
    for node, own, end in zip(nodes, ports, ("initiator_cpus", "target_cpus"), strict=True):
        words = [*shared, "-d", own["device"], "-i", own["port"]]
        words += ["-x", own["gid_index"]] if own["ethernet"] else []
        for key, flag in (("traffic_class", "--tclass"), ("service_level", "--sl")):
            words += [f"{flag}={node.endpoint[key]}"] if key in node.endpoint else []
        pinned = ["taskset", "-c", ours.context[end][0]] if ours.context[end] else []
        lines.append(shlex.join(map(str, (*pinned, *words))))
    server = str(nodes[1].endpoint.get("address", ""))
    if not server or ":" in server:
        # Its own connection is IPv4 only, in most releases.
        server = fleet.greetings[nodes[1].name]["machine"]["hostname"]
    return [f"{lines[0]} {shlex.quote(server)}", lines[1]]


def _run_bounded(node: Node, command: str, seconds: int) -> str:
    """It is ended on its node after that long, or as soon as nobody reads its heartbeat."""
    script = f"""
        trap '' PIPE
        {command} 2>&1 &
        for _ in $(seq {2 * seconds}); do
          kill -0 $! 2>/dev/null || exit 0
          printf ' ' >&2 || break
          sleep 0.5
        done
        kill $!; wait; true"""
    return run_script(node, "running perftest", script, 3 * seconds)


def run_perftest(fleet: Fleet, ours: Record) -> Record:
    """Its figures for the same point, as the importer reads them. Raises `OffpathError`."""
    path = str(ours.parameters["path"])
    client, server = fleet.testbed.ends(path, clients=1)
    port = secrets.choice(_PORTS)
    asking, serving = command_lines(fleet, ours, port)
    seconds = round(3 * fleet.testbed.timeout_s + 10 * (ours.metrics["window_ns"] or 0) / 1e9)
    listens = f"grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6"
    await_server = f"for _ in $(seq 20); do {listens} && echo yes && exit; sleep 0.1; done"
    log = ""
    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(_run_bounded, server, serving, seconds)
        try:
            while not log and not served.done():
                if run_script(server, "waiting for perftest", await_server, seconds):
                    log = _run_bounded(client, asking, seconds) or "The client printed nothing."
            wait([served], _SERVER_EXIT_S)
            server_log = served.result() if served.done() else ""
        finally:
            kill_scripts()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "perftest.txt")
        file.write_text(log, encoding="utf-8")
        try:
            records = read_logs(
                [file], Given(path, str(ours.parameters["op"]), ours.device, None)
            ).records
        except InputError:
            records = []
    if len(records) != 1 or records[0].status != "ok":
        said = [" ".join(text.split()[-25:]) for text in (log, server_log)]
        cause = (records[0].reason if records else said[0]) or "its server did not listen"
        remark = f" The server said: {said[1]}" if said[1] else ""
        raise OffpathError(f'"{asking}" gave no figures: {cause.rstrip(".")}.{remark}')
    return records[0].model_copy(update={"context": {"command": asking}})
