"""What the tables of the applications' workloads have in common."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from offpath import words
from offpath.columns import parse_flag
from offpath.parameter import Parameter
from offpath.tables import Table

#: In the order of preference.
TRANSPORTS = ("emu-rdma", "shm", "rdma", "tcp")

TRANSPORT = Parameter(
    "transport",
    "transport",
    partial(words.parse_word, valid=TRANSPORTS),
    "Of every path: shm, tcp or rdma.",
)
DMA = Parameter("dma", "dma", parse_flag, "Whether the SoC may reach the host by DMA.")


def given_in(table: Table, declared: Iterable[Parameter]) -> dict[str, Any]:
    """By column."""
    by_key = {str(each.key): each for each in declared}
    table.allow(by_key)
    return {by_key[key].column: table.value(key, by_key[key].parse) for key in table.content}


def as_table(settings: object, declared: Iterable[Parameter]) -> dict[str, Any]:
    values = {str(each.key): getattr(settings, each.column) for each in declared}
    return {key: value for key, value in values.items() if value is not None}


def spelt_out(
    table: Table, app: str, requests: list[dict[str, Any]], limits: Mapping[str, int]
) -> Table:
    """The workload with these in place of the application's table."""
    if "request" in table.content:
        table.refuse("request", f"[{app}] gives the requests: leave out one or the other")
    content = {key: value for key, value in table.content.items() if key != app}
    content |= {"request": requests, "limits": {**table.table("limits").content, **limits}}
    return Table(content, table.file, table.prefix)
