"""Reads Java's `.properties` syntax, in which YCSB's workloads are written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from offpath.errors import InputError
from offpath.tables import MAX_BYTES

_ENTRY = re.compile(r"((?:\\.|[^\\=:\s])*)\s*[=:]?(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class Property(NamedTuple):
    value: str
    #: For messages: its file and line, or the flag that gave it.
    origin: str


def _unescaped(text: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if code[1:] else _CONTROLS.get(code, code)

    return _ESCAPE.sub(meaning, text)


def _entries(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. An odd backslash at a line's end continues it."""
    first, parts = 0, list[str]()
    for number, line in enumerate([*map(str.lstrip, re.split(r"\r\n?|\n", text)), ""], 1):
        if not parts and line[:1] in ("", "#", "!"):
            continue
        first = first if parts else number
        continues = (len(line) - len(line.rstrip("\\"))) % 2
        parts.append(line[:-1] if continues else line)
        if not continues:
            yield first, "".join(parts)
            parts = []


def read_properties(file: Path) -> dict[str, Property]:
    """A key's last value counts. Raises `OSError` if the file cannot be read."""
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{file}: larger than 1 MiB, the limit for a config file")
    if b"\0" in content:
        raise InputError(f"{file}: not UTF-8 or Latin-1 text. Save it as UTF-8.")
    found = {}
    # Only comments have a use for letters beyond ASCII.
    for number, entry in _entries(content.decode("utf-8-sig", errors="replace")):
        if match := _ENTRY.fullmatch(entry):
            key, value = map(_unescaped, match.groups())
            found[key] = Property(value.strip(), f"{file}, line {number}")
    return found
