"""iPipe's experiment on its scheduler: the tail against the load, for each discipline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from offpath import store
from offpath.records import Histogram, Run
from offpath_bench import figures, measuring
from offpath_bench.apps import running
from offpath_bench.apps.actors.replies import PROGRAM
from offpath_bench.apps.program import Processes
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.schedule import Schedule
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError
from offpath_bench.micro.running import device_of
from offpath_bench.outcome import Outcome
from offpath_bench.placement import place
from offpath_bench.testbed import Node, Testbed

DISCIPLINES = ("fcfs", "drr", "hybrid")
VIRTUAL, REAL = CLOCKS = ("virtual", "real")
#: Those of the paper's off-path card.
PAPER_CORES = 8
_ON_VIRTUAL_CLOCK = (
    "On a virtual clock: the real scheduler, on cores where only handlers take time."
)


class ServiceTimes(NamedTuple):
    description: str
    usual_ns: int
    #: Without it they are exponential.
    long_ns: int = 0
    #: Of the requests, and of the actors, which are the only ones to get those.
    long_share: float = 0
    long_actor_share: float = 0


SERVICES = {
    "exponential": ServiceTimes("exponential, mean 32us", 32_000),
    "bimodal": ServiceTimes("35us or 60us, half each", 35_000, 60_000, 0.5, 0.5),
    "rare-long": ServiceTimes("5us, and 0.5% at 500us", 5_000, 500_000, 0.005, 0.25),
}


@dataclass(frozen=True)
class Job:
    disciplines: Sequence[str]
    services: Sequence[str]
    clock: str
    #: None leaves it to the clock and the machine.
    cores: Sequence[int | None]
    tail_threshold_ns: int
    schedule: Schedule


@dataclass
class _Trial:
    point: AppPoint
    service: ServiceTimes
    #: Each repetition has its own arrivals, and every discipline gets the same.
    runs: int = 0


def _run(fleet: Fleet, processes: Processes, trial: _Trial) -> Outcome:
    point, node = trial.point.parameters, trial.point.target
    is_virtual, machine = point["clock"] == VIRTUAL, fleet.agent(node).greeting["machine"]
    outcome = Outcome(
        dict(point), device="model" if is_virtual else device_of(node, machine, hardware=False)
    )
    placement = place([(node, machine)], [point["server_threads"]])
    if not is_virtual and placement.oversubscribed:
        reason = f"{node} has too few cores. The virtual clock has as many as you like."
        return replace(outcome, status="skipped", reason=reason)
    trial.runs += 1
    try:
        agent = processes.only_on([node])[node]
        agent.send(
            "schedule",
            discipline=point["alternative"],
            cores=point["server_threads"],
            service=trial.service._asdict(),
            load=point["load_share"],
            seed=trial.runs,
            is_virtual=is_virtual,
            cpus=placement.cpus[0],
            **{c: point[c] for c in ("tail_threshold_ns", "warmup_ns", "duration_ns")},
        )
        reply = agent.reply("measuring", (), point["server_threads"] * trial.point.planned_ns / 1e8)
    except NodeError as error:
        processes.stop()
        return replace(outcome, status="failed", reason=str(error))
    (thread,) = reply["threads"]
    outcome.metrics = figures.latency_metrics(reply.get("latencies")) | {
        "ops": thread["ops"],
        "ops_per_s": round(thread["ops"] * 1e9 / thread["window_ns"], 3),
        "drr_actors": reply["drr_actors"],
        "drr_cores": reply["drr_cores"],
    }
    if trial.service.long_ns:
        short = figures.latency_metrics(reply["short_latencies"])
        outcome.metrics["short_p99_ns"] = short.get("p99_ns")
    if latencies := reply.get("latencies"):
        outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
    outcome.notes += [_ON_VIRTUAL_CLOCK] * is_virtual
    return outcome


def _trials(job: Job, node: Node, usual_cores: int, discipline: str) -> list[_Trial]:
    trials = []
    for name, cores, timing in product(job.services, job.cores, job.schedule.points(1, 1)):
        parameters = {
            "app": "scheduler",
            "alternative": discipline,
            "service_times": SERVICES[name].description,
            "clock": job.clock,
            "server_threads": cores or usual_cores,
            "tail_threshold_ns": job.tail_threshold_ns,
            **{c: value for c, value in timing.items() if c not in ("threads", "depth")},
        }
        trials.append(
            _Trial(AppPoint(parameters, [node], node, job.schedule.label), SERVICES[name])
        )
    return trials


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    """On the SoC, or without one on the host or any node."""
    store.require_unused(directory)
    node, *_ = testbed.with_role("soc") or testbed.with_role("host") or testbed.nodes.values()
    with measuring.fleet_on(testbed, [], [node.role]) as fleet:
        PROGRAM.transports_on(fleet, [node])
        own_cores = len(node.cpus or fleet.agent(node).greeting["machine"]["cpus"])
        usual_cores = PAPER_CORES if job.clock == VIRTUAL else min(own_cores, PAPER_CORES)
        trials = [_trials(job, node, usual_cores, each) for each in job.disciplines]
        run = Run(origin="app scheduler", testbed=testbed.content)
        run.nodes, processes = measuring.machines_of(fleet), Processes(PROGRAM, fleet)
        with store.create(directory, run) as writer:
            try:
                running.run_in_order(
                    running.interleaved(trials, job.schedule.repeat),
                    partial(_run, fleet, processes),
                    Recorder(testbed, run.id, writer),
                )
            finally:
                processes.stop()
