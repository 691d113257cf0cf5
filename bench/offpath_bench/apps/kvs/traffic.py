"""What the clients ask of the store."""

from dataclasses import dataclass, field, replace
from typing import Any

from offpath_paths.planning.kvs_workload import Settings

OPERATIONS = ("read", "update", "insert", "read_modify_write", "remove")
#: With a smaller share, a window may hold too few reads to time.
_FEWEST_TIMED = 0.01
#: Few keys make a history's ops meet.
_HISTORY_KEYS = 32
#: Added to any mix, so that keys come and go.
_HISTORY_OPERATIONS = {"read": 0.25, "update": 0.1, "remove": 0.05}


@dataclass(frozen=True)
class Traffic:
    #: Its write ratio follows from `operations`.
    settings: Settings
    #: The shares of some of `OPERATIONS`. They add up to 1.
    operations: dict[str, float]
    #: Whether the newest keys are the most popular.
    latest: bool = False
    name: str | None = None
    #: What its workload file asks of a plan: the objective, load and limits.
    goal: dict[str, Any] = field(default_factory=dict)

    @property
    def distribution(self) -> str:
        return "uniform" if not self.settings.skew else "latest" if self.latest else "zipfian"

    @property
    def times_only_reads(self) -> bool:
        """Alternatives differ in their Gets. A read-modify-write is not one."""
        return self.operations["read"] >= _FEWEST_TIMED

    @property
    def mix(self) -> str:
        shares = (each for each in self.operations.items() if each[1])
        return ", ".join(f"{name.replace('_', '-')} {100 * share:.4g}%" for name, share in shares)


def traffic_of(settings: Settings) -> Traffic:
    return Traffic(settings, {"read": 1 - settings.write_ratio, "update": settings.write_ratio})


def write_ratio(operations: dict[str, float]) -> float:
    """Of the store's requests, of which a read-modify-write makes two."""
    return round((1 - operations["read"]) / (1 + operations.get("read_modify_write", 0)), 9)


def for_history(traffic: Traffic) -> Traffic:
    """On a few keys, with Deletes. An insert becomes an update of one of those."""
    kept = 1 - sum(_HISTORY_OPERATIONS.values())
    operations = {name: kept * share for name, share in traffic.operations.items()}
    operations["update"] += operations.pop("insert", 0)
    operations |= {name: operations.get(name, 0) + s for name, s in _HISTORY_OPERATIONS.items()}
    keys = min(traffic.settings.keys, _HISTORY_KEYS)
    settings = replace(traffic.settings, keys=keys, write_ratio=write_ratio(operations))
    return Traffic(settings, operations, name=" ".join(filter(None, (traffic.name, "history"))))
