"""Timelines of a real pool, with etcd, in which a stage with flow states grows or loses a node."""

import os
import secrets
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from offpath import store
from offpath_bench import measuring, terminal
from offpath_bench.agent import Message
from offpath_bench.apps.packets.running import recording
from offpath_bench.apps.recording import AppPoint
from offpath_bench.figures import Metrics
from offpath_bench.outcome import Outcome, Skip
from offpath_bench.pool.client import Pool
from offpath_bench.pool.home import Charter, Home
from offpath_bench.pool.members import Members, Terms
from offpath_bench.pool.records import Application, Wish
from offpath_bench.testbed import Testbed

#: The failover comes last, since its node takes a while to return.
CAUSES = ("rescale", "failover")
_PIPELINE, _STAGE = "flow-monitor", "count"
_SPAN_NS = 20 * 10**6
_FLOWS = 16_384


def _disturb(pool: Pool, app: Application, cause: str, stage_s: float) -> tuple[Message, Metrics]:
    """Returns the application's last status."""
    pool.submit(cause, app, {})
    time.sleep(stage_s)
    metrics: Metrics = {}
    view, began = pool.view(), time.monotonic_ns()
    if cause == "rescale":
        pool.scale(cause, Wish(replicas={_STAGE: 2}))
        metrics["rescale_ns"] = time.monotonic_ns() - began
        time.sleep(stage_s)
        return pool.remove(cause), metrics
    placed = view.placed(app)
    others = (node for node, _ in (placed.cores if placed else ()) if node != app.gateway)
    if not (pid := next(filter(None, (view.members[node].pid for node in others)), None)):
        pool.remove(cause)
        raise Skip("it freezes a replica's node, which must be on this machine and not the gateway")
    # A node that is killed closes its connections, and one that is frozen only falls silent.
    os.kill(pid, signal.SIGSTOP)
    try:
        time.sleep(stage_s)
        said = pool.remove(cause)
    finally:
        os.kill(pid, signal.SIGCONT)
    metrics["failover_ns"] = max(worst for _, _, worst, _ in said["timeline"])
    return said, metrics


def _application(cause: str, gateway: str, per_s: float) -> Application:
    source = {"kind": "generated", "packets_per_s": per_s, "span_ns": _SPAN_NS}
    return Application(
        id=secrets.token_hex(8),
        pipeline=_PIPELINE,
        tenant="",
        gateway=gateway,
        input=source | {"flows": _FLOWS, "skew": 0, "size_bytes": 128},
        output={"kind": "none"},
        wish=Wish(replicas={_STAGE: 1 + (cause == "failover")}),
    )


def _spans(said: Message) -> Iterator[tuple[Message, Metrics]]:
    # The last is cut short.
    for number, (packets, lost, worst, cores) in enumerate(said["timeline"][:-1]):
        metrics = {"ops_per_s": packets * 1e9 / _SPAN_NS, "lost_packets": lost}
        yield (
            {"at_ns": round((number + 0.5) * _SPAN_NS)},
            metrics | {"max_ns": worst or None, "pool_cores": cores or None},
        )


def measure(
    testbed: Testbed,
    terms: Terms,
    causes: Sequence[str],
    per_s: float,
    stage_ns: int,
    directory: Path,
) -> None:
    store.require_unused(directory)
    with measuring.fleet_on(testbed, []) as fleet, tempfile.TemporaryDirectory() as folder:
        members = Members(fleet, terms)
        charter = Charter(id="timeline", testbed=testbed.content, terms=terms, etcd=None, quotas={})
        pool, nodes = Pool.found(Home(Path(folder)), charter), members.nodes
        try:
            joined = pool.view().members
            device = members.device({node: joined[node.name] for node in nodes})
            with recording(members, "elasticity", directory) as recorder:
                for cause in (each for each in CAUSES if each in causes):
                    terminal.tell(f"Measuring a {cause}.")
                    app = _application(cause, nodes[0].name, per_s)
                    shared = {
                        "app": "elasticity",
                        "alternative": "pool",
                        "mode": "load",
                        "cause": cause,
                    }
                    shared |= {"operations": _PIPELINE, "transport": members.transport}
                    whole = AppPoint({**shared, "rate_per_s": per_s}, nodes[:1], nodes[0])
                    try:
                        said, summary = _disturb(pool, app, cause, stage_ns / 1e9)
                    except Skip as skip:
                        recorder.add(whole, 0, Outcome(whole.parameters, "skipped", str(skip)))
                        continue
                    summary["lost_packets"] = said["dropped"].get("lost", 0)
                    for more, metrics in (*_spans(said), ({}, summary)):
                        point = AppPoint(whole.parameters | more, nodes[:1], nodes[0])
                        outcome = Outcome(point.parameters, device=device, metrics=metrics)
                        outcome.oversubscribed = members.placement.oversubscribed
                        recorder.add(point, 0, outcome)
        finally:
            pool.dissolve()
