"""`offpath crosscheck`."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from statistics import median
from typing import Annotated, Any

import typer

from offpath import provenance, store, units
from offpath.errors import InputError, OffpathError
from offpath.records import Record, Run
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.commands.options import Flags, OutOption, TestbedOption
from offpath_bench.commands.run import new_directory
from offpath_bench.doctor.examination import quick_warnings
from offpath_bench.expansion import expand
from offpath_bench.fleet import Fleet, open_fleet
from offpath_bench.measuring import machines_of
from offpath_bench.request import Request
from offpath_bench.suite import parse_suite
from offpath_bench.sweep import record_of
from offpath_bench.testbed import load_testbed, missing_role
from offpath_bench.transfer import run_transfer

_OPS = ("read", "write", "send")
_FIGURES = {
    "latency": ("p50_ns", units.format_duration),
    "throughput": ("bytes_per_s", units.format_bandwidth),
}
_DOUBTS = ("suspect", "oversubscribed")
_NOTES = """\
The ratio is the median, over the repetitions, of offpath's figure over perftest's.
Latencies are median round trips, so ib_send_lat's is doubled. Write latency is left out:
ib_write_lat times a ping-pong, and offpath a completion."""

_log = logging.getLogger(__name__)

Pair = tuple[Record, Record]


def _list_option(what: str) -> Any:
    return typer.Option(metavar="LIST", help=f"{what}, separated by commas.")


def _check_versions(fleet: Fleet, requests: list[Request]) -> None:
    from offpath_bench.perftest import program_for, require_installed

    programs = sorted({program_for(each.asked["op"], each.asked["mode"]) for each in requests})
    nodes = {node for each in requests for node in fleet.testbed.ends(each.asked["path"], 1)}
    releases = {n.name: require_installed(n, programs, fleet.testbed.timeout_s) for n in nodes}
    if len(set(releases.values())) > 1:
        listed = ", ".join(f"{name} has {release}" for name, release in sorted(releases.items()))
        _log.warning("perftest's releases may not work together: %s", listed)


def _measure_both(fleet: Fleet, run_id: str, request: Request, repetition: int) -> Pair:
    from offpath_bench.perftest import run_perftest

    outcome = run_transfer(fleet, request.parameters)
    ours = record_of(fleet.testbed, run_id, request, repetition, outcome)
    own = {"request": f"perftest-{request.id}", "label": "perftest"}
    if ours.status != "ok":
        return ours, ours.model_copy(update=own | {"status": "skipped", "source": "imported"})
    try:
        shared = ours.model_dump(include={"run", "repetition", "testbed", "initiator", "target"})
        return ours, run_perftest(fleet, ours).model_copy(update=shared | own)
    except OffpathError as error:
        failure: dict[str, Any] = {
            "status": "failed",
            "reason": str(error),
            "metrics": {},
            "histogram": None,
        }
        return ours, ours.model_copy(update=own | failure | {"source": "imported", "notes": []})


def _is_inlined(record: Record) -> bool:
    limit, size = (int(record.parameters.get(c) or 0) for c in ("inline_bytes", "size_bytes"))
    return size <= limit


def _rows(pairs: dict[str, list[Pair]]) -> Iterator[list[str]]:
    for its_pairs in pairs.values():
        point = its_pairs[0][0].parameters
        names = [str(point[column]) for column in ("path", "op", "mode")]
        names.append(units.format_size(int(str(point["size_bytes"]))))
        bad = [record for pair in its_pairs for record in pair if record.status != "ok"]
        good = [pair for pair in its_pairs if pair[1].status == "ok"]
        doubts = [flag for flag in _DOUBTS if any(getattr(ours, flag) for ours, _ in its_pairs)]
        if any(_is_inlined(ours) and not _is_inlined(theirs) for ours, theirs in good):
            doubts.append("perftest does not inline on this device")
        remark = f"{bad[0].status}: {bad[0].reason}" if bad else ", ".join(doubts)
        if not good:
            yield [*names, "-", "-", "-", remark]
            continue
        metric, show = _FIGURES[str(point["mode"])]
        ours, theirs = ([pair[n].metrics[metric] or 0 for pair in good] for n in (0, 1))
        ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
        yield [*names, show(median(ours)), show(median(theirs)), f"{ratio:.2f}", remark]


def crosscheck(
    testbed: TestbedOption = "local",
    path: Annotated[str | None, _list_option("Paths; by default, those of a run")] = None,
    op: Annotated[str, _list_option("read, write or send")] = ",".join(_OPS),
    mode: Annotated[str, _list_option("latency or throughput")] = ",".join(_FIGURES),
    size: Annotated[str, _list_option("Sizes")] = "64B,64KiB",
    duration: Annotated[str, typer.Option(help="Of each of offpath's repetitions.")] = "500ms",
    repeat: Annotated[str, typer.Option(metavar="N", help="Turns that each tool takes.")] = "3",
    out: OutOption = None,
) -> None:
    """Run the nodes' own perftest with the same settings, and lay its figures beside ours."""
    lists = {"path": path, "op": op, "mode": mode, "size": size}
    content: dict[str, Any] = {key: text.split(",") for key, text in lists.items() if text}
    content |= {"transport": "rdma", "duration": duration, "repeat": repeat, "label": "offpath"}
    if not (set(op.lower().split(",")) <= {*_OPS} and set(mode.lower().split(",")) <= {*_FIGURES}):
        raise InputError("perftest is compared for read, write and send, by latency and throughput")
    machines = load_testbed(testbed)
    several = {"clients": 1} if len(machines.with_role("client")) > 1 else {}
    suite = parse_suite("crosscheck", Flags(content | several, ""))
    requests = [
        request
        for request in expand(suite, machines.roles, lambda _: ["rdma"])
        if (request.asked["op"], request.asked["mode"]) != ("write", "latency")
    ]
    problems = [missing_role(machines, request.asked["path"]) for request in requests]
    if problem := next(filter(None, problems), None) or (machines.impair and "it is impaired"):
        raise InputError(f"cannot compare on this testbed: {problem}")
    if not requests:
        raise InputError("write latency cannot be compared: ib_write_lat times a ping-pong")
    directory = out or new_directory(f"{machines.name}-crosscheck")
    store.require_unused(directory)

    pairs: dict[str, list[Pair]] = defaultdict(list)
    with open_fleet(machines) as fleet:
        for node in (
            node for each in requests for node in fleet.testbed.ends(each.asked["path"], 1)
        ):
            fleet.rdma_port(node)
        _check_versions(fleet, requests)
        for warning in quick_warnings(fleet):
            _log.warning("%s", warning)
        run = Run(origin="crosscheck", testbed=machines.content, nodes=machines_of(fleet))
        with store.create(directory, run) as writer:
            for repetition in range(suite.repeat):
                for request in requests:
                    if any(theirs.status != "ok" for _, theirs in pairs[request.id]):
                        continue
                    terminal.tell(f"{repetition + 1}/{suite.repeat}: {request}")
                    pairs[request.id].append(_measure_both(fleet, run.id, request, repetition))
                    for record in pairs[request.id][-1]:
                        writer.append(record)
                        if record.status == "failed":
                            _log.warning("%s failed: %s", record.label, record.reason)
    header = ("path", "op", "mode", "size", "offpath", "perftest", "ratio", "")
    terminal.print_table(header, list(_rows(pairs)))
    records = [record for its_pairs in pairs.values() for pair in its_pairs for record in pair]
    notice = provenance.notice(("measured", r.device) for r in records if r.status == "ok")
    print(printable(f"\n{_NOTES}\n{notice}"), flush=True)
    terminal.tell(f"Results: {directory}")
    if any(record.status == "failed" for record in records):
        raise typer.Exit(1)
    if not any(record.status == "ok" for record in records):
        raise OffpathError("nothing could be compared")
