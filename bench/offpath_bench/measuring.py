"""A whole run: from a testbed and a suite to a results directory."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from offpath import store
from offpath.errors import InputError
from offpath.records import Run
from offpath.results import Results
from offpath.tables import Table
from offpath_bench import choices, expansion
from offpath_bench.doctor.examination import quick_warnings
from offpath_bench.fleet import Fleet, open_fleet
from offpath_bench.suite import Suite, no_suite, parse_suite
from offpath_bench.sweep import Job, Sweeper
from offpath_bench.testbed import Testbed, parse_testbed
from offpath_bench.workloads import needs
from offpath_paths.planning.settling import settle
from offpath_paths.planning.workload import Workload

_MIX_ROUNDS = 4

_log = logging.getLogger(__name__)


@contextmanager
def fleet_on(testbed: Testbed, paths: Iterable[str], roles: Iterable[str] = ()) -> Iterator[Fleet]:
    """Starts the agents of these paths and roles, and warns of what is wrong with their nodes."""
    with open_fleet(testbed) as fleet:
        nodes = [node for path in sorted(paths) for node in testbed.ends(path)]
        nodes += [node for role in roles for node in testbed.with_role(role)[:1]]
        fleet.start(dict.fromkeys(node.name for node in nodes))
        for warning in quick_warnings(fleet):
            _log.warning("%s", warning)
        yield fleet


def fleet_for(
    testbed: Testbed, suite: Suite, workload: Workload | None = None
) -> AbstractContextManager[Fleet]:
    paths = expansion.paths_in(suite, testbed.roles)
    paths |= {step.path for step in workload.steps} if workload else set()
    return fleet_on(testbed, paths, (point.role for point in suite.micro))


def jobs_of(fleet: Fleet, suite: Suite) -> list[Job]:
    choose, transports_of = partial(choices.settle, fleet), partial(choices.transports_of, fleet)
    alone = expansion.expand(suite, fleet.testbed.roles, transports_of, choose)
    micro = {point.id: point for point in suite.micro}
    return [*alone, *expansion.mixes_of(suite, choose), *micro.values()]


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


def sweep(
    fleet: Fleet, sweeper: Sweeper, suite: Suite, workload: Workload | None, directory: Path
) -> None:
    """The suite, then what the workload still lacks. Stored repetitions are not run again."""

    def run(jobs: Sequence[Job]) -> None:
        sweeper.recall(jobs, (record for _, record in store.read_records(directory)))
        sweeper.run(jobs, suite.repeat)

    run(jobs_of(fleet, suite))
    if workload:
        run(
            [
                *needs.missing_alone(fleet, workload, Results(directory).rows),
                *needs.deflating(fleet, workload),
            ]
        )
        if (settled := settle(workload, Results(directory))[0]) is not workload:
            run(needs.missing_alone(fleet, settled, Results(directory).rows))
        tried: set[str] = set()
        # Each round may change the plan, and with it what is missing.
        for _ in range(_MIX_ROUNDS):
            missing = needs.missing_mixes(fleet, settled, Results(directory))
            if not (mixes := [each for each in missing if each.id not in tried]):
                break
            tried |= {each.id for each in mixes}
            run(mixes)


def measure(
    testbed: Testbed, suite: Suite, directory: Path, origin: str, workload: Workload | None = None
) -> None:
    store.require_unused(directory)
    if workload:
        needs.require_measurable(testbed, workload, ())
    with fleet_for(testbed, suite, workload) as fleet:
        run = Run(origin=origin, testbed=testbed.content, suite=suite.content or None)
        run.nodes, run.workload = machines_of(fleet), workload.content if workload else None
        with store.create(directory, run) as writer:
            sweep(fleet, Sweeper(fleet, run.id, writer), suite, workload, directory)


def stored_configs(directory: Path, needs_suite: bool = True) -> tuple[Testbed | None, Suite]:
    run, file = store.read_run(directory), str(directory / store.RUN_FILE)
    if needs_suite and not (run.testbed and (run.suite or run.workload)):
        raise InputError(f'{directory} was made by "offpath {run.origin}", and has no suite')
    testbed = parse_testbed("", Table(run.testbed, file)) if run.testbed else None
    return testbed, parse_suite("", Table(run.suite, file)) if run.suite else no_suite()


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


def resume(testbed: Testbed, suite: Suite, directory: Path, workload: Workload | None) -> None:
    """Measures what is missing or had failed."""
    run = store.read_run(directory)
    if before_testbed := stored_configs(directory, needs_suite=False)[0]:
        _require_same_conditions(before_testbed, testbed, directory)
    if workload:
        needs.require_measurable(testbed, workload, Results(directory).rows)
    with store.extend(directory) as writer, fleet_for(testbed, suite, workload) as fleet:
        machines = machines_of(fleet)
        for name, machine in machines.items():
            before = run.nodes.get(name, machine)
            for key in ("hostname", "cpu_model", "kernel", "agent"):
                if before.get(key) != machine[key]:
                    _log.warning("%s: %s was %s, is now %s", name, key, before[key], machine[key])
        changes = {"nodes": machines | run.nodes, "testbed": testbed.content}
        updated = run.model_copy(
            update=changes | ({"workload": workload.content} if workload else {})
        )
        if updated != run:
            store.write_run(directory, updated)
        sweep(fleet, Sweeper(fleet, run.id, writer), suite, workload, directory)
