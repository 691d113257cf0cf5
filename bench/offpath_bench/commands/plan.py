"""`offpath plan`."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from offpath import store
from offpath.errors import InputError, OffpathError
from offpath.results import Results
from offpath.text import printable
from offpath_bench import measuring, terminal
from offpath_bench.commands.options import PLAN_TESTBED, WorkloadOption, load_workload
from offpath_bench.config_file import builtin_names
from offpath_bench.testbed import Testbed, load_testbed
from offpath_bench.workloads import checking
from offpath_paths import explanation_tables, plan_summary
from offpath_paths.plan import make_plan
from offpath_paths.plan_file import load_plan, write_plan
from offpath_paths.plan_format import Advice, Explanation, Plan
from offpath_paths.planning.workload import stored_workload

_MAX_ROWS = 36
_VERDICTS = {True: "fits", False: "differs", None: "not run"}
_MARKS = dict(zip(plan_summary.CAUTIONS, "*?+!", strict=True))


def _marks(advice: Advice) -> str:
    return "".join(_MARKS[caution] for caution in plan_summary.cautions(advice))


def _cells(advice: Advice | None) -> list[str]:
    if advice is None:
        return ["", "", ""]
    return [
        f"{advice.transport}{_marks(advice)} {plan_summary.size_range(advice)}",
        plan_summary.best_figure(advice),
        plan_summary.lead(advice).replace("x to ", "-"),
    ]


def _lines(plan: Plan) -> Iterator[tuple[plan_summary.Job, Advice | None, Advice | None]]:
    for job in plan_summary.jobs(plan):
        for latency, throughput in zip_longest(job.latency, job.throughput):
            yield job, latency, throughput


def _print_advice(plan: Plan) -> None:
    lines = list(_lines(plan))
    shown = lines[:_MAX_ROWS]
    header = ["path", "op", "for latency", "lowest", "lead", "for throughput", "peak", "lead"]
    print()
    terminal.print_table(
        [*header, "origin" if any(job.origin for job, _, _ in shown) else ""],
        [[job.path, job.op, *_cells(a), *_cells(b), job.origin] for job, a, b in shown],
    )
    if len(lines) > len(shown):
        print(f"... and {len(lines) - len(shown):,} more rows, which the plan file holds.")
    print()
    used = "".join(_marks(advice) for _, *both in shown for advice in both if advice)
    if used:
        meanings = (f"{mark} {caution}" for caution, mark in _MARKS.items() if mark in used)
        print(f"At some sizes: {', '.join(meanings)}.")


def _print_explanation(plan: Plan, explanation: Explanation) -> None:
    print(printable("\n".join((*explanation.summary, ""))))
    terminal.print_table(explanation_tables.RANKING_HEADER, explanation_tables.ranking(plan))
    print()
    uses = explanation_tables.arithmetic(plan, explanation)
    terminal.print_table(explanation_tables.USE_HEADER, uses)
    lines = ["", explanation_tables.bottleneck(explanation), *explanation.sensitivities]
    lines += [*explanation_tables.warnings(explanation), plan.notice]
    print(printable("\n".join(lines)))


def print_plan(plan: Plan) -> None:
    if plan.explanation:
        _print_explanation(plan, plan.explanation)
        return
    for sentence in plan_summary.headline(plan):
        print(printable(sentence))
    if plan.advice:
        _print_advice(plan)
    for note in (*plan.notes, f"Latencies are full round trips. {plan.notice}"):
        print(printable(note))


def testbed_for(plan: Plan, named: str | None, beside: Path) -> Testbed:
    """`beside` is where results may lie whose testbed is the plan's."""
    if named:
        return load_testbed(named)
    if (beside / store.RUN_FILE).is_file() and store.read_run(beside).testbed:
        return load_testbed(str(beside))
    if plan.testbed not in builtin_names("testbeds"):
        raise InputError("name the testbed with --testbed: the plan's is not a built-in one")
    return load_testbed(plan.testbed)


def _check(file: Path, testbed: str | None, directory: Path | None) -> None:
    plan = load_plan(file)
    if not plan.basis:
        raise InputError(f"{file}: basis: it is empty, so there is nothing to measure again")
    paths = {checking.point_of(each)["path"] for each in plan.basis}
    with measuring.fleet_on(testbed_for(plan, testbed, directory or file.parent), paths) as fleet:
        lines = [*checking.compare_facts(plan, fleet), *checking.measure_again(plan, fleet)]
    cells = [[_VERDICTS[each.fits], *each[1:]] for each in lines]
    terminal.print_table(["", "what", "in the plan", "now"], cells)
    if misfits := sum(not each.fits for each in lines):
        raise OffpathError(
            f"{file} no longer fits: {misfits} of {len(lines)} differ or could not be run."
        )
    print(printable(f"\n{file} still fits. {plan.notice}"))


def plan(
    directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="A results directory.")
    ] = None,
    workload: WorkloadOption = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the plan, with its evidence, as JSON."),
    ] = None,
    check: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Instead, say whether that plan still fits the testbed."),
    ] = None,
    testbed: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help=f"For --check. {PLAN_TESTBED}")
    ] = None,
) -> None:
    """Divide a workload among its alternatives, and advise on each path, op and size range."""
    if check and (workload or out):
        raise InputError("--check makes no plan, and does not go with --workload or --out")
    if check:
        _check(check / "plan.json" if check.is_dir() else check, testbed, directory)
        return
    if directory is None or testbed:
        raise InputError("give a results directory, or --check FILE. --testbed is for --check.")
    wanted, results = load_workload(workload), Results(directory)
    made = make_plan(results, wanted or stored_workload(results.run, directory))
    if out is not None:
        write_plan(made, out)
    print_plan(made)
    if out is not None:
        terminal.tell(f"Plan: {out}")
