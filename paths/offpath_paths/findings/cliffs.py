"""`cliff`: a figure that falls, and stays down, as a parameter grows."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from statistics import geometric_mean

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.results import Row
from offpath_paths.findings import phrases
from offpath_paths.findings.finding import Finding, finding_on
from offpath_paths.findings.study import Line, Study, merit, payload
from offpath_paths.row_values import is_local_copy
from offpath_paths.sweeps import FOLLOWERS

#: A fall of a fifth.
_STEEP = 1.25
_WORTHWHILE = 1.05
_PLATEAU = 8
_KNOBS = ("threads", "clients", "queue_pairs", "depth", "range_bytes")
_SAME_OPS = ("path", "transport", "op", "mode", "size_bytes", "threads", "label", "device")


def _edges(study: Study, line: Line, height: Callable[[Row], float]) -> Iterator[tuple[Row, Row]]:
    """The last good row and the first bad one of each cliff."""
    top = start = 0
    for place, row in enumerate(line):
        if height(row) > height(line[top]):
            top = place
        if height(row) * _STEEP > height(line[top]):
            continue
        # The highest row of a plateau is its luckiest.
        before = list(map(height, line[max(start, top - _PLATEAU) : place][: 2 * _PLATEAU]))
        level = geometric_mean(each for each in before if each * _STEEP >= height(line[top]))
        after = line[place : place + 2]
        if all(study.is_sure(level / height(each), _STEEP, line[top], each) for each in after):
            least = max((level * height(row)) ** 0.5, _STEEP * height(row))
            good = max(i for i in range(start, place) if height(line[i]) >= least or i == top)
            # A slide that goes on is one cliff.
            since = pairwise(map(height, line[start : good + 1]))
            if not start or any(later * _WORTHWHILE > earlier for earlier, later in since):
                yield line[good], row
            top = start = place


def _segmented(study: Study, whole: Row) -> list[Row]:
    return [row for row in study.segmented if all(row.get(c) == whole.get(c) for c in _SAME_OPS)]


def _size_advice(study: Study, good: Row, bad: Row) -> str:
    gain = phrases.change(payload(good) / payload(bad))
    where = f"{phrases.ops(good)} on {good['path']}"
    if is_local_copy(good):
        return f"Keep {where} to {phrases.size(good)}: {gain}. A larger copy outgrows a cache."
    if good["op"] == "send":
        return f"Keep {where} to {phrases.size(good)}: {gain}."
    if not (tried := _segmented(study, bad)):
        return f"Segment {where} at {phrases.size(good)}: {gain} expected."
    best = max(map(merit, tried))
    near_best = (row for row in tried if merit(row) * _WORTHWHILE >= best)
    chosen = max(near_best, key=lambda row: int(row["segment_bytes"] or 0))
    measured = phrases.change(merit(chosen) / merit(bad))
    if not study.beats(chosen, bad, _WORTHWHILE):
        return f"Keep {where} to {phrases.size(good)}: {gain}. Segments did not help ({measured})."
    return f"Segment {where} at {phrases.value(chosen, 'segment_bytes')}: {measured}."


def _along_size(study: Study, good: Row, bad: Row) -> Finding:
    ratio = payload(bad) / payload(good)
    before, after = (
        phrases.figure(row) if row["mode"] == "latency" else units.format_bandwidth(payload(row))
        for row in (good, bad)
    )
    what = "The round trip rises" if good["mode"] == "latency" else "Bandwidth falls"
    evidence = (
        f"{what} from {before} at {phrases.size(good)} to {after} at {phrases.size(bad)}: "
        f"{phrases.change(ratio)} in bytes per second."
    )
    advice = _size_advice(study, good, bad)
    command = study.command(good, bad, *_segmented(study, bad))
    return finding_on(
        good, "cliff", ratio - 1, (good, bad), evidence=evidence, advice=advice, reproduce=command
    )


def _along_knob(study: Study, knob: str, good: Row, bad: Row) -> Finding:
    ratio, name = merit(bad) / merit(good), PARAMETER_BY_COLUMN[knob].key
    limit = phrases.value(good, knob)
    return finding_on(
        good,
        "cliff",
        ratio - 1,
        (good, bad),
        against=f"{name} {phrases.value(bad, knob)}",
        evidence=f"The rate falls from {phrases.figure(good)} with {name} {limit} to "
        f"{phrases.figure(bad)} with {phrases.value(bad, knob)}: {phrases.change(ratio)}.",
        advice=f"Keep {name} on {good['path']} to {limit}: {phrases.change(1 / ratio)}.",
        reproduce=study.command(good, bad),
    )


def find_cliffs(study: Study) -> Iterator[Finding]:
    for mode in ("throughput", "latency"):
        for line in study.lines("size_bytes", mode=mode):
            yield from (_along_size(study, *edge) for edge in _edges(study, line, payload))
    for knob in _KNOBS:
        for line in study.lines(knob, *FOLLOWERS.get(knob, ())):
            yield from (_along_knob(study, knob, *edge) for edge in _edges(study, line, merit))
