"""The declaration of a parameter, and the parsers of plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass


def parse_count(text: str) -> int:
    whole = text.strip().removesuffix(".0")
    if not (whole.isascii() and whole.isdigit() and len(whole) < 19):
        raise ValueError(f'"{text}" is not a whole number')
    return int(whole)


def parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f'"{text}" is not a number') from None


@dataclass(frozen=True)
class Parameter:
    column: str
    #: The TOML key; with dashes, the flag. None for what is recorded but cannot be asked for.
    key: str | None
    parser: Callable[[str], str | int | float | bool]
    help: str
    limits: tuple[float, float] | None = None
    show: Callable[[float], str] = "{:g}".format

    def parse(self, text: str) -> str | int | float | bool:
        """The value that a user typed, within its limits. Raises `ValueError`."""
        value = self.parser(text)
        if self.limits and not self.limits[0] <= float(value) <= self.limits[1]:
            raise ValueError(f'"{text}" is out of range: it must be {self.range_text}')
        return value

    @property
    def range_text(self) -> str:
        return " to ".join(map(self.show, self.limits or ()))
