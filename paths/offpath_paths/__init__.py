"""Turns results into decisions. `plan_for`, `load_plan` and `Plan` are public."""

from os import PathLike
from pathlib import Path

from offpath.results import Results
from offpath_paths.plan import make_plan
from offpath_paths.plan_file import load_plan
from offpath_paths.plan_format import Plan
from offpath_paths.planning.workload import read_workload

__all__ = ["Plan", "load_plan", "plan_for"]


def plan_for(
    directory: str | PathLike[str], workload: str | PathLike[str] | dict[str, object] | None = None
) -> Plan:
    """The plan for a results directory, and for a workload's file or its contents.

    Raises `offpath.InputError` if an input is wrong or the workload cannot be served.
    """
    return make_plan(
        Results(Path(directory)), None if workload is None else read_workload(workload)
    )
