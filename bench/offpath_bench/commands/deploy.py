"""`offpath deploy`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from offpath.errors import InputError, OffpathError, suggest
from offpath_bench import terminal
from offpath_bench.agent_location import APPS, MICRO, app_program
from offpath_bench.commands.options import TestbedOption
from offpath_bench.fleet import reachable
from offpath_bench.launcher import NodeError, kill_scripts
from offpath_bench.testbed import Node, load_testbed

_AT_ONCE = 8


def deploy(
    testbed: TestbedOption = "local",
    only: Annotated[
        list[str] | None, typer.Option("--node", metavar="NAME", help="Default: all of them.")
    ] = None,
    build: Annotated[
        bool, typer.Option("--build", help="Build an agent even where a copy would run.")
    ] = False,
    app: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Also that application: {', '.join(APPS)}. Repeatable."),
    ] = None,
) -> None:
    """Put a matching agent on each node. A node needs neither root nor internet."""
    from offpath_bench.deploying import deploy_to, require_built

    machines = load_testbed(testbed)
    for name in set(only or ()) - machines.nodes.keys():
        raise InputError(f'--node: there is no "{name}". {suggest(name, machines.nodes)}')
    apps = list(dict.fromkeys(app or ()))
    for name in set(apps) - set(APPS):
        raise InputError(f'--app: there is no "{name}". {suggest(name, APPS)}')
    require_built(apps)
    blanks = ["-"] * (3 + len(apps))

    def row_for(node: Node) -> list[str]:
        if not node.launcher:
            return [node.name, "local", *blanks]
        try:
            done = deploy_to(node, machines.timeout_s, build, terminal.tell, apps)
        except NodeError as error:
            terminal.tell(f"failed: {error}")
            return [node.name, "failed", *blanks]
        for remark in done.remarks:
            terminal.tell(f"warning: {node}: {remark}")
        micro = "yes" if done.has_micro else "no"
        return [node.name, done.method, ",".join(done.transports), micro, *done.apps, done.path]

    with reachable(machines) as booted, ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            rows = list(
                pool.map(row_for, (booted.nodes[n] for n in dict.fromkeys(only or booted.nodes)))
            )
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            kill_scripts()
    header = ("node", "agent", "transports", MICRO, *map(app_program, apps), "path")
    terminal.print_table(header, rows)
    if failed := [name for name, method, *_ in rows if method == "failed"]:
        lacking = "not everything" if apps else "no agent"
        raise OffpathError(f"{lacking} was put on {', '.join(failed)}")
