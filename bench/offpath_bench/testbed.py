"""Testbeds: the nodes of a run, and how to reach each."""

import ipaddress
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from offpath import store, units, words
from offpath.columns import parse_count, parse_flag, parse_share
from offpath.errors import InputError
from offpath.tables import Table, within
from offpath_bench.card_model import CardModel, card_of
from offpath_bench.config_file import builtin_names, read_config

MAX_CPU = 1023
MAX_NODES = 256
DEFAULT_TIMEOUT_S = 10.0
_TOP_KEYS = ("name", "transports", "timeout", "impair", "card_model")


@dataclass(frozen=True)
class Node:
    name: str
    #: With its card's number from the second on: `host`, `host2`.
    role: str
    launcher: tuple[str, ...] = ()
    agent: str | None = None
    cpus: tuple[int, ...] | None = None
    #: The lab guest that it runs in.
    guest: str | None = None
    #: What the agent passes to its endpoints: `address`, `device` and so on.
    endpoint: dict[str, str | int] = field(default_factory=dict, hash=False)
    dma_device: str | None = None
    dpdk_device: str | None = None
    allow_management_link: bool = False

    def __str__(self) -> str:
        return self.role if self.name == self.role else f"{self.role} ({self.name})"


@dataclass(frozen=True)
class Testbed:
    name: str
    #: By name. Only clients share a role.
    nodes: dict[str, Node]
    #: None for all that both ends of a path have.
    transports: tuple[str, ...] | None
    timeout_s: float
    impair: dict[str, float]
    #: The file's contents, which `run.json` keeps.
    content: dict[str, Any]
    card: CardModel | None = None

    @property
    def slowdown(self) -> float:
        """How many times slower than real time its figures' clock runs."""
        return self.card.slowdown if self.card else 1

    @property
    def roles(self) -> list[str]:
        return list(dict.fromkeys(node.role for node in self.nodes.values()))

    def with_role(self, role: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.role == role]

    def ends(self, path: str, clients: int | None = None) -> list[Node]:
        """The initiators, then the target. Of several clients, only the first is ever a target."""
        initiator, target = path.split("-")
        return [*self.with_role(initiator)[:clients], *self.with_role(target)[:1]]


def _count(low: int, high: int) -> Any:
    return within(low, high, parse_count, f"{low} to {high}")


def _parse_address(text: str) -> str:
    try:
        address = ipaddress.ip_address(text.strip())
    except ValueError:
        raise ValueError(f'"{text}" is not a numeric IP address, such as 192.0.2.1') from None
    if address.is_unspecified or address.is_multicast:
        raise ValueError(f'"{text}" does not name one interface. Give the data-path address.')
    return str(address)


def parse_cpu_list(text: str) -> list[int]:
    """CPUs as Linux lists them: `2,4-7`."""
    cpus: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,4})(?:\s*-\s*(\d{1,4}))?\s*", part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_CPU:
            raise ValueError(f'"{text}" is not a list of CPUs up to {MAX_CPU}, such as "2,4-7"')
        cpus += range(int(match[1]), int(match[2] or match[1]) + 1)
    return cpus


_ENDPOINT_KEYS: dict[str, Callable[[str], str | int]] = {
    "address": _parse_address,
    "device": str.strip,
    "port": _count(1, 255),
    "gid_index": _count(0, 255),
    "traffic_class": _count(0, 255),
    "service_level": _count(0, 15),
}
_NODE_KEYS: dict[str, Callable[[str], str | bool]] = {
    "dma_device": str.strip,
    "dpdk_device": str.strip,
    "allow_management_link": parse_flag,
}
_IMPAIR_KEYS: dict[str, Callable[[str], float]] = {
    "delay": within(0, 1e9, lambda text: round(units.parse_duration(text)), "0 to 1s"),
    "bandwidth": within(1e3, 1e12, units.parse_bandwidth, "1kB/s to 1000GB/s"),
    "rate": within(1, 1e9, units.parse_rate, "1/s to 1G/s"),
    "loss": within(0, 1, parse_share, "0% to 100%"),
    "seed": parse_count,
}


def _read_keys(table: Table, parsers: dict[str, Callable[[str], Any]]) -> dict[str, Any]:
    return {key: table.value(key, parse) for key, parse in parsers.items() if key in table.content}


def _read_role(name: str, table: Table) -> str:
    role = table.value("role", words.parse_role)
    if role is None:
        try:
            role = words.parse_role(name)
        except ValueError as error:
            table.refuse("role", f"missing, and the node's name does not give it: {error}")
    card = table.value("card", _count(1, 99))
    if card is None or card == 1:
        return role
    if role not in ("host", "soc", f"host{card}", f"soc{card}"):
        table.refuse("card", f"does not fit the role {role}: only a host or a soc has a card")
    return f"{role.rstrip('0123456789')}{card}"


def _read_node(name: str, table: Table) -> Node:
    for key in table.content.keys() & _TOP_KEYS:
        table.refuse(key, "this key belongs at the top of the file, before any [nodes.NAME]")
    table.allow(
        ("role", "card", "launcher", "agent", "cpus", "guest", *_ENDPOINT_KEYS, *_NODE_KEYS)
    )
    if isinstance(table.content.get("launcher"), list):
        launcher = table.values("launcher", str) if table.content["launcher"] else []
    else:
        launcher = table.value("launcher", shlex.split)
    guest = table.value("guest", partial(words.parse_word, valid=("client", "server")))
    if guest and (launcher or "address" in table.content):
        table.refuse("guest", "the lab gives a guest its launcher and address; leave those out")
    cpus = table.values("cpus", parse_cpu_list)
    return Node(
        name=name,
        role=_read_role(name, table),
        launcher=tuple(launcher or ()),
        agent=table.value("agent", str),
        cpus=tuple(dict.fromkeys(cpu for part in cpus for cpu in part)) if cpus else None,
        guest=guest,
        endpoint=_read_keys(table, _ENDPOINT_KEYS),
        **_read_keys(table, _NODE_KEYS),
    )


def _read_nodes(listed: Table) -> Iterator[Node]:
    """`[[nodes.client]]` may be repeated, and gives client-1, client-2 and so on."""
    for name, content in listed.content.items():
        if not isinstance(content, list):
            yield _read_node(name, listed.table(name))
            continue
        for number, each in enumerate(content, 1):
            node = _read_node(name, Table(each, listed.file, f"{listed.prefix}{name}[{number}]."))
            yield replace(node, name=f"{name}-{number}")


def _require_emulable(table: Table, nodes: dict[str, Node]) -> None:
    if table.content.get("impair"):
        table.refuse("impair", "an emulated card cannot be impaired: change its card file")
    for node in nodes.values():
        if node.launcher or node.guest or node.role not in words.ROLES:
            problem = "an emulated card's nodes run on this machine, and there is one card"
            table.table("nodes").refuse(node.name, problem)


def parse_testbed(default_name: str, table: Table) -> Testbed:
    table.allow((*_TOP_KEYS, "nodes"))
    listed = table.table("nodes")
    nodes: dict[str, Node] = {}
    for node in _read_nodes(listed):
        for other in nodes.values():
            if other.name == node.name:
                listed.refuse(node.name, "two nodes have this name")
            if other.role == node.role != "client":
                problem = f'has the role {node.role}, and so has "{other.name}"'
                listed.refuse(node.name, f"{problem}. Only clients may be several.")
        nodes[node.name] = node
        if len(nodes) > MAX_NODES:
            table.refuse("nodes", f"the limit is {MAX_NODES}")
    if len({node.role for node in nodes.values()}) < 2:
        table.refuse("nodes", "a testbed needs two or more, such as [nodes.client], [nodes.host]")
    impair = table.table("impair")
    impair.allow(_IMPAIR_KEYS)
    transports = table.values("transports", parse_known_transport)
    timeout_ns = table.value("timeout", within(1e9, 3600e9, units.parse_duration, "1s to 1h"))
    name = table.value("name", str) or default_name
    if card := card_of(table):
        _require_emulable(table, nodes)
    return Testbed(
        name=name,
        nodes=nodes,
        transports=tuple(dict.fromkeys(transports)) if transports else None,
        timeout_s=timeout_ns / 1e9 if timeout_ns else DEFAULT_TIMEOUT_S,
        impair=_read_keys(impair, _IMPAIR_KEYS),
        content={**table.content, "name": name} | ({"card_model": card.content} if card else {}),
        card=card,
    )


def parse_known_transport(text: str) -> str:
    """What is to be measured must be known, although results may name any transport."""
    return words.parse_word(text, words.TRANSPORTS)


def load_testbed(name_or_file: str) -> Testbed:
    """A results directory gives the testbed that it was measured on."""
    directory = Path(name_or_file)
    if name_or_file not in builtin_names("testbeds") and directory.is_dir():
        run = store.read_run(directory)
        if run.testbed is None:
            raise InputError(f'{directory} was made by "offpath {run.origin}", and has no testbed')
        return parse_testbed("", Table(run.testbed, str(directory / store.RUN_FILE)))
    return parse_testbed(*read_config(name_or_file, "testbeds"))


def missing_role(testbed: Testbed, path: str) -> str | None:
    """Why the testbed has no such path, if it has not."""
    for role in path.split("-"):
        if role not in testbed.roles:
            return f'testbed "{testbed.name}" has no {role}, only {", ".join(testbed.roles)}'
    return None
