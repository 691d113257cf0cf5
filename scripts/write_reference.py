"""Prints docs/reference.md from the declarations in offpath.columns. `make format` runs it."""

from collections.abc import Iterable, Sequence

from offpath import app_columns, compute_columns
from offpath.columns import DESCRIPTORS, METRICS, PARAMETERS
from offpath.parameter import Parameter


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _columns(meanings: dict[str, str]) -> str:
    return _table(("Column", "Meaning"), ((f"`{name}`", text) for name, text in meanings.items()))


def _parameters(declared: Iterable[Parameter]) -> str:
    rows = (
        (f"`{p.key}`" if p.key else "", f"`{p.column}`", p.range_text, p.help) for p in declared
    )
    return _table(("Key", "Column", "Range", "Meaning"), rows)


print(f"""\
<!-- Written by scripts/write_reference.py from lib/python/offpath/columns.py. -->
# Parameters and columns

These are the columns of `offpath show --format csv` and of `offpath.load`. What does not apply or
was not measured is empty, never 0.

## Parameters

A key is used in a [suite](suites.md). With dashes for underscores it is a flag of `offpath bench`.
One without a key is recorded, and cannot be asked for.

{_parameters(PARAMETERS)}

[Compute and accel points](compute.md) have `size`, `threads`, `batch` and `duration`, and these:

{_parameters(compute_columns.PARAMETERS)}

App points, of [the store](kvs-benchmark.md) and of [replication](replication-benchmark.md), have
`transport`, `mode`, `size` (of a value or a write), `clients`, `threads`, `depth`,
`rate`, `load`, `duration` and `warmup`, and these. A key is a flag of `offpath app`.

{_parameters(app_columns.PARAMETERS)}

## Metrics

Each is the median over the point's repetitions. An app point also has a
`{app_columns.SERVED_BY}NAME` for each alternative that served some of its Gets, or carried some
of its log: its share.

{_columns(METRICS)}

## Descriptors

{_columns(DESCRIPTORS)}""")
