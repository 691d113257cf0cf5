"""Decides which points a line may join: those that differ only in what the x axis shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from offpath.columns import PARAMETER_BY_COLUMN
from offpath.results import Row
from offpath_paths.row_values import positive, whole

#: All that tells one point from another.
IDENTITY = (
    *PARAMETER_BY_COLUMN,
    *("mix", "label", "source", "device", "testbed", "initiator", "target", "settings"),
)
#: What changes along with a parameter, unless it is given.
FOLLOWERS = {"batch": ("signal_every",), "depth": ("signal_every",), "clients": ("initiator",)}
_SPANS = ("duration_ns", "warmup_ns")
#: Defaults keep their small-op values up to these sizes.
_FULL_DEPTH_BYTES = 64 * 2**10
_FEW_SIGNALS_BYTES = 8 * 2**10
#: Beyond this many lines, only identical parameters join, which keeps the search linear.
_MAX_SEARCHED = 32


def _size(row: Row) -> int:
    return whole(row, "size_bytes") or 0


def _shrinks(column: str, above_bytes: int) -> Callable[[Sequence[Row], Row], bool]:
    def follows(line: Sequence[Row], row: Row) -> bool:
        before, now = whole(line[-1], column), whole(row, column)
        if before is None or now is None or _size(row) <= above_bytes:
            return before == now
        return now <= before

    return follows


def _inline_follows(line: Sequence[Row], row: Row) -> bool:
    """Either the limit is the same, or this payload is too large for both."""
    limits = [whole(each, "inline_bytes") or 0 for each in (line[-1], row)]
    return limits[0] == limits[1] or max(limits) < _size(row) or _tracks("inline_bytes", line, row)


def _range_follows(line: Sequence[Row], row: Row) -> bool:
    """A range grows to hold the op."""
    before, now = whole(line[-1], "range_bytes"), whole(row, "range_bytes")
    return now == before or (before is not None and now == max(before, _size(row)))


def _tracks(column: str, line: Sequence[Row], row: Row) -> bool:
    return all(each.get(column) == _size(each) for each in (line[0], line[-1], row))


def _reply_follows(line: Sequence[Row], row: Row) -> bool:
    fixed = len({each.get("reply_bytes") for each in (line[0], line[-1], row)}) == 1
    return fixed or _tracks("reply_bytes", line, row)


#: The parameters whose defaults depend on the size, and whether a row's value continues a line.
_FOLLOWS_SIZE = {
    "depth": _shrinks("depth", _FULL_DEPTH_BYTES),
    "signal_every": _shrinks("signal_every", _FEW_SIGNALS_BYTES),
    "inline_bytes": _inline_follows,
    "range_bytes": _range_follows,
    "reply_bytes": _reply_follows,
}


def _closeness(line: Sequence[Row], row: Row, loose: Sequence[str]) -> tuple[int, int]:
    """Prefers the same parameters; then the deepest queue, which a default cuts first."""
    same = sum(line[-1].get(column) == row.get(column) for column in loose)
    return same, whole(line[-1], "depth") or 0


def _chain(rows: list[Row], x: str, loose: Sequence[str]) -> list[list[Row]]:
    checks = [_FOLLOWS_SIZE[column] for column in loose if column in _FOLLOWS_SIZE]
    lines: list[list[Row]] = []
    by_tail: dict[tuple[object, ...], list[Row]] = {}

    def tail(row: Row) -> tuple[object, ...]:
        return tuple(map(row.get, loose))

    def accepts(line: list[Row], row: Row) -> bool:
        return line[-1][x] != row[x] and all(check(line, row) for check in checks)

    for _, level in groupby(sorted(rows, key=lambda r: positive(r, x) or 0), lambda r: r[x]):
        unplaced = []
        for row in level:
            line = by_tail.get(tail(row))
            if line and accepts(line, row):
                line.append(row)
            else:
                unplaced.append(row)
        for row in unplaced:
            searched = lines if len(lines) <= _MAX_SEARCHED else []
            fitting = [each for each in searched if accepts(each, row)]
            line = max(fitting, key=lambda each: _closeness(each, row, loose), default=[])
            if not line:
                lines.append(line)
            line.append(row)
            by_tail[tail(row)] = line
    return lines


def find_sweeps(rows: Iterable[Row], x: str, *with_x: str) -> list[list[Row]]:
    """Lines of rows by ascending `x`. The columns `with_x` restate it, and so may vary too."""
    loose = (*_SPANS, *_FOLLOWS_SIZE) if x == "size_bytes" else _SPANS
    strict = [column for column in IDENTITY if column not in (x, *with_x, *loose)]
    alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        if positive(row, x):
            alike[tuple(map(row.get, strict))].append(row)
    return [
        line
        for members in alike.values()
        for line in (_chain(members, x, loose) if len(members) > 1 else [members])
    ]
