"""Each path's best figures, and whether the testbed set them rather than the card."""

from collections import defaultdict
from dataclasses import dataclass

from offpath import words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.contests import reading_order
from offpath_paths.findings.study import Study, merit, payload
from offpath_paths.sweeps import FOLLOWERS

_STILL_RISING = 1.1
_AT_CEILING = 0.9
_AS_GOOD = 1.03
CEILINGS = ("link_bytes_per_s", "pcie_bytes_per_s")


def share_of(row: Row, ceiling: str) -> float | None:
    limit = row_values.positive(row, ceiling)
    return payload(row) / limit if limit else None


def initiator_bound(study: Study) -> set[int]:
    """The ids of the rows that more initiators raised, or were still raising when they ran out."""
    bound = set()
    for knob in ("threads", "clients"):
        for line in study.lines(knob, *FOLLOWERS.get(knob, ())):
            best = last = line[-1]
            for row in reversed(line):
                if study.beats(best, row, _STILL_RISING):
                    bound.add(id(row))
                best = max(best, row, key=merit)
            full = any((share_of(last, ceiling) or 0) >= _AT_CEILING for ceiling in CEILINGS)
            if not full and study.beats(last, max(line[:-1], key=merit), _STILL_RISING):
                bound.add(id(last))
    return bound


@dataclass(frozen=True)
class Best:
    row: Row
    #: `initiator-bound` or `oversubscribed`.
    mark: str | None


@dataclass(frozen=True)
class Peak:
    path: str
    transport: str
    op: str
    latency: Best | None
    rate: Best | None
    bandwidth: Best | None


def find_peaks(study: Study, bound: set[int]) -> list[Peak]:
    subjects: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in study.alone:
        subjects[str(row["path"]), str(row["transport"]), str(row["op"])].append(row)

    def best(rows: list[Row], mode: str, by_payload: bool) -> Best | None:
        height = payload if by_payload else merit
        rows = [row for row in rows if row["mode"] == mode]
        if not rows:
            return None
        top = max(
            rows, key=lambda row: height(row) / (_AS_GOOD if row.get("oversubscribed") else 1)
        )
        if top.get("oversubscribed"):
            return Best(top, "oversubscribed")
        # Threads may have been swept at only one of the sizes that reach it.
        alike = (r for r in rows if r.get("threads") == top.get("threads"))
        limited = any(id(r) in bound and height(r) * _AS_GOOD >= height(top) for r in alike)
        return Best(top, "initiator-bound" if limited else None)

    usual = words.CARD_PATHS, words.TRANSPORTS, words.OPS
    return [
        Peak(
            *key,
            best(rows, "latency", False),
            *(best(rows, "throughput", b) for b in (False, True)),
        )
        for key, rows in sorted(subjects.items(), key=lambda e: [*map(reading_order, e[0], usual)])
    ]
