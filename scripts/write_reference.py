"""Prints docs/reference.md from the declarations in offpath.columns. `make format` runs it."""

from collections.abc import Iterable, Sequence

from offpath.columns import DESCRIPTORS, METRICS, PARAMETERS


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _columns(meanings: dict[str, str]) -> str:
    return _table(("Column", "Meaning"), ((f"`{name}`", text) for name, text in meanings.items()))


_PARAMETERS = _table(
    ("Key", "Column", "Range", "Meaning"),
    (
        (f"`{each.key}`" if each.key else "", f"`{each.column}`", each.range_text, each.help)
        for each in PARAMETERS
    ),
)

print(f"""\
<!-- Written by scripts/write_reference.py from lib/python/offpath/columns.py. -->
# Parameters and columns

These are the columns of `offpath show --format csv` and of `offpath.load`. What does not apply or
was not measured is empty, never 0.

## Parameters

A key is used in a [suite](suites.md). With dashes for underscores it is a flag of `offpath bench`.
One without a key is recorded, and cannot be asked for.

{_PARAMETERS}

## Metrics

Each is the median over the point's repetitions.

{_columns(METRICS)}

## Descriptors

{_columns(DESCRIPTORS)}""")
