"""An application as a workload for the planner: a class for each actor, and one for the channel."""

from collections.abc import Mapping

from offpath.tables import Table
from offpath_bench.agent import Message
from offpath_bench.apps.actors.applications import Application
from offpath_bench.apps.actors.runner import Probe
from offpath_bench.apps.actors.ways import CHANNEL, HOST, SOC
from offpath_bench.apps.site import Needs, Site
from offpath_paths.planning.workload import Workload, parse_workload

#: The actors' own classes already count the traffic, so the channel's only picks a transport.
_CHANNEL_WEIGHT = 0.001


def workload_of(
    site: Site, application: Application, threads: int, probes: Mapping[str, Probe]
) -> Workload:
    """From what the handlers took on each node. Every message is taken for one from a client."""
    size = application.parameters["size_bytes"]

    def send(path: str, cpu_ns: float = 0) -> Message:
        return {
            **{"path": path, "op": "send", "transport": site.transport},
            **{"size": size, "reply_size": size, "cpu": f"{round(cpu_ns)}ns"},
        }

    def request(name: str, weight: float, steps: Mapping[str, list[Message]]) -> Message:
        ways = [{"name": way, "steps": its} for way, its in steps.items()]
        return {"name": name, "weight": round(weight, 6), "alternative": ways}

    requests = [
        request(
            name,
            max(probes[HOST].calls_per_op.get(name, 0), _CHANNEL_WEIGHT),
            {
                SOC: [send("client-soc", probes[SOC].handler_ns.get(name, 0))],
                HOST: [send("client-soc"), send("soc-host", probes[HOST].handler_ns.get(name, 0))],
            },
        )
        for name in application.actors
    ]
    channels = {"sends": [send("soc-host")]}
    if not site.obstacle(Needs(soc=True, dma=True)):
        by_dma = {"path": "soc-host", "size": size, "transport": site.dma_transport}
        channels["rings"] = [by_dma | {"op": "write"}, by_dma | {"op": "read"}]
    content = {
        "name": application.name,
        "request": [*requests, request(CHANNEL, _CHANNEL_WEIGHT, channels)],
        "limits": {"host_cores": threads, "soc_cores": threads},
    }
    return parse_workload(Table(content, "the workload"))
