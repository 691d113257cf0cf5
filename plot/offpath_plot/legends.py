"""Names each series by what sets it apart, and describes what they all share."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.sweeps import IDENTITY
from offpath_plot.wording import one_line, phrase, show_value

Line = Sequence[Row]

_WORDS = ("path", "transport", "op")
#: Named whenever the series differ in them, since a reader would assume that they do not.
_ALWAYS = (
    *_WORDS,
    *("size_bytes", "reply_bytes", "threads", "queue_pairs", "depth", "batch", "bidirectional"),
    *("segment_bytes", "mix", "testbed", "source", "device"),
)
_IF_NEEDED = ("label", *(c for c in IDENTITY if c not in (*_ALWAYS, "label")))
_CONDITIONS = ("threads", "queue_pairs", "depth", "batch", "inline_bytes", "timing", "label")
#: Said in the title when every series has them, as they change what the figures mean.
_TITLED = ("reply_bytes", "segment_bytes", "bidirectional", "mix")
#: What a reader assumes of a series whose name does not say otherwise.
_UNSAID = {"queue_pairs": 1, "batch": 1, "device": "unknown"}
_MAX_PHRASE = 36
_MAX_NAME = 100

_log = logging.getLogger(__name__)


class Renamer:
    """Applies a user's names, and remembers which were of use."""

    def __init__(self, renames: Mapping[str, str]) -> None:
        self._renames = renames
        self._used: set[str] = set()

    def __call__(self, name: str) -> str:
        self._used.add(name)
        return self._renames.get(name, name)

    def warn_of_unused(self) -> None:
        for name in self._renames:
            if name not in self._used:
                _log.warning('nothing in the figures is called "%s", so it was not renamed', name)


def _reply(line: Line) -> str:
    """Empty for the mode's usual reply: an echo, or in throughput mode none."""
    if not line[0].get("reply_bytes"):
        return ""
    if all(row.get("reply_bytes") == row.get("size_bytes") for row in (line[0], line[-1])):
        return "answered" if line[0].get("mode") == "throughput" else ""
    return phrase("reply_bytes", line[0]["reply_bytes"])


def _own_settings(lines: Sequence[Line]) -> list[str]:
    """Of each line's settings, the fewest that tell it from the others."""
    texts = (row_values.text(line[0], "settings") or "" for line in lines)
    tables = [{each.partition("=")[0]: each for each in text.split("; ")} for text in texts]
    keys = list(dict.fromkeys(key for table in tables for key in table))
    kept: list[tuple[str, ...]] = [() for _ in lines]

    def extended(key: str) -> list[tuple[str, ...]]:
        counts = Counter(kept)
        return [
            (*own, table.get(key, "")) if counts[own] > 1 else own
            for own, table in zip(kept, tables, strict=True)
        ]

    while len(set(best := max(map(extended, keys), key=lambda e: len(set(e))))) > len(set(kept)):
        kept = best
    return [" ".join(filter(None, own)) for own in kept]


def _phrases(lines: Sequence[Line], column: str) -> list[str]:
    if column == "reply_bytes":
        return [_reply(line) for line in lines]
    if column == "settings":
        return _own_settings(lines)
    values = (line[0].get(column) for line in lines)
    return ["" if value == _UNSAID.get(column) else phrase(column, value) for value in values]


def _tags(lines: Sequence[Line], swept: Sequence[str]) -> list[dict[str, str]]:
    tags: list[dict[str, str]] = [{} for _ in lines]
    for column in _ALWAYS:
        phrases = _phrases(lines, column)
        if column not in swept and len(set(phrases)) > 1:
            for own, text in zip(tags, phrases, strict=True):
                own[column] = text
    for column in (each for each in _IF_NEEDED if each not in swept):
        for twins in _twins(tags):
            phrases = _phrases([lines[number] for number in twins], column)
            if len(set(phrases)) > 1:
                for number, text in zip(twins, phrases, strict=True):
                    tags[number][column] = text
    return tags


def _twins(tags: list[dict[str, str]]) -> list[list[int]]:
    same: dict[tuple[str, ...], list[int]] = {}
    for number, own in enumerate(tags):
        same.setdefault(tuple(own.values()), []).append(number)
    return [numbers for numbers in same.values() if len(numbers) > 1]


def name_lines(lines: Sequence[Line], swept: Sequence[str], rename: Renamer) -> list[str]:
    """Distinct legend entries. `swept` are the columns that vary along each line."""
    medians = any(row_values.latency_column(line[0]) == "p50_ns" for line in lines)
    names = []
    for line, tags in zip(lines, _tags(lines, swept), strict=True):
        row = line[0]
        if not any(tags.get(column) for column in _WORDS):
            tags.update({c: phrase(c, row.get(c)) for c in ("transport", "op")})
        if medians and row["mode"] != "throughput" and row_values.latency_column(row) == "mean_ns":
            tags["metric"] = "mean"
        words = [tags.pop(column) for column in _WORDS if tags.get(column)]
        details = [one_line(text, _MAX_PHRASE) for text in tags.values() if text]
        whole = ", ".join(filter(None, (" ".join(words), *details)))
        by_parts = ", ".join(filter(None, (" ".join(map(rename, words)), *map(rename, details))))
        names.append(one_line(by_parts if rename(whole) == whole else rename(whole), _MAX_NAME))
    counts, seen = Counter(names), Counter[str]()
    for number, name in enumerate(names):
        seen[name] += 1
        if counts[name] > 1:
            names[number] = f"{name} ({seen[name]})"
    return names


def shared_warnings(lines: Sequence[Line]) -> list[str]:
    shared = (set(_phrases(lines, column)) for column in _TITLED)
    return [one_line(text, _MAX_PHRASE) for one in shared if len(one) == 1 for text in one if text]


def conditions(lines: Sequence[Line], swept: Sequence[str]) -> str:
    """As in `1 thread; depth 8 to 128; batch 1`."""
    parts = []
    for column in (each for each in _CONDITIONS if each not in swept):
        values = {row.get(column) for line in lines for row in line} - {None}
        numbers = sorted(value for value in values if isinstance(value, int | float))
        if len(numbers) > 1:
            span = " to ".join(show_value(column, end) for end in (numbers[0], numbers[-1]))
            parts.append(phrase(column, span))
        elif column == "timing" and values:
            parts.append("timed by " + " or ".join(sorted(map(str, values))))
        elif len(values) == 1:
            parts.append(one_line(phrase(column, values.pop()), _MAX_NAME))
    return "; ".join(parts)
