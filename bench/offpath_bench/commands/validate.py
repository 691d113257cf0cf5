"""`offpath validate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from offpath import provenance, store
from offpath.columns import PARAMETER_BY_KEY
from offpath.errors import InputError, OffpathError
from offpath.records import Run
from offpath.results import Results
from offpath.tables import Table
from offpath.text import printable
from offpath_bench import measuring, terminal
from offpath_bench.commands.options import PLAN_TESTBED, Flags, Layout, LayoutOption, OutOption
from offpath_bench.commands.plan import testbed_for
from offpath_bench.commands.run import new_directory
from offpath_bench.sweep import Sweeper
from offpath_bench.workloads.validation import Named, Validator, grid_of
from offpath_paths import validation_format
from offpath_paths.atomic_file import replace_file
from offpath_paths.plan_file import load_plan
from offpath_paths.plan_format import Baseline, Plan
from offpath_paths.planning.workload import parse_workload
from offpath_paths.validation_format import Validation

_NAMES = {"best-single": "best single:", "no-offload": "no offload:", "only": "only"}


def _trials(plan: Plan, grid: int | None) -> Iterator[tuple[str, str, Named, Baseline | None]]:
    own = {r.name: {a.name: a.share for a in r.alternatives if a.share} for r in plan.requests}
    yield "plan", "the plan", own, None
    seen = [own]
    for each in plan.explanation.baselines if plan.explanation else ():
        if each.shares.keys() != own.keys():
            raise InputError(f'the plan\'s baseline "{each.name}" has other classes than the plan')
        if each.shares not in seen:
            seen.append(each.shares)
            yield each.kind, f"{_NAMES[each.kind]} {each.name}", each.shares, each
    for shares in (each for each in (grid_of(plan, grid) if grid else ()) if each not in seen):
        parts = (
            " + ".join(f"{s:.0%} {name}" for name, s in each.items()) for each in shares.values()
        )
        yield "grid", "; ".join(parts), shares, None


def validate(
    plan_file: Annotated[
        Path, typer.Argument(metavar="PLAN", help="A workload's plan, or results that hold one.")
    ],
    testbed: Annotated[str | None, typer.Option(metavar="NAME|FILE", help=PLAN_TESTBED)] = None,
    grid: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100, help="Also measure every split in steps of 1/N."),
    ] = None,
    duration: Annotated[str, typer.Option(metavar="TIME", help="Of each measurement.")] = "200ms",
    output: LayoutOption = Layout.table,
    out: OutOption = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Draw no figure.")] = False,
) -> None:
    """Run a plan's workload under it and under each single alternative: predicted and measured."""
    duration_ns = Flags({"duration": duration}, "").value(
        "duration", PARAMETER_BY_KEY["duration"].parse
    )
    file = plan_file / "plan.json" if plan_file.is_dir() else plan_file
    plan = load_plan(file)
    if not plan.workload or not plan.requests:
        raise InputError(
            f'{file} has no workload. Make one that has with "offpath plan --workload".'
        )
    workload = parse_workload(Table(plan.workload, str(file), "workload."))
    machines, trials = testbed_for(plan, testbed, file.parent), list(_trials(plan, grid))
    directory = out or new_directory(f"{machines.name}-validate")
    store.require_unused(directory)
    paths = {step.path for r in plan.requests for a in r.alternatives for step in a.steps}
    done = []
    with measuring.fleet_on(machines, paths) as fleet:
        run = Run(origin="validate", testbed=machines.content, nodes=measuring.machines_of(fleet))
        with store.create(directory, run) as writer:
            sweeper = Sweeper(fleet, run.id, writer)
            validator = Validator(
                fleet, sweeper, plan, workload.limits.cores, int(duration_ns or 0)
            )
            for number, each in enumerate(trials, 1):
                terminal.tell(f"{number}/{len(trials)}: {each[1]}")
                try:
                    done.append(validator.trial(*each))
                except OffpathError as error:
                    raise type(error)(f"{error}\nThe points so far are in {directory}.") from None
    results = Results(directory)
    notice = provenance.notice_for_rows(results.rows)
    found = Validation(
        objective=workload.objective, notice=notice, plan_notice=plan.notice, trials=done
    )
    text = found.model_dump_json(indent=1)
    replace_file(directory / validation_format.FILE, f"{text}\n".encode())
    if output is Layout.json:
        print(text)
    else:
        terminal.print_table(validation_format.HEADER, found.cells())
        print(printable("\n".join(("", *found.verdicts(), notice))), flush=True)
    if not no_report:
        from offpath_plot.validation_page import write_validation

        terminal.tell(f"Report: {write_validation(results, found)}")
    terminal.tell(f"Results: {directory}")
