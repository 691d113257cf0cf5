"""`offpath run`."""

import logging
import shlex
import time
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from offpath import store
from offpath.errors import InputError, OffpathError
from offpath.results import Results
from offpath.text import printable
from offpath_bench import measuring, terminal
from offpath_bench.commands.dry_run import print_dry_run
from offpath_bench.commands.findings import print_advice
from offpath_bench.commands.options import TESTBEDS, OutOption, WorkloadOption, load_workload
from offpath_bench.point_table import print_points
from offpath_bench.suite import Suite, load_suite, no_suite
from offpath_bench.testbed import Testbed, load_testbed
from offpath_paths.findings.conclusions import conclude
from offpath_paths.planning.workload import Workload, stored_workload

RESULTS = Path("results")
MAX_REASONS = 8

_log = logging.getLogger(__name__)


def new_directory(name: str) -> Path:
    """A name under `results/` that nothing has yet."""
    safe = "".join(letter if letter.isalnum() else "-" for letter in name)[:60]
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{safe}"
    names = (RESULTS / (f"{stem}-{n}" if n > 1 else stem) for n in range(1, 1000))
    return next(name for name in names if not name.exists())


def _resume_command(directory: Path) -> str:
    return f"offpath run --resume --out {shlex.quote(str(directory))}"


def resumable(directory: Path) -> AbstractContextManager[None]:
    kept = f"Finished points are kept; go on with: {_resume_command(directory)}"
    return terminal.interruptible(lambda: kept if (directory / store.RUN_FILE).exists() else "")


def raise_if_failed(results: Results) -> None:
    if failed := sum(row["status"] == "failed" for row in results.rows):
        raise OffpathError(
            f"{failed} of {len(results.rows)} points failed; the others are kept. "
            f"To try them again: {_resume_command(results.directory)} "
            "(with --testbed FILE, if you have corrected it)"
        )
    if not any(row["status"] == "ok" for row in results.rows):
        _log.warning("nothing was measured: every point was skipped")


def _resume(
    directory: Path | None, suite_name: str | None, testbed_name: str | None, given: Workload | None
) -> Path:
    if directory is None:
        runs = [file.parent for file in RESULTS.glob(f"*/{store.POINTS_FILE}")]
        if not runs:
            raise InputError(f"there is no run in {RESULTS}/ to resume. Name one with --out.")
        directory = max(runs, key=lambda run: (run / store.POINTS_FILE).stat().st_mtime)
        terminal.tell(f"Resuming {directory}")
    testbed, suite = measuring.stored_configs(directory, needs_suite=not given)
    if suite_name and load_suite(suite_name).content != suite.content:
        raise InputError(f'{directory} was begun with another suite ("{suite.name}", as it was)')
    if testbed_name:
        testbed = load_testbed(testbed_name)
    if testbed is None:
        raise InputError(f"{directory} holds no testbed. Name one with --testbed.")
    workload = given or stored_workload(store.read_run(directory), directory)
    with resumable(directory):
        measuring.resume(testbed, suite, directory, workload)
    return directory


def _configs(
    suite: str | None, testbed: str | None, like: Path | None, workload: Workload | None
) -> tuple[Testbed, Suite, Workload | None]:
    if like is None:
        points = load_suite(suite or "quick") if suite or not workload else no_suite()
        return load_testbed(testbed or "local"), points, workload
    if suite:
        raise InputError(f"--like takes the suite from {like}: leave out {suite}")
    points = measuring.stored_configs(like)[1]
    workload = workload or stored_workload(store.read_run(like), like)
    return load_testbed(testbed or str(like)), points, workload


def _conclude(results: Results) -> None:
    from offpath_bench.commands.plan import print_plan
    from offpath_paths.plan import make_plan
    from offpath_paths.plan_file import write_plan
    from offpath_plot.report import write_report

    if all(row["kind"] != "transfer" for row in results.rows):
        print_points([row for row in results.rows if row["status"] == "ok"])
    elif any(row["status"] == "ok" for row in results.rows):
        plan = make_plan(results, stored_workload(results.run, results.directory))
        write_plan(plan, results.directory / "plan.json")
        print_advice(conclude(results))
        print_plan(plan)
        print(printable(f"\nPlan:    {results.directory / 'plan.json'}"), flush=True)
    terminal.tell("Drawing the figures.")
    print(printable(f"Report:  {write_report(results)}"))


def run(
    suite: Annotated[
        str | None,
        typer.Argument(
            help="A built-in suite or a TOML file. Default: quick, or none with --workload."
        ),
    ] = None,
    testbed: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help=f"{TESTBEDS} Default: local."),
    ] = None,
    workload: WorkloadOption = None,
    out: OutOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Complete the run in --out, or else the latest.")
    ] = False,
    like: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Repeat that run: its suite, and its testbed by default."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print the points and the time that they need.")
    ] = False,
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Only measure: no plan, figures or report.")
    ] = False,
) -> None:
    """Measure a suite and what a workload needs, then write findings, a plan and a report."""
    wanted = load_workload(workload)
    if resume and (like or dry_run):
        raise InputError("--resume completes a run, and does not go with --like or --dry-run")
    if resume:
        directory = _resume(out, suite, testbed, wanted)
    else:
        machines, points, wanted = _configs(suite, testbed, like, wanted)
        if dry_run:
            print_dry_run(machines, points, wanted)
            return
        directory = out or new_directory(f"{machines.name}-{points.name}")
        with resumable(directory):
            measuring.measure(machines, points, directory, "run", wanted)
    results = Results(directory)
    reasons = Counter(row["reason"] for row in results.rows if row["status"] == "skipped")
    for reason, count in reasons.most_common(MAX_REASONS):
        terminal.tell(f"Skipped {count}: {reason}")
    if not no_report:
        _conclude(results)
    counts = Counter(str(row["status"]) for row in results.rows)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(printable(f"Results: {directory} ({tally})"))
    raise_if_failed(results)
