"""The input of analytics: the lines of a text or JSON-lines file, each in its pane."""

import json
import logging
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import accumulate
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from offpath import units
from offpath.errors import InputError, suggest
from offpath_bench.importers.input_file import UnreadableError, read_text, storable_name

MAX_LINES = 5_000_000
MAX_LINE_BYTES = 60_000
USUAL_FIELD = "text"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PIECE_CHARACTERS = 2**16
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_TIME = TypeAdapter(datetime)
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")
_ABSENT = object()

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Window:
    """In lines or, if it is timed, in microseconds."""

    length: int
    slide: int
    is_timed: bool

    @property
    def panes(self) -> int:
        return self.length // self.slide

    def __str__(self) -> str:
        if not self.is_timed:
            return f"windows of {self.length:,} lines, every {self.slide:,}"
        length, slide = (units.format_duration(1000 * each) for each in (self.length, self.slide))
        return f"windows of {length}, every {slide}"


@dataclass(frozen=True)
class Lines:
    name: str
    window: Window
    texts: Sequence[str]
    #: Ascending, from 0. Where the first begins, in slides.
    panes: Sequence[int]
    first_pane: int = 0

    def end_of(self, pane: int) -> int | str:
        """The lines up to the pane's end, or the time before which its lines lie."""
        end = (self.first_pane + pane + 1) * self.window.slide
        if self.window.is_timed:
            return (_EPOCH + timedelta(microseconds=end)).isoformat()
        return min(end, len(self.texts))

    @property
    def windows(self) -> int:
        """Those that hold any line."""
        starts = sorted(set(self.panes))
        ends = (*starts[1:], starts[-1] + 1)
        return sum(min(b - a, self.window.panes) for a, b in zip(starts, ends, strict=True))

    def pieces(self) -> Iterator[tuple[Sequence[int], Sequence[str]]]:
        """Each short enough for one request."""
        start = size = 0
        for end, text in enumerate(self.texts, 1):
            size += len(text) + 16
            if size >= _PIECE_CHARACTERS or end == len(self.texts):
                yield self.panes[start:end], self.texts[start:end]
                start, size = end, 0


def _counted(name: str, window: Window, texts: Sequence[str]) -> Lines:
    return Lines(name, window, texts, [number // window.slide for number in range(len(texts))])


def built_in(window: Window) -> Lines:
    """Made-up words with Zipf's frequencies, the same each time."""
    chance = random.Random(1)
    words = [f"word{number}" for number in range(1, 10_001)]
    weights = list(accumulate(1 / number for number in range(1, len(words) + 1)))
    texts = [" ".join(chance.choices(words, cum_weights=weights, k=12)) for _ in range(10_000)]
    return _counted("the built-in text", window, texts)


def _field_of(record: object, name: str) -> object:
    """By its name in any letter case, or else by the path between its dots."""
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    alike = [key for key in record if key.strip().casefold() == name.casefold()]
    if alike[1:]:
        raise ValueError(f'"{name}" may be any of the fields {", ".join(alike)}')
    if alike:
        return record[alike[0]]
    outer, dot, inner = name.partition(".")
    return _field_of(_field_of(record, outer), inner) if dot else _ABSENT


def _record_in(line: str) -> dict[str, object]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object. JSON lines have a whole one on each line.")
    return record


def _text_in(record: dict[str, object], field: str) -> str | None:
    text = _field_of(record, field)
    if text is None or text is _ABSENT:
        return None
    if not isinstance(text, str):
        raise ValueError(f'"{field}" is not text')
    # JSON can hold half of a character.
    return text.encode(errors="replace").decode()


def _time_in(record: dict[str, object], field: str) -> datetime:
    if (given := _field_of(record, field)) is _ABSENT:
        raise ValueError(f'it has no "{field}". {suggest(field, list(record))}')
    given = given.strip() if isinstance(given, str) else given
    if _COMPACT_DATE.fullmatch(str(given)):
        raise ValueError(f'"{given}" may be a date or seconds. Write a date as 2025-01-31.')
    try:
        return _TIME.validate_python(given)
    except ValidationError:
        raise ValueError(
            f'"{field}" is {json.dumps(given)[:60]}, and must be a time such as '
            "2025-01-31T12:00:00Z, or seconds or milliseconds since 1970"
        ) from None


def _timed(name: str, window: Window, texts: list[str], times: list[datetime]) -> Lines:
    if len({each.tzinfo is None for each in times}) > 1:
        raise InputError(f"{name}: only some times have a zone, so their order is not known")
    slide = timedelta(microseconds=window.slide)
    panes = [(each.replace(tzinfo=each.tzinfo or timezone.utc) - _EPOCH) // slide for each in times]
    order, first = sorted(range(len(panes)), key=panes.__getitem__), min(panes)
    return Lines(name, window, [texts[i] for i in order], [panes[i] - first for i in order], first)


def read_lines(file: Path, window: Window, field: str | None, time_field: str | None) -> Lines:
    """Blank lines are left out. Raises `InputError`."""
    content = read_text(file, MAX_LINES, strict=True)
    is_named_json = file.suffix.lower() in _JSON_SUFFIXES
    is_json = bool(field or time_field) or is_named_json or content.lstrip().startswith('{"')
    field, keys = field or USUAL_FIELD, dict[str, object]()
    texts: list[str] = []
    times: list[datetime] = []
    lacking = 0
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = _record_in(line) if is_json else {}
            if (text := _text_in(record, field) if is_json else line) is None:
                lacking, keys = lacking + 1, record
            if len((text or "").encode()) > MAX_LINE_BYTES:
                raise ValueError(f"its text is longer than {MAX_LINE_BYTES:,} bytes")
            times += [_time_in(record, time_field)] if time_field else []
        except ValueError as error:
            raise UnreadableError(file, str(error), number) from None
        texts.append(text or "")
    if not texts:
        raise UnreadableError(file, "it has no lines")
    if lacking == len(texts):
        advice = f"Name another with --field. {suggest(field, list(keys))}"
        raise UnreadableError(file, f'no line has the field "{field}". {advice}')
    if lacking:
        _log.warning('%s: %s of its lines have no "%s", and count as empty', file, lacking, field)
    name = storable_name(Path(file.name))
    return _timed(name, window, texts, times) if time_field else _counted(name, window, texts)
