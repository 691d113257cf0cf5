"""Ranks the transports of one contest at each size, and joins sizes into ranges."""

import math
from collections import defaultdict
from dataclasses import dataclass

from offpath import words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.plan_format import Objective, Verdict

#: Stands in for the spread of a figure that was measured once.
ASSUMED_SPREAD = 0.03
_LOSSY = (*words.LOSSY_TRANSPORTS, "rdma-uc")


def is_lossy(transport: str) -> bool:
    return transport in _LOSSY


@dataclass(frozen=True)
class Entry:
    row: Row
    metric: str
    value: float

    @property
    def transport(self) -> str:
        return str(self.row["transport"])

    @property
    def merit(self) -> float:
        """Higher is better, whatever the metric."""
        return self.value if self.metric == "bytes_per_s" else 1 / self.value

    @property
    def noise(self) -> float:
        spread = row_values.spread(self.row)
        return ASSUMED_SPREAD if spread is None else spread

    def beats(self, other: "Entry") -> bool:
        # By ratio: one slow outlier can make a spread wider than the figure itself, which as a
        # difference would tie it with anything.
        return self.merit / other.merit - 1 > max(self.noise, other.noise)


@dataclass(frozen=True)
class Standing:
    """Each transport's best entry at one size, best first."""

    size_bytes: int
    eligible: list[Entry]
    passed_over: list[Entry]

    def unbeaten(self) -> set[str]:
        return {
            entry.transport
            for place, entry in enumerate(self.eligible)
            if not any(better.beats(entry) for better in self.eligible[:place])
        }

    def entry(self, transport: str) -> Entry:
        return next(each for each in self.eligible if each.transport == transport)


@dataclass(frozen=True)
class Outcome:
    """A standing as seen from the transport that its range chose."""

    size_bytes: int
    chosen: Entry
    runner_up: Entry | None
    faster_lossy: Entry | None

    @property
    def margin(self) -> float | None:
        return self.chosen.merit / self.runner_up.merit if self.runner_up else None

    @property
    def verdict(self) -> Verdict:
        if not self.runner_up:
            return "only"
        return "best" if self.chosen.beats(self.runner_up) else "tie"


def _entries(rows: list[Row], objective: Objective) -> list[Entry]:
    if objective == "throughput":
        return [Entry(row, "bytes_per_s", row_values.bytes_per_s(row) or 0) for row in rows]
    # Like with like where possible: means for all, if some have no median.
    in_all = (c for c in ("p50_ns", "mean_ns") if all(row_values.positive(r, c) for r in rows))
    shared = next(in_all, None)
    columns = (shared or row_values.latency_column(row) or "" for row in rows)
    return [
        Entry(row, column, row_values.positive(row, column) or 0)
        for row, column in zip(rows, columns, strict=True)
    ]


def _best_tuning(entries: list[Entry]) -> Entry:
    """More threads cost cores, so they have to win by more than the spread."""
    top = max(entries, key=lambda entry: entry.merit)
    level = (entry for entry in entries if not top.beats(entry))
    return min(level, key=lambda e: (row_values.whole(e.row, "threads") or 1, -e.merit))


def rank(rows: list[Row], objective: Objective) -> list[Standing]:
    """By ascending size. Lossy transports are eligible only in a contest that has no other."""
    all_lossy = all(is_lossy(str(row["transport"])) for row in rows)
    by_size: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        by_size[row_values.whole(row, "size_bytes") or 0].append(row)
    standings = []
    for size in sorted(by_size):
        tunings: dict[str, list[Entry]] = defaultdict(list)
        for entry in _entries(by_size[size], objective):
            tunings[entry.transport].append(entry)
        best = sorted(map(_best_tuning, tunings.values()), key=lambda e: (-e.merit, e.transport))
        eligible = [entry for entry in best if all_lossy or not is_lossy(entry.transport)]
        passed_over = [entry for entry in best if not all_lossy and is_lossy(entry.transport)]
        if eligible:
            standings.append(Standing(size, eligible, passed_over))
    return standings


def _outcome(standing: Standing, transport: str) -> Outcome:
    chosen = standing.entry(transport)
    return Outcome(
        standing.size_bytes,
        chosen,
        next((entry for entry in standing.eligible if entry is not chosen), None),
        next((entry for entry in standing.passed_over if entry.beats(chosen)), None),
    )


def _best_overall(transports: set[str], standings: list[Standing]) -> str:
    """By geometric mean."""
    return max(
        sorted(transports),
        key=lambda name: sum(math.log(each.entry(name).merit) for each in standings),
    )


def join_ranges(standings: list[Standing]) -> list[list[Outcome]]:
    """The fewest ranges in each of which one transport is never beaten."""
    runs: list[tuple[set[str], list[Standing]]] = []
    for standing in standings:
        unbeaten = standing.unbeaten()
        if runs and runs[-1][0] & unbeaten:
            runs[-1][0].intersection_update(unbeaten)
            runs[-1][1].append(standing)
        else:
            runs.append((unbeaten, [standing]))
    ranges = []
    for transports, members in runs:
        transport = _best_overall(transports, members)
        ranges.append([_outcome(standing, transport) for standing in members])
    return ranges
