"""`offpath explore`."""

import logging
import random
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from offpath import provenance, store, units
from offpath.columns import MAX_SIZE
from offpath.errors import InputError, OffpathError
from offpath.records import Run
from offpath.tables import within
from offpath.text import printable
from offpath_bench import measuring, terminal
from offpath_bench.commands.options import Flags, Layout, LayoutOption, OutOption, TestbedOption
from offpath_bench.commands.run import new_directory
from offpath_bench.expansion import paths_in
from offpath_bench.explore import account
from offpath_bench.explore.runner import Runner
from offpath_bench.explore.search import Search
from offpath_bench.explore.space import MIN_SIZE, Case, Subject
from offpath_bench.suite import Suite, parse_suite
from offpath_bench.sweep import Sweeper, members_of
from offpath_bench.testbed import Testbed, load_testbed, missing_role
from offpath_paths.atomic_file import replace_file
from offpath_paths.findings.reproduction import command_for

_OPS = ("read", "write", "send")
_TELL_EVERY_S = 15

_log = logging.getLogger(__name__)

Values = list[str] | None


def _only(what: str, metavar: str) -> Any:
    return typer.Option(metavar=f"{metavar}[,...]", help=f"Search only these {what}.")


def _search(
    testbed: Testbed, suite: Suite, directory: Path, deadline: float, max_size: int, seed: int
) -> tuple[Search, Runner]:
    store.require_unused(directory)
    with measuring.fleet_for(testbed, suite) as fleet:
        run = Run(origin="explore", testbed=testbed.content, nodes=measuring.machines_of(fleet))
        points = [m.parameters for job in measuring.jobs_of(fleet, suite) for m in members_of(job)]
        with store.create(directory, run) as writer:
            sweeper = Sweeper(fleet, run.id, writer)
            runner, told = (
                Runner(fleet, sweeper, points[0]["duration_ns"], deadline),
                time.monotonic(),
            )

            def measure(case: Case) -> float | None:
                nonlocal told
                if time.monotonic() - told > _TELL_EVERY_S:
                    told = time.monotonic()
                    left = units.format_span(max(deadline - told, 0) * 1e9)
                    found = len(search.anomalies)
                    terminal.tell(f"{search.tried:,} cases, {found} anomalies, {left} left")
                return runner.measure(case)

            search = Search(measure, max_size, seed)
            # Ctrl-C ends the search early, and keeps what it found.
            with suppress(KeyboardInterrupt):
                search.run([Subject(p["path"], p["transport"], p["op"]) for p in points])
    return search, runner


def _print(told: account.Account, directory: Path) -> None:
    for each in told.anomalies:
        print(printable("\n  ".join((each.summary, each.evidence, *each.reproduce))), end="\n\n")
    if told.unfinished:
        print(printable(f"Time ran out on a slow point:\n  {told.unfinished}\n"))
    count = len(told.anomalies)
    found = f"{count or 'No'} anomal{'y' if count == 1 else 'ies'} in {told.cases:,} cases"
    print(printable(f"{found} (seed {told.seed}). {told.notice}\nResults: {directory}"))


def explore(
    testbed: TestbedOption = "local",
    budget: Annotated[str, typer.Option(metavar="TIME", help="How long to search.")] = "5m",
    path: Annotated[Values, _only("paths", "P")] = None,
    transport: Annotated[Values, _only("transports", "X")] = None,
    op: Annotated[Values, _only("ops, of read, write and send", "OP")] = None,
    max_size: Annotated[str, typer.Option(metavar="SIZE", help="The largest op.")] = "1MiB",
    duration: Annotated[str, typer.Option(metavar="TIME", help="Of each measurement.")] = "20ms",
    seed: Annotated[int | None, typer.Option(metavar="N", help="Default: a new one.")] = None,
    output: LayoutOption = Layout.table,
    out: OutOption = None,
) -> None:
    """Search for anomalies between a suite's points, and find the bounds of each."""
    flags = Flags({"budget": budget, "max_size": max_size}, "")
    budget_ns = flags.value("budget", within(1e9, 86400e9, units.parse_duration, "1s to 24h")) or 0
    largest = flags.value("max_size", within(MIN_SIZE, MAX_SIZE, units.parse_size, "8B to 64MiB"))
    deadline = time.monotonic() + budget_ns / 1e9
    lists = {"path": path, "transport": transport, "op": op or _OPS}
    content: dict[str, Any] = {k: ",".join(v).split(",") for k, v in lists.items() if v}
    content |= {"mode": "throughput", "size": MIN_SIZE, "duration": duration}
    suite, machines = parse_suite("explore", Flags(content, "")), load_testbed(testbed)
    if not set(suite.sweeps[0].axes["op"]) <= set(_OPS):
        raise InputError("--op: an atomic has one size, so there is little to search")
    for each in sorted(paths_in(suite, machines.roles)):
        if problem := missing_role(machines, each):
            raise InputError(f"--path {each}: {problem}")
    directory = out or new_directory(f"{machines.name}-explore")
    seed = random.randrange(10**6) if seed is None else seed
    search, runner = _search(machines, suite, directory, deadline, int(largest or 0), seed)
    rows, slow = runner.rows, search.unfinished
    told = account.Account(
        notice=provenance.notice_for_rows(rows.values()),
        seed=seed,
        cases=search.tried,
        anomalies=[account.entry_for(each, rows, str(directory)) for each in search.anomalies],
        unfinished=command_for([rows[slow]], str(directory)) if slow else None,
    )
    text = told.model_dump_json(indent=1)
    replace_file(directory / account.FILE, f"{text}\n".encode())
    if output is Layout.json:
        print(text)
    else:
        _print(told, directory)
    if runner.oversubscribed:
        _log.warning("%d oversubscribed measurements were not used", runner.oversubscribed)
    if rows and not search.tried:
        _log.warning("no case was judged: raise --budget, or free some cores")
    if runner.failed or not rows:
        problem = f"{runner.failed} points failed" if runner.failed else "nothing could be measured"
        raise OffpathError(f'{problem}. "offpath show {directory}" says why.')
