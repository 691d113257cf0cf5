"""`offpath run --dry-run`."""

from offpath import units
from offpath_bench import measuring, terminal
from offpath_bench.micro import MicroPoint
from offpath_bench.point_table import cell, heading
from offpath_bench.request import as_issued, threads_of
from offpath_bench.suite import Suite
from offpath_bench.sweep import Job, members_of
from offpath_bench.testbed import Testbed, missing_role
from offpath_bench.workloads import needs
from offpath_paths.planning.workload import Workload

_ALWAYS = ("path", "transport", "op", "mode", "size_bytes", "threads")
_WHEN_ASKED = ("segment_bytes", "clients", "queue_pairs", "depth", "batch", "range_bytes")
_WHEN_ASKED_TOO = ("reply_bytes", "rate_per_s", "load_share")
#: Setting up and verifying one repetition on a near node.
_HARNESS_NS = 30e6
#: A window lasts until the queue has been filled once, turned over four times and drained.
_QUEUES_MOVED = 6


def _expected_ns(job: Job, testbed: Testbed) -> float:
    if isinstance(job, MicroPoint):
        return job.planned_ns if testbed.with_role(job.role) and not testbed.card else 0
    members = [as_issued(member.parameters) for member in members_of(job)]
    if any(missing_role(testbed, point["path"]) for point in members):
        return 0
    moving_ns = 0.0
    if card := testbed.card:
        queued = sum(p["size_bytes"] * p["depth"] * threads_of(p) for p in members)
        moving_ns = _QUEUES_MOVED * queued / card.spec["link"]["rate"] * card.slowdown * 1e9
    return max(job.planned_ns, moving_ns) + _HARNESS_NS


def print_dry_run(testbed: Testbed, suite: Suite, workload: Workload | None) -> None:
    """Starts the agents, to learn what the nodes have, and sends nothing between them."""
    with measuring.fleet_for(testbed, suite, workload) as fleet:
        jobs = measuring.jobs_of(fleet, suite)
        jobs += needs.missing_alone(fleet, workload, []) if workload else []
    members = [member for job in jobs for member in members_of(job)]
    optional = (*_WHEN_ASKED, *_WHEN_ASKED_TOO)
    columns = [*_ALWAYS, *(c for c in optional if any(c in each.asked for each in members))]
    cells = [[*(cell(c, m.parameters.get(c)) for c in columns), m.mix or ""] for m in members]
    if members:
        terminal.print_table([*map(heading, columns), "mix"], cells)
    micro = [job for job in jobs if isinstance(job, MicroPoint)]
    for point in micro:
        print(f"{point.kind:<8}{point}")
    expected_ns = suite.repeat * sum(_expected_ns(job, testbed) for job in jobs)
    mixes = len({each.mix for each in members if each.mix})
    if workload:
        print("\nThe workload's mixes come on top. They follow from what these points show.")
    count = len(members) + len(micro)
    print(
        f"\nPoints: {count:,}. Mixes: {mixes:,}. Repetitions: {suite.repeat}. Time: about "
        f"{units.format_span(expected_ns)}, or more on a slow link or launcher."
    )
