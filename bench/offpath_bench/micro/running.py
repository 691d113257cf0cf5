"""Runs one repetition of a compute or accel point on a fleet."""

from weakref import WeakKeyDictionary

from offpath_bench.agent_location import MICRO
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError
from offpath_bench.micro import program
from offpath_bench.micro.headroom import headroom
from offpath_bench.micro.point import MicroPoint
from offpath_bench.micro.program import Program, Report
from offpath_bench.outcome import Outcome
from offpath_bench.placement import Machine, data_path_nic, place
from offpath_bench.testbed import Node, missing_role

_SETTINGS = ("size_bytes", "working_set_bytes", "batch", "prefer")
#: A card's Arm, and still more an emulated machine, is far slower than the plan assumes.
_SLOWNESS_ALLOWED = 20
_MIN_CPU_SHARE = 0.7
_NOT_MODELLED = "the emulated card has no model of caches or accelerators"

_programs: WeakKeyDictionary[Fleet, dict[str, Program]] = WeakKeyDictionary()


def _program(fleet: Fleet, node: Node) -> Program:
    known = _programs.setdefault(fleet, {})
    if node.name not in known:
        known[node.name] = program.find(node, fleet.agent(node).greeting, fleet.testbed.timeout_s)
    return known[node.name]


def card_of(node: Node, machine: Machine) -> Machine | None:
    """The mlx5 device whose engines are tried: that on the data path, or else a BlueField."""
    nic = data_path_nic(node, machine) or {}
    cards = [nic] if nic.get("model", "").startswith(("bluefield", "connectx")) else []
    cards += [port for port in machine["rdma_devices"] if port["model"].startswith("bluefield")]
    return next((card for card in cards if card["pci_address"]), None)


def device_of(node: Node, machine: Machine, hardware: bool) -> str:
    model = str((card_of(node, machine) or {}).get("model", "unknown"))
    if machine["bluefield_soc"]:
        return model if model.startswith("bluefield") else "bluefield"
    return model if hardware else "qemu" if node.guest else "cpu"


def _timed(point: MicroPoint) -> str:
    return "echo" if point.benchmark == "headroom" else point.benchmark


def _obstacle(node: Node, found: Program, point: MicroPoint, cpus: int) -> str | None:
    if found.problem:
        return f"{node} lacks {MICRO}: {found.problem}. {program.remedy(node)}"
    if _timed(point) not in found.benchmarks:
        remedy = program.remedy(node, program.REGEX_PACKAGES)
        return f"{MICRO} on {node} was built without {point.benchmark}. {remedy}"
    if cpus < point.values["threads"]:
        return f"{node} has {cpus} CPU{'s' * (cpus != 1)}, and each thread needs one"
    return None


def _metrics(point: MicroPoint, report: Report) -> dict[str, float]:
    (totals,) = report.benchmarks
    window_ns = totals.busy_ns / totals.threads
    metrics = {
        "mean_ns": totals.busy_ns / totals.ops,
        "ops_per_s": 1e9 * totals.ops / window_ns,
        "ops": round(totals.ops),
        "window_ns": round(window_ns),
    }
    if totals.bytes:
        metrics["bytes_per_s"] = 1e9 * totals.bytes / window_ns
    if report.context.compression_ratio:
        metrics["compression_ratio"] = report.context.compression_ratio
    if point.benchmark == "headroom":
        size, link = point.values["size_bytes"], point.values["line_bytes_per_s"]
        metrics |= headroom(metrics["mean_ns"], size, totals.threads, link)
    return metrics


def _measure(fleet: Fleet, node: Node, point: MicroPoint, cpus: list[int]) -> Report:
    values = point.values
    words = [_timed(point), *(f"{name}={values[name]}" for name in _SETTINGS if name in values)]
    words += [f"cpu={cpu}" for cpu in cpus]
    if "prefer" in values and (card := card_of(node, fleet.greetings[node.name]["machine"])):
        words.append(f"card={card['pci_address']}")
    deadline_s = 3 * fleet.testbed.timeout_s + _SLOWNESS_ALLOWED * point.planned_ns / 1e9
    report = program.run(node, _program(fleet, node), words, values["duration_ns"], deadline_s)
    (totals,) = report.benchmarks
    if (totals.name.split("/")[0], totals.threads) != (words[0], len(cpus)):
        raise NodeError(node, "measuring", f"{MICRO} ran {totals.name}, which was not asked for")
    if point.kind == "accel" and not report.context.engine:
        raise NodeError(node, "measuring", f"{MICRO} did not name its engine")
    return report


def _attempt(fleet: Fleet, node: Node, point: MicroPoint) -> Outcome:
    machine = fleet.agent(node).greeting["machine"]
    outcome = Outcome(point.parameters, device=device_of(node, machine, hardware=False))
    usable = len(node.cpus or machine["cpus"])
    if reason := _obstacle(node, _program(fleet, node), point, usable):
        outcome.status, outcome.reason = "skipped", reason
        return outcome

    (cpus,) = place([(node, machine)], [point.values["threads"]]).cpus
    report = _measure(fleet, node, point, cpus)
    facts, (totals,) = report.context, report.benchmarks
    outcome.device = device_of(node, machine, facts.hardware)
    outcome.metrics.update(_metrics(point, report))
    outcome.context["cpus"] = cpus
    if facts.huge_pages is not None:
        outcome.context["huge_pages"] = facts.huge_pages
    if facts.engine:
        engine_type = "hardware" if facts.hardware else "software"
        outcome.parameters |= {"engine": facts.engine, "engine_type": engine_type}
    if facts.passed_over:
        outcome.notes.append(f"Passed over: {facts.passed_over}.")
    outcome.oversubscribed = totals.cpu_ns < _MIN_CPU_SHARE * totals.busy_ns
    if outcome.oversubscribed:
        outcome.notes.append("Other work took much of a thread's CPU.")
    return outcome


def run_micro(fleet: Fleet, point: MicroPoint) -> Outcome:
    if reason := missing_role(fleet.testbed, point.role):
        return Outcome(point.parameters, "skipped", reason)
    if fleet.testbed.card:
        return Outcome(point.parameters, "skipped", _NOT_MODELLED)
    try:
        return _attempt(fleet, fleet.testbed.with_role(point.role)[0], point)
    except NodeError as error:
        return Outcome(point.parameters, "failed", str(error), context={"phase": error.phase})
