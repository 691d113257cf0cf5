"""Picks the points that a user asked to see."""

from collections.abc import Mapping, Sequence

from offpath.columns import DESCRIPTORS, PARAMETER_BY_COLUMN, PARAMETER_BY_KEY, Value
from offpath.errors import InputError, suggest
from offpath.results import Row
from offpath_paths.reasons import listed
from offpath_plot.wording import column_name, show_value

_MAX_OFFERED = 12


def _column(name: str) -> str:
    key = name.strip().replace("-", "_")
    if key in PARAMETER_BY_KEY:
        return PARAMETER_BY_KEY[key].column
    if key in PARAMETER_BY_COLUMN or key in DESCRIPTORS:
        return key
    valid = (*map(column_name, PARAMETER_BY_COLUMN), *DESCRIPTORS)
    raise InputError(f'cannot filter by "{name}". {suggest(name, valid)}')


def _comparable(column: str, value: Value) -> Value:
    """Parameters compare as values; other columns as text, whatever their type."""
    if value is None:
        return ""
    return value if column in PARAMETER_BY_COLUMN else show_value(column, value)


def _wanted(column: str, typed: str) -> Value:
    parameter = PARAMETER_BY_COLUMN.get(column)
    try:
        # Not `parse`: its limits are for measuring, and imported points may lie outside them.
        return parameter.parser(typed) if parameter and typed else typed
    except ValueError as error:
        raise InputError(f"{column_name(column)}: {error}") from None


def describe(filters: Mapping[str, Sequence[str]]) -> str:
    return ", ".join(f"{name} {' or '.join(values)}" for name, values in filters.items())


def select(rows: Sequence[Row], filters: Mapping[str, Sequence[str]]) -> dict[int, Row]:
    """The matching rows by their number. Raises `InputError` if a filter leaves none."""
    selected = dict(enumerate(rows))
    applied: dict[str, Sequence[str]] = {}
    for name, values in filters.items():
        column = _column(name)
        wanted = {_wanted(column, typed) for typed in values}
        matching = {
            number: row
            for number, row in selected.items()
            if _comparable(column, row.get(column)) in wanted
        }
        if not matching:
            present = (row[column] for row in selected.values() if row.get(column) is not None)
            offered = listed((show_value(column, value) for value in present), _MAX_OFFERED)
            among = f" with {describe(applied)}" if applied else ""
            raise InputError(
                f"no point{among} has {describe({name: values})}. "
                + (f"There are points with {offered}." if offered else f"None has a {name} at all.")
            )
        selected = matching
        applied[name] = values
    return selected
