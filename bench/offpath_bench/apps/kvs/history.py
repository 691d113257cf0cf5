"""A run's histories in one file, as `offpath-kvs check` reads them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from offpath.errors import InputError
from offpath_bench.agent import Message


class HistoryFile:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._stores = stream, 0

    def add(self, alternative: str, operations: Iterable[Message]) -> None:
        """Each history comes from a store of its own, so its keys get a prefix."""
        self._stores += 1
        prefix = f"{self._stores}/{alternative}/"
        lines = (json.dumps(each | {"key": prefix + each["key"]}) for each in operations)
        self._stream.writelines(f"{line}\n" for line in lines)
        self._stream.flush()


def require_new(file: Path) -> None:
    if file.is_dir() or (file.is_file() and file.stat().st_size):
        raise InputError(f"--history: {file} already exists, and is never overwritten")


@contextmanager
def create(file: Path) -> Iterator[HistoryFile]:
    require_new(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        stream = file.open("w", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write the history to {file}: {error.strerror}") from None
    with stream:
        yield HistoryFile(stream)
