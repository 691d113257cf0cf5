"""`offpath pool`."""

import json
import logging
import re
import secrets
import time
from pathlib import Path
from typing import Annotated

import typer

from offpath import units
from offpath.errors import InputError, OffpathError
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.agent import Message
from offpath_bench.apps.packets import settings
from offpath_bench.commands import pool_options
from offpath_bench.commands.options import Flags, Layout, LayoutOption, add_flags, flag_of
from offpath_bench.pool import status as statuses
from offpath_bench.pool.client import Pool
from offpath_bench.pool.home import Charter, Home, usual_folder
from offpath_bench.pool.members import chosen_nodes
from offpath_bench.pool.records import Application, Wish
from offpath_bench.testbed import load_testbed

_log = logging.getLogger(__name__)
_MOST_SETTINGS_BYTES = 8 * 2**20

app = typer.Typer(no_args_is_help=True, help="Run packet pipelines on a pool of SmartNICs.")

PoolOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        envvar="OFFPATH_POOL",
        help="Its folder. Default: ~/.local/state/offpath/pool.",
    ),
]
_UP_FLAGS = {
    "testbed": "local, lab or a TOML file. Default: local.",
    **pool_options.TERMS_FLAGS,
    "etcd": "The URL of one to use. Default: the pool starts its own.",
    "quota": "TENANT=CORES, with commas: the most that a tenant's applications may have.",
    "program": "One with pipelines of your own, at this path on every node, to use instead.",
}
_WISH_FLAGS = {
    "target": "What it must carry, as 2M/s or 10Gb/s. Without one, a single core may do.",
    "replicas": pool_options.REPLICAS_HELP,
}
_OWN_FLAGS = {key: text for each in settings.FLAGS.values() for key, text in each.items()}
_SUBMIT_FLAGS = {
    "name": "Default: the pipeline's.",
    **_WISH_FLAGS,
    "tenant": 'Whose quota it counts against. Default: "default", which then needs one too.',
    "node": "Its gateway, where the input and the output are. Default: the pool's first.",
    **pool_options.TRAFFIC_FLAGS,
    "listen": "[ADDRESS:]PORT, as the input of a socket stage. The default address is loopback.",
    **_OWN_FLAGS,
}


def _home(folder: Path | None) -> Home:
    return Home(folder or usual_folder())


def _parse_url(text: str) -> str:
    if not re.fullmatch(r"https?://[^/@\s]+/?", text):
        raise ValueError("give one as http://HOST:PORT or https://HOST:PORT")
    return text


def _parse_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", text):
        raise ValueError("use up to 64 letters, digits, dots and dashes")
    return text


def _parse_target(text: str) -> dict[str, float]:
    if re.search(r"b(it)?/s|bps", text, re.IGNORECASE):
        return {"bytes_per_s": units.parse_bandwidth(text)}
    return {"packets_per_s": units.parse_rate(re.sub(r"(?i)pps\s*$", "/s", text))}


def _wish_in(flags: Flags) -> Wish:
    replicas = flags.value("replicas", pool_options.parse_counts) or {}
    return Wish(replicas=replicas, **flags.value("target", _parse_target) or {})


def _show(its: Message) -> None:
    print(printable("\n".join(statuses.as_lines(its))))


def up(pool: PoolOption = None, **typed: str | None) -> None:
    """Start a pool, or start again whatever of it is not running."""
    home, flags = _home(pool), Flags.among(typed, _UP_FLAGS)
    if home.exists:
        for key in flags.content:
            flags.refuse(key, f'there is a pool in {home.folder}. Run "offpath pool down" first.')
        Pool(home).revive()
    else:
        testbed, terms = (
            load_testbed(flags.value_or("testbed", str, "local")),
            pool_options.terms_in(flags),
        )
        terms.nodes = [node.name for node in chosen_nodes(testbed, terms.nodes)]
        terms.program = flags.value("program", lambda text: str(Path(text).absolute()))
        charter = Charter(
            id=secrets.token_hex(8),
            testbed=testbed.content,
            terms=terms,
            etcd=flags.value("etcd", _parse_url),
            quotas=flags.value("quota", pool_options.parse_counts) or {},
        )
        Pool.found(home, charter)
    status(pool)


def _settings_in(
    flags: Flags, pipeline: str, given: list[str], is_built_in: bool
) -> dict[str, str]:
    for key in sorted(flags.content.keys() & _OWN_FLAGS.keys()):
        if not is_built_in or key not in settings.FLAGS[pipeline]:
            flags.refuse(key, f"it is not for {pipeline}")
    for key in settings.NEEDED.get(pipeline, ()) if is_built_in else ():
        if key not in flags.content:
            raise InputError(f"{pipeline} needs {flag_of(key)}")
    if not all("=" in each for each in given):
        raise InputError("--set takes NAME=VALUE")
    found = settings.settings_of(pipeline, flags) if is_built_in else {}
    found |= dict(each.split("=", 1) for each in given)
    if len(json.dumps(found)) > _MOST_SETTINGS_BYTES:
        raise InputError(
            f"its rules and settings take more than {units.format_size(_MOST_SETTINGS_BYTES)}"
        )
    return found


def submit(
    pipeline: Annotated[str, typer.Argument(help=f"{', '.join(settings.FLAGS)}, or your own.")],
    pool: PoolOption = None,
    given: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A setting of your own pipeline. Repeatable."
        ),
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Until the input file ends; then remove it.")
    ] = False,
    **typed: str | None,
) -> None:
    """Profile a pipeline, find it cores for its target, and start it."""
    flags, client = Flags.among(typed, _SUBMIT_FLAGS), Pool(_home(pool))
    terms, members = client.home.charter.terms, client.view().members
    gateway = flags.value_or("node", str, terms.nodes[0])
    if gateway not in members:
        flags.refuse("node", f"{gateway} is not among the pool's nodes: {', '.join(members)}")
    if pipeline not in members[gateway].pipelines:
        raise InputError(
            f'there is no pipeline "{pipeline}", only {", ".join(members[gateway].pipelines)}'
        )
    source, sink = pool_options.traffic_in(flags, is_local=members[gateway].pid is not None)
    if pipeline == "load-balancer" and not terms.program and source["kind"] != "socket":
        raise InputError("load-balancer needs --listen")
    if wait and source["kind"] != "file":
        raise InputError("--wait needs a file as the --input, since no other ends")
    name, tenant = (
        flags.value_or("name", _parse_name, pipeline),
        flags.value_or("tenant", _parse_name, "default"),
    )
    if (quotas := client.view().quotas) and tenant not in quotas:
        flags.refuse("tenant", f"give one of those with a quota: {', '.join(quotas)}")
    its = Application(
        id=secrets.token_hex(8),
        pipeline=pipeline,
        gateway=gateway,
        tenant=tenant,
        input=source,
        output=sink,
        wish=_wish_in(flags),
    )
    said = client.submit(name, its, _settings_in(flags, pipeline, given or [], not terms.program))
    shown = statuses.of_application(client.view(), name, client.await_end(name) if wait else said)
    for warning in shown["warnings"]:
        _log.warning("%s", warning)
    if wait:
        client.remove(name)
    _show(shown)
    if shown.get("failure"):
        raise OffpathError(f"{name} has failed: {shown['failure']}")


def scale(name: str, pool: PoolOption = None, **typed: str | None) -> None:
    """Give a running application another target. If that cannot be met, it stays as it is."""
    flags, client = Flags.among(typed, _WISH_FLAGS), Pool(_home(pool))
    if not flags.content:
        raise InputError("give --target, --replicas or both")
    began = time.monotonic_ns()
    said = client.scale(name, _wish_in(flags))
    terminal.tell(f"Rescaled in {units.format_duration(time.monotonic_ns() - began)}.")
    _show(statuses.of_application(client.view(), name, said))


def status(pool: PoolOption = None, layout: LayoutOption = Layout.table) -> None:
    """Show the nodes, and each application's cores and counts."""
    its = statuses.of_pool(Pool(_home(pool)))
    if layout is Layout.json:
        print(json.dumps(its, indent=1))
        return
    cells = [
        [node["name"], str(len(node["cores"])), ", ".join(each or "-" for each in node["cores"])]
        for node in its["nodes"]
    ]
    cells += [[name, "lost", ""] for name in its["lost_nodes"]]
    terminal.print_table(("node", "cores", "used by"), cells)
    if not its["leader"]:
        _log.warning('No controller leads. If that lasts, run "offpath pool up".')
    for application in its["applications"]:
        print()
        _show(application)


def down(
    name: Annotated[str | None, typer.Argument(help="An application. Default: the pool.")] = None,
    pool: PoolOption = None,
) -> None:
    """End an application or the whole pool. The packets that are inside still go out."""
    client = Pool(_home(pool))
    try:
        view = client.view()
        for each in [name] if name else view.applications:
            said = client.remove(each)
            _show(statuses.of_application(view, each, said) | {"capacity_per_s": None})
    except OffpathError as error:
        if name:
            raise
        _log.warning("The applications are cut off: %s", error)
    if not name:
        client.dissolve()


for command, helps in ((up, _UP_FLAGS), (submit, _SUBMIT_FLAGS), (scale, _WISH_FLAGS)):
    add_flags(command, helps, str | None)
for each in (up, submit, scale, status, down):
    app.command()(terminal.interruptible()(each))
