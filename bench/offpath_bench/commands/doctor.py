"""`offpath doctor`."""

import json
from collections import Counter
from dataclasses import asdict
from enum import Enum
from typing import Annotated

import typer

from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.commands.options import TestbedOption
from offpath_bench.doctor.examination import examine
from offpath_bench.fleet import open_fleet
from offpath_bench.testbed import load_testbed


class Format(str, Enum):
    table = "table"
    json = "json"


def doctor(
    testbed: TestbedOption = "local",
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.table,
) -> None:
    """Check every node and path, and say how to fix what is wrong. It changes nothing."""
    checks: list[dict[str, object]] = []
    with open_fleet(load_testbed(testbed)) as fleet:
        for subject, check in examine(fleet):
            if output is Format.table:
                if not checks or checks[-1]["subject"] != subject:
                    print(printable(subject))
                line = f"  {check.level:8} {check.topic:14} {check}"
                print(printable(line.replace(" Fix (", f"\n{'':26}Fix (")), flush=True)
            checks.append({"subject": subject, **asdict(check)})
    if output is Format.json:
        print(json.dumps(checks, indent=2))
    levels = Counter(check["level"] for check in checks)
    terminal.tell(f"Failures: {levels['failure']}. Warnings: {levels['warning']}.")
    if levels["failure"]:
        raise typer.Exit(1)
