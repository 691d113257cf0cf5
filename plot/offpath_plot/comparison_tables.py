"""A comparison as text, for the terminal and its page."""

from collections import Counter
from collections.abc import Sequence

from offpath import units
from offpath.records import Run
from offpath.results import Row
from offpath_paths.comparison.matching import differences
from offpath_paths.comparison.verdicts import Change, Comparison
from offpath_paths.row_values import positive
from offpath_plot.machines import facts_of
from offpath_plot.wording import column_name, one_line, phrase, show_value

SETTING_HEADER = ("setting", "A", "B")
CHANGE_HEADER = ("verdict", "figure", "A", "B", "change", "p", "point")
_SUBJECT = ("path", "transport", "op", "mode", "size_bytes")
_DETAILS = (
    *("working_set_bytes", "line_bytes_per_s", "prefer", "segment_bytes", "reply_bytes"),
    *("clients", "threads", "queue_pairs", "batch", "depth", "range_bytes", "load_share"),
    *("mix", "label"),
)
_FIGURES = {
    "ops_per_s": ("rate", units.format_rate),
    "bytes_per_s": ("bandwidth", units.format_bandwidth),
    "p50_ns": ("p50", units.format_duration),
    "p99_ns": ("p99", units.format_duration),
    "mean_ns": ("mean", units.format_duration),
}
#: Of a machine: they differ between any two runs, or say nothing about speed.
_PASSING = ("boot id", "huge pages free")


def _is_usual(column: str, row: Row) -> bool:
    value = row.get(column)
    if column == "range_bytes":
        return value in (64 * 2**10, row.get("size_bytes"))
    if column == "reply_bytes":
        return row.get("mode") != "throughput" and value == row.get("size_bytes")
    return value == 1 or (column, value) == ("depth", 128)


def describe(row: Row) -> str:
    named = ("app", "alternative", "role", "benchmark", *_SUBJECT)
    subject = (show_value(c, row.get(c)) for c in named)
    details = [phrase(c, row.get(c)) for c in _DETAILS if not _is_usual(c, row)]
    if not row.get("load_share"):
        details.append(phrase("rate_per_s", row.get("rate_per_s")))
    return one_line(", ".join(filter(None, (" ".join(filter(None, subject)), *details))), 300)


def _settings_of(run: Run) -> dict[str, str]:
    found = {}
    for part in run.parts or [run]:
        testbed = {k: v for k, v in (part.testbed or {}).items() if k != "name"}
        groups = {"testbed": testbed, **part.nodes}
        found["offpath"] = part.offpath
        for group, context in groups.items():
            facts = facts_of(context)
            found |= {f"{group}: {k}": v for k, v in facts.items() if k not in _PASSING}
    return found


def changed_settings(a: Run, b: Run, comparison: Comparison) -> list[list[str]]:
    """Under `SETTING_HEADER`: of the paired points, then of testbeds and machines."""
    counts = Counter(
        (column_name(c), *(one_line(show_value(c, row[c]), 100) for row in (each.a, each.b)))
        for each in comparison.changes
        if each.metric
        for c in differences(each.a, each.b)
    )
    rows = [[f"{name} ({n:,} point{'s' * (n != 1)})", *rest] for (name, *rest), n in counts.items()]
    before, after = _settings_of(a), _settings_of(b)
    # A machine that only one run recorded has not changed.
    groups = set.intersection(*({key.partition(":")[0] for key in s} for s in (before, after)))
    for key in before | after:
        if before.get(key) != after.get(key) and key.partition(":")[0] in groups:
            rows.append([key, before.get(key, "-"), after.get(key, "-")])
    return rows


def _cells(change: Change) -> list[str]:
    members = (change.b, *change.beside)
    point = " beside ".join(describe(row | {"mix": None}) for row in members)
    if change.metric is None:
        reason = one_line(str(change.b["reason"]), 200)
        return [change.verdict, "status", "ok", "failed", "-", "-", f"{point}: {reason}"]
    name, show = _FIGURES[change.metric]
    pair = change.a, change.b
    p_value = "-" if change.p_value is None else f"{max(change.p_value, 1e-9):.2g}"
    doubts = [flag for flag in ("oversubscribed", "suspect") if any(r.get(flag) for r in pair)]
    return [
        *(change.verdict, name, *(show(positive(row, change.metric) or 0) for row in pair)),
        *(f"{change.ratio - 1:+.1%}", p_value, "; ".join((point, *doubts))),
    ]


def change_cells(changes: Sequence[Change]) -> list[list[str]]:
    """Under `CHANGE_HEADER`."""
    return list(map(_cells, changes))


def tally(comparison: Comparison) -> str:
    counts = Counter(change.verdict for change in comparison.changes)
    worse, better = counts["regression"], counts["improvement"]
    if counts["unjudged"] == len(comparison.changes) > 0:
        return f"{counts['unjudged']:,} paired, and none judged: a model predicts no hardware."
    judged = len(comparison.changes) - counts["unjudged"]
    return (
        f"{judged:,} compared: {worse:,} regression{'s' * (worse != 1)}, "
        f"{better:,} improvement{'s' * (better != 1)}, {counts['same']:,} within "
        f"{comparison.threshold * 100:g}%, {counts['inconclusive']:,} too noisy to tell."
    )
