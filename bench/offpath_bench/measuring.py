"""A whole run: from a testbed and a suite to a results directory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from offpath import store
from offpath.errors import InputError
from offpath.records import Run
from offpath_bench import choices, expansion
from offpath.tables import Table
from offpath_bench.doctor.examination import quick_warnings
from offpath_bench.fleet import Fleet, open_fleet
from offpath_bench.suite import Suite, parse_suite
from offpath_bench.sweep import Job, Sweeper
from offpath_bench.testbed import Testbed, parse_testbed

_log = logging.getLogger(__name__)


@contextmanager
def fleet_for(testbed: Testbed, suite: Suite) -> Iterator[Fleet]:
    """Starts the agents that the suite uses, and warns of what is wrong with their nodes."""
    with open_fleet(testbed) as fleet:
        paths = expansion.paths_in(suite, testbed.roles)
        nodes = [node for path in sorted(paths) for node in testbed.ends(path)]
        nodes += [node for point in suite.micro for node in testbed.with_role(point.role)[:1]]
        fleet.start(dict.fromkeys(node.name for node in nodes))
        for warning in quick_warnings(fleet):
            _log.warning("%s", warning)
        yield fleet


def jobs_of(fleet: Fleet, suite: Suite) -> list[Job]:
    settle, transports_of = partial(choices.settle, fleet), partial(choices.transports_of, fleet)
    alone = expansion.expand(suite, fleet.testbed.roles, transports_of, settle)
    micro = {point.id: point for point in suite.micro}
    return [*alone, *expansion.mixes_of(suite, settle), *micro.values()]


def machines_of(fleet: Fleet) -> dict[str, dict[str, object]]:
    return {
        name: {
            "role": fleet.testbed.nodes[name].role,
            "agent": greeting["offpath_agent"],
            "transports": greeting["transports"],
            **greeting["machine"],
        }
        for name, greeting in fleet.greetings.items()
    }


def measure(testbed: Testbed, suite: Suite, directory: Path, origin: str) -> None:
    store.require_unused(directory)
    with fleet_for(testbed, suite) as fleet:
        run = Run(origin=origin, testbed=testbed.content, suite=suite.content)
        run.nodes = machines_of(fleet)
        jobs = jobs_of(fleet, suite)
        with store.create(directory, run) as writer:
            Sweeper(fleet, run.id, writer).run(jobs, suite.repeat)


def stored_configs(directory: Path) -> tuple[Testbed, Suite]:
    run = store.read_run(directory)
    if run.testbed is None or run.suite is None:
        raise InputError(f'{directory} was made by "offpath {run.origin}", and has no suite')
    file = str(directory / store.RUN_FILE)
    return parse_testbed("", Table(run.testbed, file)), parse_suite("", Table(run.suite, file))


def _require_same_conditions(before: Testbed, now: Testbed, directory: Path) -> None:
    """A testbed may be corrected in how nodes are reached, and wherever nothing was measured."""
    measured = [record for _, record in store.read_records(directory) if record.status == "ok"]
    used = {
        name for record in measured for name in f"{record.initiator}+{record.target}".split("+")
    }

    def conditions(testbed: Testbed) -> dict[str, object]:
        nodes = (node for node in testbed.nodes.values() if node.name in used)
        found = {f"nodes.{n.name}": replace(n, launcher=(), agent=None) for n in nodes}
        return {"name": testbed.name, "impair": testbed.impair, "card_model": testbed.card, **found}

    for key, value in conditions(before).items():
        if measured and conditions(now).get(key) != value:
            raise InputError(
                f'{directory} was begun on another testbed: "{key}" differs. Start a new run, and '
                'join the two with "offpath merge".'
            )


def resume(testbed: Testbed, suite: Suite, directory: Path) -> None:
    """Measures what is missing or had failed."""
    run = store.read_run(directory)
    _require_same_conditions(stored_configs(directory)[0], testbed, directory)
    with store.extend(directory) as writer, fleet_for(testbed, suite) as fleet:
        machines = machines_of(fleet)
        for name, machine in machines.items():
            before = run.nodes.get(name, machine)
            for key in ("hostname", "cpu_model", "kernel", "agent"):
                if before.get(key) != machine[key]:
                    _log.warning("%s: %s was %s, is now %s", name, key, before[key], machine[key])
        if machines.keys() - run.nodes.keys() or run.testbed != testbed.content:
            run.nodes, run.testbed = machines | run.nodes, testbed.content
            store.write_run(directory, run)
        jobs = jobs_of(fleet, suite)
        sweeper = Sweeper(fleet, run.id, writer)
        sweeper.recall(jobs, (record for _, record in store.read_records(directory)))
        sweeper.run(jobs, suite.repeat)
