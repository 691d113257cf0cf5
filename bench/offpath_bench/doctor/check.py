"""One thing that was looked at, and what to do about it."""

from dataclasses import dataclass
from typing import Literal

#: A `note` is worth knowing; a `warning` spoils figures; a `failure` stops points from running.
Level = Literal["ok", "note", "warning", "failure"]


@dataclass(frozen=True)
class Check:
    topic: str
    level: Level
    found: str
    fix: str | None = None
    needs_administrator: bool = False

    def __str__(self) -> str:
        if not self.fix:
            return self.found
        who = "needs an administrator" if self.needs_administrator else "no administrator needed"
        return f"{self.found.rstrip('.')}. Fix ({who}): {self.fix}"
