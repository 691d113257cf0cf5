"""Columns and their values as people read them."""

from offpath.columns import PARAMETER_BY_COLUMN, Value
from offpath.text import printable

_BARE = ("path", "transport", "op", "mode", "label", "source", "timing", "settings")
_COUNTED = {
    "threads": "thread",
    "server_threads": "server thread",
    "queue_pairs": "QP",
    "replicas": "replica",
    "functions": "function",
    "participants": "participant",
}
_SHORTER = {"initiator": "from", "target": "to", "device": "on", "signal_every": "signal every"}


def column_name(column: str) -> str:
    parameter = PARAMETER_BY_COLUMN.get(column)
    return (parameter and parameter.key) or column


def show_value(column: str, value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if column in PARAMETER_BY_COLUMN and isinstance(value, int | float):
        return PARAMETER_BY_COLUMN[column].show(value)
    return "" if value is None else str(value)


def phrase(column: str, value: Value) -> str:
    """A value that explains itself: `tcp`, `4 threads`, `depth 16`. Empty if there is none."""
    if value is None or value is False:
        return ""
    shown = show_value(column, value)
    if column in _BARE or column == "size_bytes":
        return shown
    if column in _COUNTED:
        return f"{shown} {_COUNTED[column]}{'' if value == 1 else 's'}"
    name = _SHORTER.get(column) or column_name(column)
    return name if value is True else f"{name} {shown}"


def one_line(text: str, limit: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "\N{HORIZONTAL ELLIPSIS}"
