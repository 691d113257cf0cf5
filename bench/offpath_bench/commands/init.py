"""`offpath init`."""

import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from offpath import words
from offpath.errors import InputError
from offpath_bench import terminal
from offpath_bench.discovery import assign_roles, draft_testbed, look_at

_TIMEOUT_S = 60


def _parse(argument: str) -> tuple[tuple[str, ...], str | None]:
    """The launcher, and the role if one is given."""
    named = re.fullmatch(r"(\w+)=(.*)", argument, re.DOTALL)
    try:
        role = words.parse_role(named[1]) if named else None
        launcher = shlex.split(named[2] if named else argument)
    except ValueError as error:
        raise InputError(f"{argument}: {error}") from None
    if not launcher or launcher[0].startswith("-"):
        raise InputError(f'"{argument}" is not a host name, a launcher or "local"')
    if launcher == ["local"]:
        return (), role
    return ("ssh", *launcher) if len(launcher) == 1 else tuple(launcher), role


def init(
    nodes: Annotated[
        list[str],
        typer.Argument(
            metavar="[ROLE=]NODE...",
            help='A name for ssh, a launcher in quotes, or "local": client=c1 host=server '
            'soc="ssh -J server ubuntu@192.168.100.2"',
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")] = Path("testbed.toml"),
) -> None:
    """Write a testbed file from what is found on the nodes. It changes nothing on them."""
    wanted = [_parse(argument) for argument in nodes]
    if out.exists():
        raise InputError(f"{out} already exists, and is never overwritten. Choose another --out.")
    if not out.parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}")
    machines = [look_at(launcher, role, _TIMEOUT_S) for launcher, role in wanted]
    try:
        assign_roles(machines)
    except ValueError as error:
        raise InputError(str(error)) from None
    counts = Counter(found.role for found in machines)
    if len(counts) < 2 or any(count > 1 for role, count in counts.items() if role != "client"):
        found = ", ".join(str(each.role) for each in machines)
        raise InputError(
            f"the roles are {found}. A testbed needs two different ones, and only client may have "
            "several nodes. Name each, as in host=NAME."
        )
    for hostname, count in Counter(each.hostname for each in machines).items():
        if count > 1:
            terminal.tell(f'warning: {count} nodes are called "{hostname}", and may be one machine')
    for each in machines:
        if each.ports and not each.active:
            terminal.tell(f"warning: no RDMA port of {each.hostname} is active")
    text = draft_testbed(machines)
    with out.open("x", encoding="utf-8") as file:
        file.write(text)
    choose = ' Settle the lines marked "CHOOSE".' if "# CHOOSE" in text else ""
    terminal.tell(f"Wrote {out}.{choose} Next: offpath deploy --testbed {shlex.quote(str(out))}")
