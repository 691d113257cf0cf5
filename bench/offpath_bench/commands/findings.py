"""`offpath findings`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from offpath import provenance, units
from offpath.results import Results
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.commands.options import Layout, LayoutOption
from offpath_paths.findings import peak_table
from offpath_paths.findings.conclusions import Origin, conclude
from offpath_paths.findings.finding import Finding

_MAX_BRIEF = 24


def _heading(finding: Finding) -> str:
    subject = f"{finding.path} {finding.transport} {finding.op}"
    against = f", against {finding.against}" if finding.against else ""
    return f"{finding.kind}: {subject} {units.format_size(finding.size_bytes)}{against}"


def print_advice(origins: Sequence[Origin]) -> None:
    """A line for each finding."""
    found = [each for origin in origins for each in origin.findings]
    for each in found[:_MAX_BRIEF]:
        print(printable(f"{each.kind:<14}  {each.path} {each.transport}: {each.advice}"))
    if len(found) > _MAX_BRIEF:
        print(f"... and {len(found) - _MAX_BRIEF:,} more findings.")
    print("" if found else "No findings.\n")


def _print_origin(origin: Origin) -> None:
    for each in origin.findings:
        lines = (_heading(each), each.evidence, each.advice, each.reproduce)
        print(printable("\n  ".join(lines)), end="\n\n")
    if not origin.findings:
        print("No findings.\n")
    terminal.print_table(peak_table.HEADER, [peak_table.cells(peak) for peak in origin.peaks])
    print(printable("\n".join(("", *origin.notes, origin.notice))))


def findings(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")],
    output: LayoutOption = Layout.table,
) -> None:
    """State what results show, with the evidence, advice, and each path's peaks."""
    results = Results(directory)
    origins = conclude(results)
    if output is Layout.json:
        print(json.dumps([f.model_dump() for each in origins for f in each.findings], indent=1))
        for note in (note for origin in origins for note in origin.notes):
            terminal.tell(note)
        terminal.tell(provenance.notice_for_rows(results.rows))
        return
    for number, origin in enumerate(origins):
        if len(origins) > 1:
            print(printable(f"{chr(10) * bool(number)}== {origin.name} ==\n"))
        _print_origin(origin)
    if not origins:
        print("No findings: no transfer point has figures.")
