"""Writes imported records as a results directory: all of them, or nothing."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from offpath import store
from offpath.records import Record, Run


@dataclass
class Tally:
    """What was written."""

    points_by_status: Counter[str] = field(default_factory=Counter)
    #: Records that repeat an earlier one's point.
    repeats: int = 0
    #: The (source, device) pairs of the records that have figures.
    origins: set[tuple[str, str]] = field(default_factory=set)


def save(directory: Path, run: Run, records: Iterable[Record]) -> Tally:
    """Numbers the repetitions of each request. If `records` raises, no trace is left."""
    new_folders = [folder for folder in (directory, *directory.parents) if not folder.exists()]
    tally = Tally()
    seen: Counter[str] = Counter()
    with store.create(directory, run) as writer:
        try:
            for record in records:
                record.repetition = seen[record.request]
                seen[record.request] += 1
                writer.append(record)
                if record.repetition:
                    tally.repeats += 1
                else:
                    tally.points_by_status[record.status] += 1
                if record.status == "ok":
                    tally.origins.add((record.source, record.device))
        except BaseException:
            # Half an import would pass for a whole one.
            (directory / store.RUN_FILE).unlink()
            (directory / store.POINTS_FILE).unlink()
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()
            raise
    return tally
