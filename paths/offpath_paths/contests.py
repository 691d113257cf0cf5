"""Sorts points into contests: sets that do the same job on the same machines, so can be ranked."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from offpath import words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.plan_format import MIXED, Objective


class Contest(NamedTuple):
    path: str
    op: str
    objective: Objective
    answered: bool
    reply_bytes: int | None
    source: str
    device: str
    testbed: str | None
    initiator: str | None
    target: str | None


def why_unusable(row: Row) -> str | None:
    """What keeps a point with figures out of every contest."""
    named = all(row.get(column) for column in ("path", "transport", "op"))
    if row["kind"] != "transfer":
        return "not a transfer"
    if not named or not row_values.positive(row, "size_bytes"):
        return "path, transport, op or size unknown"
    if row.get("mix"):
        return "in a mix, so not a peak alone"
    if row.get("work_ns"):
        return "with CPU work added"
    if row.get("segment_bytes"):
        return "segmented"
    if row.get("bidirectional"):
        return "bidirectional, so not one direction's capacity"
    if row.get("mode") == "latency":
        return None if row_values.latency_column(row) else "no median or mean latency"
    if row.get("mode") == "throughput":
        return None if row_values.bytes_per_s(row) else "no rate above zero"
    return "at a set load, so not a peak"


def count_unusable(rows: Iterable[Row]) -> Counter[str]:
    return Counter(filter(None, map(why_unusable, rows)))


def _by_device(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    """A testbed's transports may each use their own device; elsewhere a device is a machine."""
    devices: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        devices[str(row["device"])].append(row)
    carriers = {(row["transport"], row["device"]) for row in rows}
    one_each = len(carriers) == len({transport for transport, _ in carriers})
    if len(devices) > 1 and rows[0].get("testbed") and one_each:
        yield MIXED, rows
    else:
        yield from devices.items()


def _by_reply(rows: list[Row]) -> Iterator[tuple[bool, int | None, list[Row]]]:
    """One-way sends, sends echoed at their own size, and those of each fixed reply size."""
    if rows[0]["op"] != "send":
        yield False, None, rows
        return
    one_way: list[Row] = []
    echoed: list[Row] = []
    fixed: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        reply = row_values.whole(row, "reply_bytes")
        if not reply and row["mode"] == "throughput":
            one_way.append(row)
        elif not reply or reply == row["size_bytes"]:
            echoed.append(row)
        else:
            fixed[reply].append(row)
    # A sweep with a fixed reply passes through the size at which that reply is an echo.
    crossings = [row for row in echoed if row["size_bytes"] in fixed]
    for row in crossings:
        fixed[row_values.whole(row, "size_bytes") or 0].append(row)
    if one_way:
        yield False, None, one_way
    if len(echoed) > len(crossings):
        yield True, None, echoed
    for reply_bytes, members in fixed.items():
        yield True, reply_bytes, members


def reading_order(word: str, usual: tuple[str, ...]) -> tuple[int, str]:
    return usual.index(word) if word in usual else len(usual), word


def find_contests(usable: Iterable[Row]) -> list[tuple[Contest, list[Row]]]:
    """In reading order: by origin, path, op and objective."""
    shared = ("path", "op", "mode", "source", "testbed", "initiator", "target")
    alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in usable:
        alike[tuple(map(row.get, shared))].append(row)
    contests = []
    for rows in alike.values():
        first = rows[0]
        for device, carried in _by_device(rows):
            for answered, reply_bytes, members in _by_reply(carried):
                contest = Contest(
                    path=str(first["path"]),
                    op=str(first["op"]),
                    objective="latency" if first["mode"] == "latency" else "throughput",
                    answered=answered,
                    reply_bytes=reply_bytes,
                    source=str(first["source"]),
                    device=device,
                    testbed=row_values.text(first, "testbed"),
                    initiator=row_values.text(first, "initiator"),
                    target=row_values.text(first, "target"),
                )
                contests.append((contest, members))
    return sorted(contests, key=lambda each: _place(each[0]))


def _place(contest: Contest) -> tuple[object, ...]:
    return (
        contest.source,
        contest.testbed or "",
        reading_order(contest.path, words.CARD_PATHS),
        reading_order(contest.op, words.OPS),
        contest.objective,
        contest.answered,
        contest.reply_bytes or 0,
        contest.device,
    )
