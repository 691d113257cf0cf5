"""What the members of a mix got, as shares of what they get alone, over all its splits."""

import math
from collections import defaultdict
from dataclasses import dataclass

from offpath import words
from offpath.results import Row
from offpath_paths.contests import reading_order
from offpath_paths.findings import phrases
from offpath_paths.findings.study import Study, merit

_SUBJECT = ("path", "transport", "op", "size_bytes", "segment_bytes")
_TUNING = ("threads", "clients", "queue_pairs", "batch", "depth", "range_bytes", "reply_bytes")


@dataclass(frozen=True)
class Share:
    row: Row
    alone: Row
    #: The standard error of the logarithm of `value`.
    error: float

    @property
    def value(self) -> float:
        return merit(self.row) / merit(self.alone)

    @property
    def is_probe(self) -> bool:
        return self.row["mode"] == "latency"


#: One run of a mix. Members keep their places from split to split.
Split = tuple[Share, ...]


@dataclass(frozen=True)
class Frontier:
    splits: list[Split]
    #: Why it says nothing about the card, if it does not.
    doubt: str | None

    @property
    def alone(self) -> list[Row]:
        return [share.alone for share in self.splits[0]]

    def __str__(self) -> str:
        return " with ".join(map(phrases.subject, self.alone))


def _key(row: Row) -> tuple[object, ...]:
    return *map(row.get, _SUBJECT), row["mode"] == "latency"


def _place(row: Row) -> tuple[object, ...]:
    return reading_order(str(row["path"]), words.CARD_PATHS), str(_key(row))


def _doubt(split: Split, bound: set[int]) -> str | None:
    if any(row.get("oversubscribed") for share in split for row in (share.row, share.alone)):
        return "too few cores for the pollers"
    return "initiator-bound" if any(id(share.alone) in bound for share in split) else None


def find_frontiers(study: Study, bound: set[int]) -> tuple[list[Frontier], int]:
    """Also returns how many mixes have a member that was never measured alone."""
    candidates: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in study.alone:
        candidates[_key(row)].append(row)

    def share_of(row: Row) -> Share:
        def likeness(other: Row) -> tuple[bool, bool, float]:
            same = all(row.get(column) in (None, other.get(column)) for column in _TUNING)
            return same, row.get("label") == other.get("label"), merit(other)

        alone = max(candidates[_key(row)], key=likeness)
        # A load point's spread is that of its latency.
        own = study.error(alone if row["mode"] == "load" else row)
        return Share(row, alone, math.hypot(own, study.error(alone)))

    mixes: dict[object, list[Row]] = defaultdict(list)
    for row in study.mixed:
        mixes[row["mix"]].append(row)
    grouped: dict[tuple[object, ...], dict[str | None, list[Split]]] = defaultdict(dict)
    unmatched = 0
    for rows in (rows for rows in mixes.values() if len(rows) > 1):
        if not all(candidates.get(_key(row)) for row in rows):
            unmatched += 1
            continue
        split = tuple(map(share_of, sorted(rows, key=_place)))
        by_doubt = grouped[tuple(_key(share.row) for share in split)]
        by_doubt.setdefault(_doubt(split, bound), []).append(split)
    return [
        Frontier(by_doubt[None], None)
        if None in by_doubt
        else Frontier([s for each in by_doubt.values() for s in each], next(iter(by_doubt)))
        for by_doubt in grouped.values()
    ], unmatched
