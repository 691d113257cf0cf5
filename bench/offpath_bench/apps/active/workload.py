"""An application's look-ups as a workload for the planner: one class, with each place."""

from offpath.tables import Table
from offpath_bench.agent import Message
from offpath_bench.apps.active.nodes import Setup, obstacle
from offpath_bench.apps.active.replies import PROGRAM
from offpath_bench.apps.active.runner import Runner, measure, metrics_of
from offpath_bench.apps.active.ways import CLIENT, HOST, SOC, SOC_DMA, Way
from offpath_bench.apps.program import Processes
from offpath_bench.apps.site import Site
from offpath_bench.testbed import Node
from offpath_paths.planning.workload import Workload, parse_workload

#: A call and its answer, as they travel.
_MESSAGE_BYTES = {"hash-table": (32, 80), "btree": (16, 24)}
_BRIEF = {"mode": "latency", "threads": 1, "depth": 1, "warmup_ns": 0, "duration_ns": 20_000_000}


def _step_ns(site: Site, setup: Setup, node: Node) -> float:
    processes = Processes(PROGRAM, site.fleet)
    try:
        agent = processes.only_on([node])[node]
        return float(agent.call("timing the function", "time", **setup.application)["step_ns"])
    finally:
        processes.stop()


def workload_of(site: Site, setup: Setup, runner: Runner) -> Workload:
    """From a look-up's reads, and a step's time on each server. Raises `NodeError`."""
    reading = Setup(setup.settings | {"write_share": 0}, 1, 1)
    try:
        moved = metrics_of(_BRIEF, measure(runner.nodes_for(reading, Way(CLIENT)), _BRIEF))
    finally:
        runner.stop()
    count = max(round(moved["round_trips_per_op"] or 0), 1)
    size, (asked, answered) = (
        (moved["network_bytes_per_op"] or 0) / count,
        _MESSAGE_BYTES[setup.settings["app"]],
    )

    def reads(path: str, transport: str) -> list[Message]:
        return [{"path": path, "op": "read", "size": round(size), "transport": transport}] * count

    def call(node: Node) -> Message:
        cpu = f"{round((count + 1) * _step_ns(site, setup, node))}ns"
        sizes = {"size": asked, "reply_size": answered}
        return {
            "path": f"client-{node.role}",
            "op": "send",
            "transport": site.transport,
            "cpu": cpu,
        } | sizes

    ways = {HOST: [call(site.host)], CLIENT: reads("client-host", site.transport)}
    if site.soc and not obstacle(site, Way(SOC)):
        ways[SOC] = [call(site.soc), *reads("soc-host", site.transport)]
        if not obstacle(site, Way(SOC_DMA)):
            ways[SOC_DMA] = [ways[SOC][0], *reads("soc-host", site.dma_transport)]
    alternatives = [{"name": name, "steps": steps} for name, steps in ways.items()]
    content = {
        "request": [{"name": setup.settings["app"], "alternative": alternatives}],
        "limits": {"host_cores": setup.server_threads, "soc_cores": setup.server_threads},
    }
    return parse_workload(Table(content, "the workload"))
