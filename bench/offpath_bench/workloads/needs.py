"""The points that a workload's plan needs and the results lack: first alone, then in mixes."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from offpath.errors import InputError, suggest
from offpath.results import Results, Row
from offpath.tables import Table
from offpath.words import DMA_TRANSPORTS, STAND_INS, TRANSPORTS
from offpath_bench import choices
from offpath_bench.fleet import Fleet
from offpath_bench.micro import MicroPoint, parse_micro
from offpath_bench.mix import Mix
from offpath_bench.request import AUTO, Parameters, Request, request_for
from offpath_bench.suite import MAX_MIX_POINTS
from offpath_bench.testbed import Testbed
from offpath_bench.workloads.allotment import Stream, allot
from offpath_paths.planning import doubts, solver
from offpath_paths.planning.problem import Problem, formulate
from offpath_paths.planning.profile import Profile, Resource, distance
from offpath_paths.planning.replication_workload import CHUNK_SIZES
from offpath_paths.planning.settling import replication_settings
from offpath_paths.planning.sharing import Group, Sharing
from offpath_paths.planning.variants import Leg
from offpath_paths.planning.workload import Step, Workload
from offpath_paths.ranking import is_lossy
from offpath_paths.row_values import whole

#: Stands for the acknowledgement of a send that has no reply: a held send must be answered.
ACK_BYTES = 8
MAX_MIXED = 8
_MAX_IN_GROUPS = 5
_BATCH = 16
_BATCHED_UP_TO = 16 * 2**10
#: A larger read or write is also measured at these, to show whether segments would help.
_PIECES = (2**20, 4 * 2**20)
_LOADS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
_SPLITS = (0.25, 0.5, 0.75)
_DURATION_NS, _LONGEST_NS = 100_000_000, 2_000_000_000
_OPS_IN_MIX = 24
#: A transport that is this much slower than another, and no quicker, is not worth mixing.
_HOPELESS = 4
_MATCHED = (
    "path",
    "transport",
    "op",
    "mode",
    "size_bytes",
    "reply_bytes",
    "segment_bytes",
    "load_share",
)
_TUNING = ("threads", "batch")


def _base(resource: Resource, size: int, reply: int | None) -> Parameters:
    answered = {"reply_bytes": reply or ACK_BYTES} if resource.op == "send" else {}
    return resource._asdict() | answered | {"size_bytes": size, "duration_ns": _DURATION_NS}


def _transports(fleet: Fleet, step: Step) -> Sequence[str]:
    if step.transport:
        return [
            STAND_INS.get(step.transport, step.transport) if fleet.testbed.card else step.transport
        ]
    offered = choices.transports_of(fleet, step.path)
    unable = () if step.op in ("read", "write") and step.dma else DMA_TRANSPORTS
    return [name for name in offered if not is_lossy(name) and name not in unable]


def _of_step(step: Step, resource: Resource, is_loaded: bool) -> Iterator[Parameters]:
    for size, _ in step.sizes:
        point = _base(resource, size, step.reply_bytes)
        batch = _BATCH if max(size, step.reply_bytes or 0) <= _BATCHED_UP_TO else 1
        peak = point | {"mode": "throughput", "threads": AUTO, "batch": batch}
        yield point | {"mode": "latency", "threads": 1, "batch": 1}
        if size > _PIECES[0]:
            yield peak | {"threads": 1, "depth": 2}
        else:
            yield from (peak, peak | {"batch": 1}, peak | {"threads": 1})
        for piece in _PIECES if step.op != "send" else ():
            if piece < size:
                yield from (
                    peak | {"size_bytes": piece, "threads": 1},
                    point | {"size_bytes": piece, "mode": "latency"},
                )
        if step.op != "send" and size > _PIECES[-1] and size % _PIECES[-1] == 0:
            yield peak | {"threads": 1, "segment_bytes": _PIECES[-1]}
        for share in _LOADS if is_loaded else ():
            yield peak | {"mode": "load", "load_share": share, "batch": 1}


def _is_measured(point: Parameters, rows: Sequence[Row]) -> bool:
    """A row that does not give its tuning is taken for the best."""
    return any(
        all(row.get(column) == point.get(column) for column in _MATCHED)
        and all(row.get(column) in (None, point.get(column)) for column in _TUNING)
        for row in rows
    )


def require_measurable(testbed: Testbed, workload: Workload, measured: Sequence[Row]) -> None:
    for name in filter(None, (step.transport for step in workload.steps)):
        if name not in TRANSPORTS:
            raise InputError(f'the transport "{name}" is unknown. {suggest(name, TRANSPORTS)}')
    if testbed.card and any(row["source"] in ("measured", "imported") for row in measured):
        raise InputError(
            "the results have real figures, and a plan does not fill their gaps from a model. "
            "Name the testbed that they came from, or start a new run."
        )


def missing_alone(fleet: Fleet, workload: Workload, measured: Sequence[Row]) -> list[Request]:
    profile = Profile(measured)
    wanted = {}
    for step in workload.steps:
        for transport in _transports(fleet, step):
            resource = Resource(step.path, transport, step.op)
            rows = profile.alone.get(resource, [])
            # A mix is judged against its points alone on the same machines.
            own = [row for row in rows if row.get("testbed") == fleet.testbed.name]
            for point in _of_step(step, resource, workload.needs_latency):
                request = request_for(choices.settle(fleet, [point])[0], None)
                if not _is_measured(request.parameters, own):
                    wanted[request.effect] = request
    return list(wanted.values())


def deflating(fleet: Fleet, workload: Workload) -> list[MicroPoint]:
    """The SoC's rate of compression, if a replication workload leaves that open."""
    settings = replication_settings(workload)
    if not settings or not settings.has_soc or settings.deflate_bytes_per_s or fleet.testbed.card:
        return []
    size = settings.chunk_bytes or CHUNK_SIZES[0]
    point = {"benchmark": "deflate", "role": "soc", "prefer": "cpu", "size": size}
    return parse_micro("accel", Table(point, "the workload"))


def _worth_mixing(problem: Problem) -> list[Resource]:
    """Those of the alternatives with the highest peaks first."""
    rivals: dict[Step, list[Leg]] = {}
    for variant in problem.model.variants:
        for leg in variant.legs:
            rivals.setdefault(leg.step, []).append(leg)

    def has_a_chance(leg: Leg) -> bool:
        return not any(
            other.seconds * _HOPELESS < leg.seconds
            and (other.latency_ns or 0) <= (leg.latency_ns or 0)
            for other in rivals[leg.step]
        )

    hopeful = (
        variant for variant in problem.model.variants if all(map(has_a_chance, variant.legs))
    )
    ranked = sorted(hopeful, key=lambda variant: max(variant.costs.values()))
    return list(dict.fromkeys(leg.resource for variant in ranked for leg in variant.legs))[
        :MAX_MIXED
    ]


def _may_meet(group: Group, problem: Problem) -> bool:
    """An alternative has one transport for each step, so two for only that step never meet."""
    users = {
        r: {
            (v.key, leg.step) for v in problem.model.variants for leg in v.legs if leg.resource == r
        }
        for r in group
    }
    return not any(len(users[a] | users[b]) == 1 for a, b in combinations(group, 2))


def _stream(leg: Leg, share: float | None) -> Stream:
    """Flat out, or held at that share of its peak."""
    size, _, estimate = leg.heaviest
    peak, point = estimate.peak, _base(leg.resource, size, leg.step.reply_bytes)
    point |= {c: n for c in ("batch", "depth") if (n := whole(peak.row, c))}
    point |= (
        {"mode": "throughput"}
        if share is None
        else {"mode": "load", "rate_per_s": round(share * peak.per_s)}
    )
    if peak.segment_bytes:
        point |= {
            "segment_bytes": peak.segment_bytes,
            "size_bytes": size - size % peak.segment_bytes,
        }
    threads = whole(peak.row, "threads") or 1
    return Stream(point, (share or 1) * peak.per_s * (peak.core_ns or 0) / 1e9, threads)


def _is_traced(group: Group, problem: Problem) -> bool:
    its, wanted = problem.splits.get(group), (problem.heaviest[each].heaviest[0] for each in group)
    enough = 1 if group[2:] else 1 + 2 * len(_SPLITS)
    return bool(
        its and len(its.uses) >= enough and max(map(distance, its.sizes, wanted)) <= math.log(2)
    )


def missing_mixes(fleet: Fleet, workload: Workload, results: Results) -> list[Mix]:
    """Each pair at several splits. Larger groups flat out, since pairs may hide what they share."""
    profile = Profile(results.rows)
    problem = formulate(results, profile, Sharing(profile), workload)
    resources = _worth_mixing(problem)
    groups: list[Group] = list(combinations(sorted(resources), 2))
    leading = sorted(resources[:_MAX_IN_GROUPS])
    groups += [g for size in range(3, len(leading) + 1) for g in combinations(leading, size)]
    groups = [each for each in groups if _may_meet(each, problem)]
    if best := solver.best(problem.model) or solver.fastest(problem.model):
        groups += doubts.at_stake(problem, best)[1]
        groups += filter(None, [doubts.never_all_at_once(problem, best)[:MAX_MIX_POINTS]])
    mixes = []
    for group in (each for each in dict.fromkeys(groups) if not _is_traced(each, problem)):
        held = [{}, *({r: share} for r in group for share in _SPLITS if len(group) == 2)]
        # Long enough for the slowest stream to finish many ops.
        slowdown = fleet.testbed.slowdown
        op_ns = max(1e9 / problem.heaviest[each].heaviest[2].peak.per_s for each in group)
        duration = {
            "duration_ns": min(
                max(_DURATION_NS, int(round(_OPS_IN_MIX * op_ns * slowdown, -8))), _LONGEST_NS
            )
        }
        for shares in held:
            streams = [_stream(problem.heaviest[each], shares.get(each)) for each in group]
            points = allot(fleet, streams, {})
            mixes.append(
                Mix("workload", tuple(request_for(each | duration, None) for each in points))
            )
    return mixes
