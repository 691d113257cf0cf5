"""A results directory on disk: `run.json` and the append-only `points.jsonl`."""

import fcntl
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from offpath.errors import InputError
from offpath.records import FORMAT, Record, Run

RUN_FILE = "run.json"
POINTS_FILE = "points.jsonl"
MAX_LINE_BYTES = 16 * 2**20

_log = logging.getLogger(__name__)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, problem["loc"][:2])), problem["msg"])))


def read_run(directory: Path) -> Run:
    file = directory / RUN_FILE
    if not file.is_file():
        cause = f"it has no {RUN_FILE}" if directory.exists() else "it does not exist"
        raise InputError(f"{directory} is not a results directory: {cause}")
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{file} cannot be read: {error}") from None
    found = content.get("format") if isinstance(content, dict) else None
    if not isinstance(found, int):
        raise InputError(f"{file} has no format version, so offpath did not write it")
    if found > FORMAT:
        raise InputError(
            f"{file} has format {found}, and this offpath reads up to {FORMAT}. Upgrade offpath."
        )
    try:
        return Run.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{file}: {_first_problem(error)}") from None


def write_run(directory: Path, run: Run) -> None:
    partial = directory / f"{RUN_FILE}.partial"
    partial.write_text(run.model_dump_json(indent=2) + "\n", encoding="utf-8")
    partial.replace(directory / RUN_FILE)


def _scan(file: Path) -> Iterator[tuple[int, int, Record]]:
    """Each record with the offsets at which its line starts and ends."""
    try:
        with file.open("rb") as stream:
            end = 0
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES), b""), 1):
                start, end = end, end + len(line)
                if len(line) == MAX_LINE_BYTES:
                    raise InputError(f"{file}, line {number}: longer than 16 MiB")
                if line.isspace():
                    continue
                try:
                    record = Record.model_validate_json(line)
                except ValidationError as error:
                    if line.endswith(b"\n"):
                        problem = _first_problem(error)
                        raise InputError(f"{file}, line {number}: {problem}") from None
                    _log.warning("%s: line %d was cut off while written; left out", file, number)
                    return
                yield start, end, record
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from None


def read_records(directory: Path) -> Iterator[tuple[int, Record]]:
    """Every line, replaced ones included, with the offset that `read_record_at` takes."""
    return ((start, record) for start, _, record in _scan(directory / POINTS_FILE))


def read_record_at(directory: Path, offset: int) -> Record:
    with (directory / POINTS_FILE).open("rb") as stream:
        stream.seek(offset)
        return Record.model_validate_json(stream.readline())


def require_unused(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(
            f"{directory} already exists, and results are never overwritten. Choose another --out."
        )


class Writer:
    """Appends records. Each is in the file, whole, when `append` returns."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def append(self, record: Record) -> None:
        self._stream.write(record.model_dump_json().encode() + b"\n")
        self._stream.flush()


def _lock(stream: BinaryIO, directory: Path) -> None:
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"another offpath is writing to {directory}") from None


@contextmanager
def create(directory: Path, run: Run) -> Iterator[Writer]:
    """Starts a results directory, which must be new or empty."""
    require_unused(directory)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        stream = (directory / POINTS_FILE).open("xb")
    except OSError as error:
        raise InputError(f"cannot write results to {directory}: {error.strerror}") from None
    with stream:
        _lock(stream, directory)
        write_run(directory, run)
        yield Writer(stream)


@contextmanager
def extend(directory: Path) -> Iterator[Writer]:
    """Reopens a results directory after its last whole record."""
    file = directory / POINTS_FILE
    with file.open("a+b") as stream:
        _lock(stream, directory)
        intact = max((end for _, end, _ in _scan(file)), default=0)
        stream.truncate(intact)
        stream.seek(max(intact - 1, 0))
        if stream.read(1) not in (b"", b"\n"):
            stream.write(b"\n")
        yield Writer(stream)
