"""`offpath bench`: a suite given as flags, which derive from the declared parameters."""

import itertools
import logging
from typing import Annotated, Any

import typer

from offpath.columns import PARAMETER_BY_COLUMN, PARAMETER_BY_KEY
from offpath.errors import InputError
from offpath.results import Results
from offpath_bench import measuring, terminal
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags, flag_of
from offpath_bench.commands.run import new_directory, raise_if_failed, resumable
from offpath_bench.expansion import paths_in
from offpath_bench.point_table import print_points
from offpath_bench.request import inapplicable
from offpath_bench.suite import DEFAULT_REPEAT, REQUIRED_KEYS, Suite, parse_suite
from offpath_bench.testbed import load_testbed, missing_role

_log = logging.getLogger(__name__)


def _warn_of_unused(suite: Suite) -> None:
    axes = suite.sweeps[0].axes
    cases = itertools.product(axes["op"], axes["mode"], axes.get("transport", ["rdma"]))
    unused = [
        inapplicable(axes | {"op": o, "mode": m, "transport": t, "path": "client"})
        for o, m, t in cases
    ]
    for column, reason in unused[0].items():
        if all(column in each for each in unused) and axes[column] != [1]:
            _log.warning("%s is not used: %s", flag_of(PARAMETER_BY_COLUMN[column].key), reason)


def _settings_in(typed: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in typed.replace(",", " ").split()]
    if not pairs or not all(key and value for key, _, value in pairs):
        raise InputError(f"--with takes settings such as 'path=client-soc op=write', not '{typed}'")
    return {key.lower().replace("-", "_"): value for key, _, value in pairs}


def bench(
    testbed: TestbedOption = "local",
    repeat: Annotated[
        str, typer.Option(metavar="N", help="Repetitions of each point, interleaved.")
    ] = str(DEFAULT_REPEAT),
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Kept with each point.")] = None,
    beside: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="'KEY=VALUE ...'",
            help="Another point to run at the same time, as in 'path=client-soc op=write'. It "
            "takes the rest from the other flags. Repeatable.",
        ),
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="SHARES", help="With --with: also hold each point at these loads."),
    ] = None,
    out: OutOption = None,
    **flags: list[str] | None,
) -> None:
    """Measure chosen points. Each parameter takes a list: --size 64,4KiB --op read,write."""
    content: dict[str, Any] = {
        key: [value for text in texts for value in text.split(",")]
        for key, texts in flags.items()
        if texts
    }
    content |= {"repeat": repeat} | ({"label": label} if label else {})
    if beside:
        shares = {"split": split.split(",")} if split else {}
        content["mix"] = [{"point": [{}, *map(_settings_in, beside)], **shares}]
    elif split:
        raise InputError("--split divides the load between the points of a mix: add --with")
    suite, machines = parse_suite("bench", Flags(content, "")), load_testbed(testbed)
    for path in sorted(paths_in(suite, machines.roles)):
        if problem := missing_role(machines, path):
            raise InputError(f"--path {path}: {problem}")
    if not beside:
        _warn_of_unused(suite)
    directory = out or new_directory(f"{machines.name}-bench")
    with resumable(directory):
        measuring.measure(machines, suite, directory, "bench")
    results = Results(directory)
    print_points(results.rows)
    terminal.tell(f"Results: {directory}")
    raise_if_failed(results)


_HELPS = {k: p.help + " Required." * (k in REQUIRED_KEYS) for k, p in PARAMETER_BY_KEY.items()}
add_flags(bench, _HELPS, list[str] | None, first=True)
