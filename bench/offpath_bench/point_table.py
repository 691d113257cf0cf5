"""Points as a table for the terminal."""

from collections.abc import Callable, Sequence

from offpath import provenance, units
from offpath.columns import PARAMETER_BY_COLUMN, Value
from offpath.results import Row
from offpath.text import printable
from offpath_bench import terminal

_ALWAYS = ("path", "transport", "op", "mode", "size_bytes")
_ALWAYS_OF_MICRO = ("role", "benchmark", "size_bytes", "working_set_bytes", "engine")
_ALWAYS_OF_APPS = ("app", "alternative", "transport", "mode", "size_bytes")
_WHEN_THEY_DIFFER = ("label", "mix", "testbed", "source", "device")
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "p50_ns": ("p50", units.format_duration),
    "p99_ns": ("p99", units.format_duration),
    "mean_ns": ("mean", units.format_duration),
    "ops_per_s": ("ops", units.format_rate),
    "bytes_per_s": ("bandwidth", units.format_bandwidth),
    "headroom_ns": ("headroom", units.format_duration),
    "cores_needed": ("cores needed", "{:.2f}".format),
    "compression_ratio": ("compression", "{:.2f}x".format),
    "spread": ("spread", "{:.0%}".format),
}


def cell(column: str, value: Value) -> str:
    if value is None:
        return "-"
    if isinstance(value, str | bool):
        return str(value).lower() if isinstance(value, bool) else value
    parameter = PARAMETER_BY_COLUMN.get(column)
    return (parameter.show if parameter else _FIGURES[column][1])(value)


def heading(column: str) -> str:
    parameter = PARAMETER_BY_COLUMN.get(column)
    return (parameter and parameter.key) or _FIGURES.get(column, (column,))[0]


def _is_micro(rows: Sequence[Row]) -> bool:
    return any(row.get("benchmark") for row in rows)


def _distinguishing(rows: Sequence[Row]) -> list[str]:
    """The fewest leading columns that give each row with figures a different description."""
    measured = [row for row in rows if row["status"] == "ok"]
    differing = (c for c in _WHEN_THEY_DIFFER if len({r.get(c) for r in measured or rows}) > 1)
    micro = [c for c in _ALWAYS_OF_MICRO if any(row.get(c) for row in rows)]
    usual = _ALWAYS_OF_APPS if rows[0]["kind"] == "app" else _ALWAYS
    columns = [*(micro if _is_micro(rows) else usual), *differing]
    columns += [name for name in ("clients", "bidirectional") if any(row.get(name) for row in rows)]
    keys: list[object] = [tuple(map(row.get, columns)) for row in measured]
    for column in (*PARAMETER_BY_COLUMN, "initiator", "target", "settings"):
        longer: list[object] = [(k, r.get(column)) for k, r in zip(keys, measured, strict=True)]
        offered = column == "rate_per_s" and any(row.get(column) for row in rows)
        if offered or len(set(longer)) > len(set(keys)):
            columns.append(column)
            keys = longer
    return columns


def _print_kind(rows: Sequence[Row], footnotes: dict[str, int]) -> None:
    columns = _distinguishing(rows)
    columns += [name for name in _FIGURES if any(row.get(name) is not None for row in rows)]
    last = ["settings"] if "settings" in columns else []
    columns = [name for name in columns if name not in last]

    def status(row: Row) -> str:
        remark = row.get("reason") or row.get("notes")
        mark = f" [{footnotes.setdefault(str(remark), len(footnotes) + 1)}]" if remark else ""
        doubts = [flag for flag in ("suspect", "oversubscribed") if row.get(flag)]
        return ", ".join((str(row["status"]), *doubts)) + mark

    def cells(row: Row, names: Sequence[str]) -> list[str]:
        return [cell(name, row.get(name)) for name in names]

    terminal.print_table(
        [*map(heading, columns), "status", *last],
        [[*cells(row, columns), status(row), *cells(row, last)] for row in rows],
    )
    print()


def print_points(rows: Sequence[Row]) -> None:
    """A table for each kind."""
    footnotes: dict[str, int] = {}
    for kind in dict.fromkeys(row["kind"] for row in rows):
        _print_kind([row for row in rows if row["kind"] == kind], footnotes)
    for remark, number in footnotes.items():
        print(printable(f"[{number}] {remark}"))
    notice = provenance.notice_for_rows(rows)
    trips = "Latencies are full round trips. " * any(row.get("path") for row in rows)
    print(printable(trips + notice), flush=True)
