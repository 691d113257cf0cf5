"""Says in words why a range got its transport, and what to know before trusting that."""

from collections.abc import Iterable, Iterator, Sequence

from offpath import provenance, units
from offpath_paths import row_values
from offpath_paths.plan_format import Objective
from offpath_paths.ranking import ASSUMED_SPREAD, Entry, Outcome, is_lossy

#: What can make a comparison uneven, by column.
_CIRCUMSTANCES = {
    "device": "device",
    "threads": "threads",
    "queue_pairs": "queue pairs",
    "batch": "batch",
    "timing": "timing",
    "range_bytes": "address range",
    "label": "label",
    "settings": "settings",
}
_MAX_LISTED = 4


def listed(items: Iterable[str], limit: int = _MAX_LISTED) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > limit:
        names[limit - 1 :] = [f"{len(names) - limit + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def points(count: int) -> str:
    return f"{count:,} point{'' if count == 1 else 's'}"


def times(ratios: Sequence[float]) -> str:
    """As in `1.04x` or `3.2x to 45x`."""
    ends = (min(ratios), max(ratios))
    shown = (f"{r:.2f}x" if r < 2 else f"{r:.1f}x" if r < 10 else f"{r:.0f}x" for r in ends)
    return " to ".join(dict.fromkeys(shown))


def _where(some: Sequence[Outcome], outcomes: Sequence[Outcome]) -> str:
    if len(some) == len(outcomes) > 1:
        return "at every size measured"
    return "at " + listed(units.format_size(each.size_bytes) for each in some)


def _rivals(outcomes: Sequence[Outcome]) -> str:
    return listed(each.runner_up.transport for each in outcomes if each.runner_up)


def _verdict(outcomes: Sequence[Outcome], objective: Objective) -> str:
    won, tied, alone = (
        [each for each in outcomes if each.verdict == verdict]
        for verdict in ("best", "tie", "only")
    )
    clauses = []
    if won:
        margins = times([each.margin or 1 for each in won])
        clauses.append(f"beats {_rivals(won)} on {objective} by {margins} {_where(won, outcomes)}")
    if tied:
        clauses.append(f"ties with {_rivals(tied)}, within the spread, {_where(tied, outcomes)}")
    if alone:
        clauses.append(f"is the only candidate {_where(alone, outcomes)}")
    return f"{outcomes[0].chosen.transport} {'; it '.join(clauses)}."


def _loss(outcomes: Sequence[Outcome]) -> Iterator[str]:
    transport = outcomes[0].chosen.transport
    if is_lossy(transport):
        yield f"{transport} may lose messages, and no lossless transport was measured."
    faster = [(each, each.faster_lossy) for each in outcomes if each.faster_lossy]
    if faster:
        names = listed(entry.transport for _, entry in faster)
        gain = times([entry.merit / each.chosen.merit for each, entry in faster])
        where = _where([each for each, _ in faster], outcomes)
        yield f"{names} would be faster by {gain} {where}, but may lose messages."


def _differ(one: Entry, other: Entry, column: str) -> bool:
    ours, theirs = one.row.get(column), other.row.get(column)
    return ours != theirs and (column == "settings" or None not in (ours, theirs))


def _unevenness(outcomes: Sequence[Outcome]) -> Iterator[str]:
    pairs = [(each, each.runner_up) for each in outcomes if each.runner_up]
    for column, name in _CIRCUMSTANCES.items():
        uneven = [(each, rival) for each, rival in pairs if _differ(each.chosen, rival, column)]
        if uneven:
            sides = (entry for each, rival in uneven for entry in (each.chosen, rival))
            values = listed(f"{e.row.get(column) or 'none'} for {e.transport}" for e in sides)
            where = _where([each for each, _ in uneven], outcomes)
            yield f"The candidates differ in {name} {where}: {values}."
    if len({each.chosen.row.get("settings") for each in outcomes}) > 1:
        yield "The figures at different sizes come from runs with different settings."
    if mixed := [each for each, rival in pairs if each.chosen.metric != rival.metric]:
        yield f"A mean is compared with a median {_where(mixed, outcomes)}."


def _doubts(outcomes: Sequence[Outcome]) -> Iterator[str]:
    def sides(outcome: Outcome) -> list[Entry]:
        return [entry for entry in (outcome.chosen, outcome.runner_up) if entry]

    if any(row_values.is_local_copy(entry.row) for each in outcomes for entry in sides(each)):
        yield provenance.SHM_ONE_SIDED
    if crowded := [o for o in outcomes if any(e.row.get("oversubscribed") for e in sides(o))]:
        yield f"Oversubscribed {_where(crowded, outcomes)}: there were more pollers than cores."
    if doubted := [o for o in outcomes if any(e.row.get("suspect") for e in sides(o))]:
        where = _where(doubted, outcomes)
        yield f"Suspect {where}: counters showed retransmissions, pauses or drops."
    compared = (each for each in outcomes if each.runner_up)
    if once := [o for o in compared if any(row_values.spread(e.row) is None for e in sides(o))]:
        yield (
            f"A figure has no repetitions {_where(once, outcomes)}, so its spread is taken as "
            f"{ASSUMED_SPREAD:.0%}."
        )


def explain(outcomes: Sequence[Outcome], objective: Objective) -> list[str]:
    verdict = _verdict(outcomes, objective)
    return [verdict, *_loss(outcomes), *_unevenness(outcomes), *_doubts(outcomes)]
