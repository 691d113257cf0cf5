"""The `offpath` command: its subcommands, and how their failures become exit codes."""

import logging
import os
import signal
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from offpath.errors import InputError, OffpathError
from offpath_bench import terminal
from offpath_bench.commands import (
    app_active,
    app_actor_runtime,
    app_actors,
    app_kvs,
    app_packets,
    app_replication,
    bench,
    compare,
    compile,
    crosscheck,
    deploy,
    doctor,
    explore,
    findings,
    imports,
    init,
    merge,
    plan,
    plot,
    pool,
    run,
    show,
    validate,
)
from offpath_bench.commands.app import app as applications

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (init.init, deploy.deploy, doctor.doctor, run.run, bench.bench, explore.explore):
    app.command()(terminal.interruptible()(command))
app.command()(terminal.interruptible()(crosscheck.crosscheck))
app.command()(show.show)
app.command()(merge.merge)
app.add_typer(imports.app, name="import")
app.command()(findings.findings)
app.command()(compare.compare)
app.command()(terminal.interruptible()(plan.plan))
app.command()(terminal.interruptible()(validate.validate))
app.command()(plot.plot)
app.command()(compile.compile)
for application in (
    *(app_kvs.kvs, app_replication.replication),
    *(app_actors.paxos_kv, app_actors.transactions, app_actors.analytics),
    *(app_actor_runtime.scheduler, app_actor_runtime.migration),
    *(app_active.hash_table, app_active.btree, app_active.steering),
):
    applications.command()(application)
for packet_application in app_packets.COMMANDS:
    applications.command()(packet_application)
app.add_typer(applications, name="app")
app.add_typer(pool.app, name="pool")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"offpath {version('offpath')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure every path through a SmartNIC, then let your application take the best one."""


def main() -> None:
    logging.basicConfig(handlers=[terminal.WarningHandler()], level=logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="offpath")
    except (OffpathError, OSError) as error:
        terminal.tell(f"offpath: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        if os.environ.get("OFFPATH_DEBUG"):
            raise
        terminal.tell(f"offpath: internal error: {error!r}. OFFPATH_DEBUG=1 shows where.")
        sys.exit(1)
