"""How a run was set up, in offpath's words: the parameters and settings that identify a point."""

import re
from dataclasses import dataclass

from offpath.columns import Value
from offpath_bench.importers.perftest.figures import HALVED_OPS
from offpath_bench.importers.perftest.report import Address, Report, setting_name

_PARAMETERS = {
    "number_of_qps": "queue_pairs",
    "tx_depth": "depth",
    "post_list": "batch",
    "max_inline_data": "inline_bytes",
    "cq_moderation": "signal_every",
}
_TEST_VARIANTS = {"imm": "immediate", "multicast": "multicast", "forwarding": "forwarding"}
_UNACKNOWLEDGED = ("rdma-ud", "rdma-uc", "rdma-raweth")


@dataclass
class Setup:
    #: All but the size, which is each row's.
    parameters: dict[str, Value]
    settings: dict[str, str]
    soft_roce: bool
    notes: list[str]


def _transport(connection_type: str) -> str:
    name = setting_name(connection_type)[:16]
    return "rdma" if name in ("rc", "") else f"rdma-{name}"


def _port(addresses: list[Address]) -> str:
    return ",".join(sorted({address.port for address in addresses}))


def _ends(report: Report) -> dict[str, str]:
    """Runs to different machines print the same banner, and differ only in these."""
    if report.interleaved or not (report.local and report.remote):
        return {}
    here, there = _port(report.local), _port(report.remote)
    return {"from": there, "to": here} if report.is_target else {"from": here, "to": there}


def _notes(report: Report, transport: str) -> list[str]:
    notes = []
    if report.test is None and not (report.command and report.command.typed):
        notes.append("The log has no banner, so RC and one direction are assumed.")
    if transport == "rdma-raweth":
        notes.append("A raw Ethernet size is the whole frame, headers included.")
    if transport in _UNACKNOWLEDGED and report.mode == "throughput" and not report.is_target:
        notes.append("Counted at the sender, so messages that were dropped count too.")
    return notes


def describe(report: Report, path: str, op: str | None) -> Setup:
    command = report.command
    settings = {**(command.banner if command else {}), **report.banner}
    transport = _transport(settings.pop("connection_type", ""))
    parameters: dict[str, Value] = {"path": path, "transport": transport, "op": op}
    parameters.update(mode=report.mode, threads=1, bidirectional=report.bidirectional)
    if report.test and "post list" not in report.test:
        parameters["batch"] = 1
    for name, column in _PARAMETERS.items():
        if re.fullmatch(r"[0-9]{1,9}", settings.get(name, "")):
            parameters[column] = int(settings.pop(name))
    if report.mode == "latency":
        parameters["depth"] = 1
        if op:
            parameters["timing"] = "ping-pong" if op in HALVED_OPS else "completion"

    test_words = (report.test or "").split()
    settings.update((name, "ON") for word, name in _TEST_VARIANTS.items() if word in test_words)
    settings.update(command.hidden_settings if command else {})
    settings.update(_ends(report))
    if "tps_average" in report.columns:
        # Such a run has no percentiles, so it cannot repeat one that has.
        settings["timed_run"] = "ON"
    if report.rows and "sl" in report.rows[0].figures:
        settings["sl"] = f"{report.rows[0].figures['sl']:g}"
    return Setup(
        {name: value for name, value in parameters.items() if value is not None},
        settings,
        settings.get("device", "").startswith("rxe"),
        _notes(report, transport),
    )
