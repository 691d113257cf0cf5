"""`crossover`: one transport wins up to a size, and another from there on."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, pairwise

from offpath.results import Row
from offpath_paths.contests import find_contests
from offpath_paths.findings import phrases
from offpath_paths.findings.finding import Finding, finding_on
from offpath_paths.findings.study import SURE, Line, Study, merit
from offpath_paths.sweeps import find_sweeps

_LEAST_LEAD = 1.05
#: Lines beyond this many, of one transport, are not searched for the best match.
_MAX_LINES = 16
_TUNING = ("threads", "clients", "queue_pairs", "batch", "label")

Pair = tuple[Row, Row]


def _lead(pair: Pair) -> float:
    return math.log(merit(pair[0]) / merit(pair[1]))


def _paired(first: Line, second: Line) -> list[Pair]:
    by_size = {row["size_bytes"]: row for row in second}
    return [(row, by_size[row["size_bytes"]]) for row in first if row["size_bytes"] in by_size]


def _best_matched(first: Sequence[Line], second: Sequence[Line]) -> list[Pair]:
    """The two sweeps that are most alike, then longest, then fastest."""

    def fitness(pairs: list[Pair]) -> tuple[int, int, float]:
        alike = sum(pairs[0][0].get(column) == pairs[0][1].get(column) for column in _TUNING)
        return alike, len(pairs), merit(pairs[0][0]) * merit(pairs[0][1])

    candidates = (_paired(a, b) for a in first[:_MAX_LINES] for b in second[:_MAX_LINES])
    return max((pairs for pairs in candidates if len(pairs) > 1), key=fitness, default=[])


def _is_decisive(study: Study, run: Sequence[Pair]) -> bool:
    """Whether the same side's lead, at these adjoining sizes, is more than noise."""
    leads = [abs(_lead(pair)) for pair in run]
    errors = [math.hypot(*map(study.error, pair)) for pair in run]
    surest = max(lead / error for lead, error in zip(leads, errors, strict=True))
    together = sum(leads) / math.hypot(*errors)
    return max(leads) >= math.log(_LEAST_LEAD) and max(surest, together) >= SURE


def _on_latency(study: Study, winner: Row, loser: Row) -> str:
    """Which of the two has the shorter round trip, at the smallest size at which both have one."""

    def timed(like: Row) -> Line:
        same = ("path", "transport", "op")
        rows = (r for r in study.whole if all(r[c] == like[c] for c in same))
        return sorted(
            (r for r in rows if r["mode"] == "latency"), key=lambda r: r["size_bytes"] or 0
        )

    for pair in _paired(timed(winner), timed(loser))[:1]:
        quick, slow = sorted(pair, key=merit, reverse=True)
        if winner["mode"] != "latency" and study.beats(quick, slow, _LEAST_LEAD):
            return (
                f" {quick['transport']} has the lower latency: {phrases.figure(quick)} against "
                f"{phrases.figure(slow)} at {phrases.size(quick)}."
            )
    return ""


def _crossover(study: Study, before: list[Pair], after: list[Pair]) -> Finding:
    if _lead(before[0]) < 0:
        before, after = ([(b, a) for a, b in run] for run in (before, after))
    early, late, first = max(before, key=_lead), min(after, key=_lead), after[0]
    small, large = first[0]["transport"], first[1]["transport"]
    below, above = (phrases.change(math.exp(abs(_lead(pair)))) for pair in (early, late))
    aim = "latency" if first[0]["mode"] == "latency" else "throughput"
    return finding_on(
        first[0],
        "crossover",
        math.exp(-_lead(late)) - 1,
        (*early, *late),
        against=large,
        evidence=f"At {phrases.size(early[0])} {small} has {phrases.figure(early[0])} and {large} "
        f"{phrases.figure(early[1])}; at {phrases.size(late[0])}, {phrases.figure(late[0])} and "
        f"{phrases.figure(late[1])}.{_on_latency(study, *early)}",
        advice=f"For {aim} on {first[0]['path']}, use {small} for {phrases.ops(first[0])} up to "
        f"{phrases.size(before[-1][0])} (at best {below}) and {large} from "
        f"{phrases.size(first[0])} (at best {above}).",
        reproduce=study.command(*early, *before[-1], *first, *late),
    )


def _rivals(study: Study) -> Iterator[tuple[list[Line], list[Line]]]:
    """The sweeps of each two transports that do the same job, the longest first."""
    for _, rows in find_contests(study.whole):
        lines: dict[object, list[Line]] = {}
        for line in sorted(find_sweeps(rows, "size_bytes"), key=len, reverse=True):
            lines.setdefault(line[0]["transport"], []).append(line)
        yield from combinations(lines.values(), 2)


def find_crossovers(study: Study, notes: list[str]) -> Iterator[Finding]:
    for first, second in _rivals(study):
        pairs = _best_matched(first, second)
        if not pairs and first[0][1:] and second[0][1:]:
            both = f"{phrases.subject(first[0][0])} and {second[0][0]['transport']}"
            notes.append(f"{both} share too few sizes to show a crossover.")
        runs = (list(run) for _, run in groupby(pairs, lambda pair: _lead(pair) > 0))
        for before, after in pairwise(run for run in runs if _is_decisive(study, run)):
            if (_lead(before[0]) > 0) != (_lead(after[0]) > 0):
                yield _crossover(study, before, after)
