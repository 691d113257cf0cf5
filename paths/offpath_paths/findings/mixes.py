"""`interference` and `synergy`: paths that do worse, or better, together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from offpath import words
from offpath_paths import row_values
from offpath_paths.findings import phrases
from offpath_paths.findings.finding import Finding, Kind, finding_on
from offpath_paths.findings.frontiers import Frontier, Share, Split
from offpath_paths.findings.reproduction import command_for_mix
from offpath_paths.findings.study import SURE, Study, merit

#: Shares that add up to 1 are what taking turns would give.
_WORSE_THAN_TURNS = 0.9
_BETTER_THAN_ALONE = 1.02
_BETTER_THAN_TURNS = 1.05
#: A network path's share beside traffic inside the card.
_HARMED = 0.8
#: A gain of this much is reported even though it harms.
_WORTH_THE_HARM = 0.3
_UNHARMED = 0.9
_SLOWED = 1 / 1.5
_MAX_COMPARED = 32


def _total(split: Split) -> float:
    return sum(share.value for share in split)


def _margin(split: Split) -> float:
    return SURE * math.hypot(*(share.value * share.error for share in split))


def _is_below(share: Share, limit: float) -> bool:
    return share.value <= min(limit, math.exp(-SURE * share.error))


def _wants_more(share: Share) -> bool:
    offered = row_values.positive(share.row, "rate_per_s") or 0
    return share.row["mode"] == "throughput" or merit(share.row) < _UNHARMED * offered


def _is_inside(share: Share) -> bool:
    return words.is_inside_card(str(share.row["path"]))


def _others(split: Split, place: int) -> Split:
    return split[:place] + split[place + 1 :]


def _names(shares: Sequence[Share]) -> str:
    return " and ".join(phrases.subject(share.row) for share in shares)


def _told(split: Split) -> str:
    each = (
        f"{phrases.subject(s.row)} {'takes' if s.is_probe else 'has'} {phrases.figure(s.row)} "
        f"({phrases.figure(s.alone)} alone)"
        for s in split
    )
    return f"Together, {' and '.join(each)}."


def _finding(
    study: Study, kind: Kind, split: Split, place: int, effect: float, advice: str
) -> Finding:
    evidence = _told((split[place], *_others(split, place)))
    if not any(share.is_probe for share in split):
        evidence += f" Their shares add up to {_total(split):.0%}."
    return finding_on(
        split[place].alone,
        kind,
        effect,
        [share.row for share in split],
        against=_names(_others(split, place)),
        evidence=evidence,
        advice=advice,
        reproduce=command_for_mix([share.alone for share in split], study.testbed),
    )


def _budget(frontier: Frontier, place: int, least: float) -> tuple[str, str]:
    """The others' rates up to which that member keeps this share, and how far to trust them."""
    usable = (s for s in frontier.splits if s[place].is_probe or _wants_more(s[place]))
    spots = sorted((_total(_others(s, place)) / (len(s) - 1), s[place].value) for s in usable)
    (x0, y0), (x1, y1) = next(e for e in pairwise([(0.0, 1.0), *spots]) if e[1][1] <= least)
    allowed = x0 + (x1 - x0) * (y0 - least) / (y0 - y1)
    limits = " and ".join(
        f"{phrases.subject(s.row)} under about {phrases.rate(allowed * merit(s.alone), s.alone)}"
        if allowed
        else f"{phrases.subject(s.row)} off"
        for s in _others(frontier.splits[0], place)
    )
    return limits, "" if x0 else " No split was measured below that rate, so it is a guess."


def _traffic(of: Frontier) -> tuple[object, ...]:
    return tuple((row["path"], row["op"], row["size_bytes"], row["mode"]) for row in of.alone)


def _escape(place: int, worst: Share, rivals: Sequence[Frontier]) -> str:
    """Names another transport for the same traffic, if that spares the member."""
    for rival in rivals:
        if rival.alone[place] is worst.alone:
            kept = [s[place].value for s in rival.splits if s[place].row["mode"] != "load"]
            if kept and min(kept) >= _UNHARMED:
                by = " and ".join(str(s.row["transport"]) for s in _others(rival.splits[0], place))
                return f" Or use {by} for it, which leaves {min(min(kept), 1):.0%} at any rate."
    return ""


def _slowed_probe(study: Study, frontier: Frontier, place: int) -> Finding | None:
    timed = [split for split in frontier.splits if split[place].value]
    slowed = [split for split in timed if _is_below(split[place], _SLOWED)]
    if not slowed:
        return None
    split = min(slowed, key=lambda each: each[place].value)
    factor = 1 / split[place].value
    limits, doubt = _budget(Frontier(timed, None), place, _SLOWED)
    advice = (
        f"Keep {limits}, and the latency on {split[place].row['path']} rises by 50% at most "
        f"instead of {phrases.change(factor)}.{doubt}"
    )
    return _finding(study, "interference", split, place, factor - 1, advice)


def _is_unlabelled(frontier: Frontier) -> bool:
    """A table may give several splits without saying which member was held back in each."""
    modes = {share.row["mode"] for split in frontier.splits for share in split}
    return len(frontier.splits) > 1 and "load" not in modes


def _unbeaten(frontier: Frontier) -> Frontier:
    """Without the splits that another shows to have had room left."""

    def is_beaten(split: Split, by: Split) -> bool:
        no_worse = all(b.value >= _UNHARMED * a.value for a, b in zip(split, by, strict=True))
        return no_worse and _total(by) > _BETTER_THAN_TURNS * _total(split)

    best = sorted(frontier.splits, key=_total)[-_MAX_COMPARED:]
    return Frontier([s for s in frontier.splits if not any(is_beaten(s, b) for b in best)], None)


def _harm(study: Study, frontier: Frontier, rivals: Sequence[Frontier]) -> Finding | None:
    splits = frontier.splits
    if _is_unlabelled(frontier):
        fairest = max(splits, key=lambda split: min(share.value for share in split))
        splits = [fairest] if _total(fairest) < 1 + _WORTH_THE_HARM else []
    harmed = [
        (share.value, number, place)
        for number, split in enumerate(splits)
        for place, share in enumerate(split)
        if _wants_more(share)
        and not _is_inside(share)
        and any(map(_is_inside, split))
        and _is_below(share, _HARMED)
    ]
    if not harmed:
        return None
    # Where all ran flat out says most: it is what happens if nobody takes care.
    free = [h for h in harmed if all(s.row["mode"] == "throughput" for s in splits[h[1]])]
    kept, number, place = min(free or harmed)
    split, (limits, doubt) = splits[number], _budget(frontier, place, _UNHARMED)
    advice = (
        f"Keep {limits}, and {split[place].row['path']} keeps {_UNHARMED:.0%} of its peak instead "
        f"of {kept:.0%}.{doubt}{_escape(place, split[place], rivals)}"
    )
    return _finding(study, "interference", split, place, kept - 1, advice)


def _waste(study: Study, frontier: Frontier) -> Finding | None:
    wasteful = [
        split
        for split in frontier.splits
        if any(map(_wants_more, split))
        and _total(split) <= min(_WORSE_THAN_TURNS, 1 - _margin(split))
    ]
    if not wasteful:
        return None
    split = min(wasteful, key=_total)
    gain = phrases.change(1 / max(_total(split), 0.001))
    advice = f"Let {_names(split)} take turns instead of running together: {gain}."
    return _finding(study, "interference", split, 0, _total(split) - 1, advice)


def _synergy(study: Study, frontier: Frontier) -> Finding | None:
    def over_best_alone(split: Split) -> float:
        """In ops if they are of one size, else in shares."""
        if len({share.row["size_bytes"] for share in split}) > 1:
            return _total(split)
        return sum(merit(s.row) for s in split) / max(merit(s.alone) for s in split)

    gainful = [
        split
        for split in frontier.splits
        if _total(split) >= max(_BETTER_THAN_TURNS, 1 + _margin(split))
        and over_best_alone(split) > _BETTER_THAN_ALONE
    ]
    if not gainful:
        return None
    split = max(gainful, key=over_best_alone)
    ratio = over_best_alone(split)
    advice = f"Use {_names(split)} together: {phrases.change(ratio)} over the best of them alone."
    return _finding(study, "synergy", split, 0, ratio - 1, advice)


def _without_probes(frontier: Frontier) -> Frontier:
    loads = Frontier([tuple(s for s in split if not s.is_probe) for split in frontier.splits], None)
    return _unbeaten(loads) if _is_unlabelled(loads) else loads


def judge_mixes(study: Study, frontiers: Sequence[Frontier]) -> Iterator[Finding]:
    trusted = [frontier for frontier in frontiers if frontier.doubt is None]
    for frontier in trusted:
        probes = [place for place, share in enumerate(frontier.splits[0]) if share.is_probe]
        yield from filter(None, (_slowed_probe(study, frontier, place) for place in probes))
    rivals: dict[object, list[Frontier]] = defaultdict(list)
    for frontier in map(_without_probes, trusted):
        if len(frontier.alone) > 1:
            rivals[_traffic(frontier)].append(frontier)
    for alike in rivals.values():
        for frontier in alike:
            harm = _harm(study, frontier, alike[:_MAX_COMPARED]) or _waste(study, frontier)
            gain = _synergy(study, frontier)
            if harm:
                yield harm
            if gain and (not harm or gain.effect >= _WORTH_THE_HARM):
                yield gain
