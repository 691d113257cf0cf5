"""Decides which point of one run stands for which of the other."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from offpath import app_columns, words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.sweeps import IDENTITY

#: What was measured. Points that differ in these are never paired.
_SUBJECT = (
    *("kind", "path", "op", "mode", "size_bytes", "segment_bytes", "load_share", "work_ns"),
    *("role", "benchmark", "working_set_bytes", "line_bytes_per_s", "prefer"),
    *(*app_columns.WORKLOAD, "alternative"),
)
_TUNING = ("threads", "clients", "queue_pairs", "batch", "range_bytes")
#: Where it was measured, and by what.
ORIGIN = ("source", "device", "testbed", "initiator", "target")
_REST = tuple(c for c in IDENTITY if c not in (*ORIGIN, "mix", "rate_per_s"))
_REAL = {emulated: real for real, emulated in words.STAND_INS.items()}

Key = tuple[object, ...]


def _subject(row: Row) -> Key:
    transport = _REAL.get(str(row.get("transport")), row.get("transport"))
    # A share of the peak becomes another rate in each run.
    offered = None if row.get("load_share") else row.get("rate_per_s")
    reply = row.get("reply_bytes")
    if row.get("mode") != "throughput" and reply == row.get("size_bytes"):
        reply = None
    return *map(row.get, _SUBJECT), transport, offered, reply, bool(row.get("bidirectional"))


def _subjects(rows: Sequence[Row]) -> list[Key]:
    """A member of a mix is known by all that ran with it."""
    members: dict[object, list[str]] = defaultdict(list)
    for row in rows:
        if row.get("mix"):
            members[row["mix"]].append(str(_subject(row)))
    company = {mix: frozenset(each) for mix, each in members.items()}
    return [(_subject(row), company.get(row.get("mix"))) for row in rows]


def differences(a: Row, b: Row) -> Iterator[str]:
    """The columns of a pair that both give, and that differ."""
    return (c for c in (*_REST, *ORIGIN) if None not in (a.get(c), b.get(c)) and a[c] != b[c])


def _peak_for_untuned(
    lone: list[int], rows: Sequence[Row], others: list[int], of: Sequence[Row]
) -> int | None:
    """A rate that comes without its tuning, as a published one does, is a peak."""
    row = rows[lone[0]]
    if lone[1:] or row.get("mode") != "throughput" or any(map(row.get, _TUNING)):
        return None
    return max(others, key=lambda number: row_values.ops_per_s(of[number]) or 0)


def match(a: Sequence[Row], b: Sequence[Row]) -> list[tuple[int, int]]:
    """Row numbers, in the order of `b`. The most alike pair up first, and none by a guess."""
    subjects = _subjects(a), _subjects(b)
    unpaired = dict.fromkeys(range(len(a))), dict.fromkeys(range(len(b)))
    pairs: list[tuple[int, int]] = []

    def pair_by(columns: Sequence[str], choose: Callable[[list[int], list[int]], Key]) -> None:
        groups: dict[Key, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, rows in enumerate((a, b)):
            for number in unpaired[side]:
                key = (subjects[side][number], *map(rows[number].get, columns))
                groups[key][side].append(number)
        for left, right in groups.values():
            first, second = choose(left, right) if left and right else (None, None)
            if isinstance(first, int) and isinstance(second, int):
                pairs.append((first, second))
                del unpaired[0][first], unpaired[1][second]

    def only(left: list[int], right: list[int]) -> Key:
        return (None, None) if left[1:] or right[1:] else (left[0], right[0])

    def peak(left: list[int], right: list[int]) -> Key:
        if (best := _peak_for_untuned(left, a, right, b)) is not None:
            return left[0], best
        return _peak_for_untuned(right, b, left, a), right[0]

    for columns in ((*_REST, *ORIGIN), _REST, (*_TUNING, "depth"), _TUNING, ()):
        pair_by(columns, only)
    pair_by((), peak)
    return sorted(pairs, key=lambda pair: pair[1])
