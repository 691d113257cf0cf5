"""Which checks are made, and in what order."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from offpath_bench.doctor.card_mode import check_mode
from offpath_bench.doctor.check import Check
from offpath_bench.doctor.machine_checks import check_machine
from offpath_bench.doctor.micro_check import check_micro
from offpath_bench.doctor.path_checks import compare_ends, try_transports
from offpath_bench.doctor.port_checks import check_port, check_queue_pairs
from offpath_bench.expansion import default_paths
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError
from offpath_bench.testbed import Node


def _start_fix(error: NodeError) -> str:
    if "offpath deploy" in error.problem:
        return 'Run "offpath deploy" with this testbed.'
    shell = shlex.join([*error.node.launcher, "sh"])
    return f'Check that "echo uname | {shell}" works without a question, then "offpath deploy".'


def _guarded(fleet: Fleet, checks: Callable[[], Iterable[Check | None]]) -> Iterator[Check]:
    try:
        yield from filter(None, checks())
    except NodeError as error:
        fleet.discard(list(fleet.testbed.nodes) if error.phase != "starting" else [])
        fix = _start_fix(error) if error.phase == "starting" else "Correct what is named."
        yield Check("agent", "failure", str(error), fix)


def _node_checks(fleet: Fleet, node: Node, thorough: bool) -> Iterator[Check | None]:
    greeting = fleet.agent(node).greeting
    yield from check_machine(fleet.testbed, node, greeting)
    yield (port := check_port(fleet, node))
    if thorough and port.level in ("ok", "warning"):
        yield check_queue_pairs(fleet, node)
    if thorough:
        yield check_mode(fleet.testbed, node, greeting["machine"])
        yield check_micro(fleet.testbed, node, greeting)


def _path_checks(fleet: Fleet, path: str, thorough: bool) -> Iterator[Check]:
    *initiators, target = fleet.testbed.ends(path)
    for initiator in initiators:
        yield from compare_ends(fleet, initiator, target)
    if thorough:
        yield from try_transports(fleet, path)


def _examine(fleet: Fleet, nodes: Iterable[Node], thorough: bool) -> Iterator[tuple[str, Check]]:
    testbed = fleet.testbed
    for node in nodes:
        for check in _guarded(fleet, partial(_node_checks, fleet, node, thorough)):
            yield node.name, check
    baseline = ["client-baseline"] if {"client", "baseline"} <= set(testbed.roles) else []
    for path in dict.fromkeys((*default_paths(testbed.roles), *baseline)):
        if all(node.name in fleet.greetings for node in testbed.ends(path)):
            for check in _guarded(fleet, partial(_path_checks, fleet, path, thorough)):
                yield path, check


def examine(fleet: Fleet) -> Iterator[tuple[str, Check]]:
    """Every check, with the node or path that it is about."""
    fleet.start(fleet.testbed.nodes)
    return _examine(fleet, fleet.testbed.nodes.values(), thorough=True)


def quick_warnings(fleet: Fleet) -> list[str]:
    """What is wrong with the nodes that are running, as far as it shows without moving any data."""
    subjects: dict[str, list[str]] = {}
    running = [node for node in fleet.testbed.nodes.values() if node.name in fleet.greetings]
    for subject, check in _examine(fleet, running, thorough=False):
        if check.level in ("warning", "failure"):
            subjects.setdefault(str(check), []).append(subject)
    return [f"{', '.join(names)}: {text}" for text, names in subjects.items()]
