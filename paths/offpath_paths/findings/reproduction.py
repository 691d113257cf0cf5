"""The command that measures some rows again."""

import shlex
from collections.abc import Sequence

from offpath.columns import PARAMETER_BY_KEY
from offpath.results import Row

_LISTED = ("path", "transport", "op", "mode", "size", "segment", "clients", "threads")
_LISTED_TOO = ("queue_pairs", "batch", "range", "load", "work")
#: Their defaults follow the size or the batch, and so stand in wherever the rows differ.
_WHEN_SHARED = ("reply", "depth", "inline", "signal_every", "duration")
_USUAL = {"threads": 1, "queue_pairs": 1, "batch": 1, "inline": 220, "duration": 200e6}
_USUAL_RANGE = 64 * 2**10


def _is_usual(key: str, row: Row) -> bool:
    given = row.get(PARAMETER_BY_KEY[key].column)
    if key == "range":
        return given in (None, max(_USUAL_RANGE, int(row["size_bytes"] or 0)))
    return given in (None, _USUAL.get(key)) or (key == "depth" and row["mode"] == "latency")


def _settings(rows: Sequence[Row]) -> dict[str, str]:
    found = {}
    for key in (*_LISTED, *_LISTED_TOO, *_WHEN_SHARED):
        parameter = PARAMETER_BY_KEY[key]
        values = dict.fromkeys(row.get(parameter.column) for row in rows)
        if all(_is_usual(key, row) for row in rows) or (key in _WHEN_SHARED and len(values) > 1):
            continue
        if key == "segment" and None in values:
            values[max(int(row["size_bytes"] or 0) for row in rows)] = None
        typed = (v if isinstance(v, str) else parameter.show(v) for v in values if v is not None)
        found[key] = ",".join(typed)
    return found


def command_for(rows: Sequence[Row], testbed: str) -> str:
    """The cross product that holds these rows."""
    flags = (part for k, v in _settings(rows).items() for part in (f"--{k}".replace("_", "-"), v))
    return shlex.join(["offpath", "bench", "--testbed", testbed, *flags])


def command_for_mix(alone: Sequence[Row], testbed: str) -> str:
    """`alone` has each member's row from when it ran alone."""
    first, words = _settings(alone[:1]), []
    for row in alone[1:]:
        # It inherits the first's flags, so it spells out whatever differs, usual or not.
        own = _settings([row])
        for key in first.keys() - own.keys():
            if isinstance(given := row.get(PARAMETER_BY_KEY[key].column), int | float):
                own[key] = PARAMETER_BY_KEY[key].show(given)
        differing = (
            f"{k}={own[k]}" for k in PARAMETER_BY_KEY if own.get(k) not in (None, first.get(k))
        )
        words += ["--with", " ".join(differing)]
    loads = [row for row in alone if row["mode"] == "throughput"]
    if loads and all(row["op"] != "send" or row.get("reply_bytes") for row in alone):
        words += ["--split", "30%,60%"]
    return f"{command_for(alone[:1], testbed)} {shlex.join(words)}"
