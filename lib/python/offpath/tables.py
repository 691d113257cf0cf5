"""Reads TOML configs. A mistake names the file, the key and the nearest valid one."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import tomli

from offpath.errors import InputError, suggest

MAX_BYTES = 2**20

T = TypeVar("T")


def within(low: float, high: float, parse: Callable[[str], float], limits: str) -> Any:
    """`parse`, refusing what lies outside the range that `limits` words."""

    def parse_within(text: str) -> float:
        if not low <= (value := parse(text)) <= high:
            raise ValueError(f'"{text}" is out of range: it must be {limits}')
        return value

    return parse_within


class Table:
    """A TOML table that knows where it stands, for messages."""

    def __init__(self, content: object, file: str, prefix: str = "") -> None:
        self.file, self.prefix = file, prefix
        if not isinstance(content, dict):
            raise InputError(f"{file}: {prefix.rstrip('.')} must be a table")
        self.content: dict[str, Any] = content

    def where(self, key: str) -> str:
        return f"{self.file}: {self.prefix}{key}"

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise InputError(f"{self.where(key)}: {problem}")

    def allow(self, keys: Iterable[str]) -> None:
        valid = list(keys)
        for key in self.content:
            if key not in valid:
                self.refuse(key, f"unknown key. {suggest(key, valid)}")

    def values(self, key: str, parse: Callable[[str], T]) -> list[T] | None:
        """One value or a list of them, each parsed as if typed on a command line."""
        if key not in self.content:
            return None
        given = self.content[key]
        items = given if isinstance(given, list) else [given]
        if not items:
            self.refuse(key, "the list is empty")
        if any(isinstance(item, list | dict) for item in items):
            self.refuse(key, "expected text or a number, or a list of those")
        try:
            return [parse(str(item)) for item in items]
        except ValueError as error:
            self.refuse(key, str(error))

    def value(self, key: str, parse: Callable[[str], T]) -> T | None:
        if isinstance(self.content.get(key), list):
            self.refuse(key, "expected one value, not a list")
        values = self.values(key, parse)
        return values[0] if values else None

    def table(self, key: str) -> "Table":
        return Table(self.content.get(key, {}), self.file, f"{self.prefix}{key}.")

    def tables(self, key: str, most: int) -> list["Table"]:
        """Those under `[[key]]`, or the one under `[key]`."""
        given = self.content.get(key, [])
        listed = given if isinstance(given, list) else [given]
        if len(listed) > most:
            self.refuse(key, f"there are {len(listed):,}, and the limit is {most:,}")
        return [Table(c, self.file, f"{self.prefix}{key}[{n}].") for n, c in enumerate(listed, 1)]


def read_table(file: Path) -> Table:
    """Raises `OSError` if the file cannot be read."""
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{file}: larger than 1 MiB, the limit for a config file")
    try:
        return Table(tomli.loads(content.decode("utf-8-sig")), str(file))
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None
