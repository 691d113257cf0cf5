"""`offpath merge`."""

from pathlib import Path
from typing import Annotated

import typer

from offpath import store
from offpath.records import Run, fingerprint
from offpath_bench import terminal


def merge(
    directories: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Results.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new directory.")],
) -> None:
    """Gather several results in one directory. Each row keeps its source and device."""
    store.require_unused(out)
    parts: dict[str, Run] = {}
    # Where each repetition stands. One that two inputs share is taken once, as measured if it was.
    places: dict[tuple[str, str, int], tuple[Path, int]] = {}
    measured: set[tuple[str, str, int]] = set()
    # The same log may have been imported twice.
    imported_by: dict[str, str] = {}
    for directory in directories:
        run = store.read_run(directory)
        parts.update((part.id, part) for part in run.parts or [run])
        for offset, record in store.read_records(directory):
            if record.source == "imported":
                content = fingerprint(record.model_dump(exclude={"run", "request", "context"}))
                if imported_by.setdefault(content, record.run) != record.run:
                    continue
            if record.status == "ok":
                measured.add(record.identity)
            if record.status == "ok" or record.identity not in measured:
                places[record.identity] = directory, offset
    with store.create(out, Run(origin="merge", parts=list(parts.values()))) as writer:
        for directory, offset in places.values():
            writer.append(store.read_record_at(directory, offset))
    terminal.tell(f"Merged {len(places)} repetitions of {len(parts)} runs into {out}")
