"""A plan in few words, for the terminal and the top of the report."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from offpath import units
from offpath_paths.plan_format import Advice, Measurement, Plan
from offpath_paths.ranking import is_lossy
from offpath_paths.reasons import listed, times

CAUTIONS = ("oversubscribed", "suspect", "a lossy transport is faster", "may lose messages")
_MAX_SENTENCES = 5
_MAX_CLAUSES = 4


@dataclass
class Job:
    """The advice on one op of one path, by both objectives."""

    path: str
    op: str
    #: Empty unless the plan covers several.
    origin: str
    latency: list[Advice] = field(default_factory=list)
    throughput: list[Advice] = field(default_factory=list)


def op_name(advice: Advice) -> str:
    """The op, and its reply where that is not the mode's usual one."""
    if advice.reply_bytes:
        return f"{advice.op} ({units.format_size(advice.reply_bytes)} reply)"
    unusual = advice.answered and advice.objective == "throughput"
    return f"{advice.op} (answered)" if unusual else advice.op


def size_range(advice: Advice) -> str:
    ends = dict.fromkeys((advice.min_size_bytes, advice.max_size_bytes))
    return "-".join(map(units.format_size, ends))


def figure(measurement: Measurement) -> str:
    if measurement.metric == "bytes_per_s":
        return units.format_bandwidth(measurement.value)
    mean = " mean" if measurement.metric == "mean_ns" else ""
    return units.format_duration(measurement.value) + mean


def best_figure(advice: Advice) -> str:
    """The lowest latency or the highest bandwidth in the range."""
    pick = min if advice.objective == "latency" else max
    return figure(pick((each.chosen for each in advice.evidence), key=lambda m: m.value))


def lead(advice: Advice) -> str:
    """As in `3.2x to 45x over tcp`, `tie with tcp` or `only candidate`."""
    rivals = listed(each.runner_up.transport for each in advice.evidence if each.runner_up)
    margins = [each.margin or 1 for each in advice.evidence if each.verdict == "best"]
    if not margins:
        return f"tie with {rivals}" if rivals else "only candidate"
    if len(margins) < len(advice.evidence):
        return f"up to {times([max(margins)])} over {rivals}"
    return f"{times(margins)} over {rivals}"


def cautions(advice: Advice) -> list[str]:
    """Those of `CAUTIONS` that apply somewhere in the range."""
    applies = (
        any(each.chosen.oversubscribed for each in advice.evidence),
        any(each.chosen.suspect for each in advice.evidence),
        any(each.faster_lossy for each in advice.evidence),
        is_lossy(advice.transport),
    )
    return [caution for caution, wanted in zip(CAUTIONS, applies, strict=True) if wanted]


def _origins(advice: list[Advice]) -> list[str]:
    """For each piece of advice, as much of its origin as tells it from the others."""
    several = len({(each.source, each.testbed) for each in advice}) > 1
    devices: dict[tuple[object, ...], set[str]] = defaultdict(set)
    nodes: dict[tuple[object, ...], set[object]] = defaultdict(set)
    for each in advice:
        devices[each.source, each.testbed, each.path, each.testbed and each.op].add(each.device)
        nodes[each.source, each.testbed, each.path].add((each.initiator, each.target))
    several = several or any(len(found) > 1 for found in devices.values())
    origins = []
    for each in advice:
        parts = [each.testbed, f"{each.source} on {each.device}"] if several else []
        if len(nodes[each.source, each.testbed, each.path]) > 1:
            parts.append(f"{each.initiator or '?'} to {each.target or '?'}")
        origins.append(", ".join(filter(None, parts)))
    return origins


def jobs(plan: Plan) -> list[Job]:
    found: dict[tuple[str, str, str], Job] = {}
    for advice, origin in zip(plan.advice, _origins(plan.advice), strict=True):
        key = advice.path, op_name(advice), origin
        job = found.setdefault(key, Job(*key))
        (job.latency if advice.objective == "latency" else job.throughput).append(advice)
    return list(found.values())


def _span(sizes: list[int]) -> str:
    low, high = units.format_size(min(sizes)), units.format_size(max(sizes))
    return f"at {low}" if low == high else f"from {low} to {high}"


def _ends(advice: list[Advice]) -> list[int]:
    return [size for each in advice for size in (each.min_size_bytes, each.max_size_bytes)]


def _rule(advice: list[Advice]) -> str:
    """One objective's advice as a rule: a transport with its exceptions, or else by size."""
    usual = Counter(each.transport for each in advice for _ in each.evidence).most_common()[0][0]
    exceptions = [each for each in advice if each.transport != usual]
    if not exceptions:
        return usual
    chosen: dict[int, set[str]] = defaultdict(set)
    for each in advice:
        for evidence in each.evidence:
            chosen[evidence.size_bytes].add(each.transport)
    depends = any(len(transports) > 1 for transports in chosen.values())
    if depends and len(exceptions) <= 2:
        cases = (f"{a.transport} for {a.path} {op_name(a)} {_span(_ends([a]))}" for a in exceptions)
        return f"{usual}, but {listed(cases)}"
    runs = [
        f"{' or '.join(sorted(transports))} {_span(list(sizes))}"
        for transports, sizes in groupby(sorted(chosen), chosen.__getitem__)
    ]
    if len(runs) > _MAX_CLAUSES:
        return f"mostly {usual}, with the exceptions in the table"
    return listed(runs) + (" (the table says which, by path and op)" if depends else "")


def _for_origin(advice: list[Advice]) -> str:
    transports = sorted({each.transport for each in advice})
    objectives = sorted({each.objective for each in advice})
    scope = f"on {listed(each.path for each in advice)}, {_span(_ends(advice))}"
    if all(evidence.verdict == "only" for each in advice for evidence in each.evidence):
        sentences = [f"Use {listed(transports)} {scope}: there was no other candidate."]
    elif len(transports) == 1:
        sentences = [f"Use {transports[0]} {scope}, for {listed(objectives)}."]
    else:
        rules: dict[str, list[str]] = defaultdict(list)
        for objective in objectives:
            rules[_rule([each for each in advice if each.objective == objective])].append(objective)
        sentences = [f"For {listed(served)}, use {rule}." for rule, served in rules.items()]
    if lossy := listed(filter(is_lossy, transports)):
        sentences.append(f"Mind that {lossy} may lose messages.")
    return " ".join(sentences)


def headline(plan: Plan) -> list[str]:
    """What to do, in a sentence or two for each origin."""
    if not plan.advice:
        return ["There is no advice: no point is a latency or a peak measured alone."]
    by_origin: dict[str, list[Advice]] = defaultdict(list)
    for advice, origin in zip(plan.advice, _origins(plan.advice), strict=True):
        by_origin[origin].append(advice)
    if len(by_origin) > _MAX_SENTENCES:
        return [f"The results have {len(by_origin):,} origins, each with its own advice."]
    return [
        f"{origin}: {_for_origin(advice)}" if origin else _for_origin(advice)
        for origin, advice in by_origin.items()
    ]
