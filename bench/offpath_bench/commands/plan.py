"""`offpath plan`."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

import typer

from offpath.results import Results
from offpath.text import printable
from offpath_bench import terminal
from offpath_paths import plan_summary
from offpath_paths.plan import make_plan, write_plan
from offpath_paths.plan_format import Advice, Plan

_MAX_ROWS = 36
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


def print_plan(plan: Plan) -> None:
    for sentence in plan_summary.headline(plan):
        print(printable(sentence))
    if plan.advice:
        _print_advice(plan)
    for note in (*plan.notes, f"Latencies are full round trips. {plan.notice}"):
        print(printable(note))


def plan(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the plan, with its evidence, as JSON."),
    ] = None,
) -> None:
    """Recommend a transport for each path, op and size range."""
    made = make_plan(Results(directory))
    if out is not None:
        write_plan(made, out)
    print_plan(made)
    if out is not None:
        terminal.tell(f"Plan: {out}")
