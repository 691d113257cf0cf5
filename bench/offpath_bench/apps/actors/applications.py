"""What tells the three applications apart: their actors, settings, loading and checks."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from offpath_bench.agent import Message, Refusal
from offpath_bench.apps.actors import rankings
from offpath_bench.apps.actors.groups import Groups
from offpath_bench.apps.actors.lines import Lines
from offpath_bench.apps.site import Site
from offpath_bench.request import Parameters

_LOADING_DEPTH = 64
_MEBIBYTE = 2**20


class Application(Protocol):
    name: ClassVar[str]
    #: Those that can move.
    actors: ClassVar[tuple[str, ...]]
    usual_depth: ClassVar[int]

    @property
    def parameters(self) -> Parameters:
        """Those of its workload. `replicas` or `participants` is the number of its groups."""

    def settings(self, site: Site) -> Message:
        """As the program takes them."""

    def load(self, groups: Groups) -> None: ...


def _key_settings(parameters: Parameters, site: Site) -> Message:
    return {
        **{column: parameters[column] for column in ("keys", "size_bytes", "skew")},
        "seed": secrets.randbits(62),
        # The lab's guests may stall for longer than an election's usual timeout.
        "tick_ns": (500 if site.host.guest else 100) * 10**6,
    }


@dataclass(frozen=True)
class _Keyed:
    keys: int
    value_bytes: int
    skew: float
    groups: int

    usual_depth: ClassVar[int] = 64

    def _parameters(self, operations: str) -> Parameters:
        return {
            "operations": operations,
            "keys": self.keys,
            "size_bytes": self.value_bytes,
            "distribution": "zipfian" if self.skew else "uniform",
            "skew": self.skew,
        }

    def load(self, groups: Groups) -> None:
        groups.ask("loading", "load", depth=_LOADING_DEPTH)


@dataclass(frozen=True)
class PaxosKv(_Keyed):
    write_share: float

    name: ClassVar[str] = "paxos-kv"
    actors: ClassVar[tuple[str, ...]] = ("consensus", "memtable")

    @property
    def parameters(self) -> Parameters:
        shares = {"read": 1 - self.write_share, "update": self.write_share}
        operations = ", ".join(f"{op} {100 * share:.4g}%" for op, share in shares.items() if share)
        return self._parameters(operations) | {"replicas": self.groups}

    def settings(self, site: Site) -> Message:
        memtable_bytes = _MEBIBYTE // 16 if site.host.guest else 4 * _MEBIBYTE
        own = {"write_share": self.write_share, "memtable_bytes": memtable_bytes}
        return _key_settings(self.parameters, site) | own


@dataclass(frozen=True)
class Transactions(_Keyed):
    name: ClassVar[str] = "transactions"
    actors: ClassVar[tuple[str, ...]] = ("coordinator", "participant")
    #: With its entry's header and its key, beside the value.
    RECORD_OVERHEAD: ClassVar[int] = 64
    MOST_RECORD_BYTES: ClassVar[int] = 256 * _MEBIBYTE

    @property
    def record_bytes(self) -> int:
        return self.keys * (self.value_bytes + self.RECORD_OVERHEAD)

    @property
    def parameters(self) -> Parameters:
        return self._parameters("transfers: 1 read and 2 writes") | {"participants": self.groups}

    def settings(self, site: Site) -> Message:
        # The records may fill half of it, and cleaning is cheaper the less they do.
        least = max((2 if site.host.guest else 64) * _MEBIBYTE, 4 * self.record_bytes)
        return _key_settings(self.parameters, site) | {"log_bytes": 1 << (least - 1).bit_length()}


@dataclass
class Analytics:
    lines: Lines
    pattern: str
    top: int
    batch_bytes: int
    #: The rankings go here. Every later pass must give the same.
    directory: Path
    ranks: list[rankings.Rank] | None = None

    name: ClassVar[str] = "analytics"
    actors: ClassVar[tuple[str, ...]] = ("filter", "counter", "ranker")
    usual_depth: ClassVar[int] = 16

    @property
    def parameters(self) -> Parameters:
        matching = f" that match {self.pattern}" if self.pattern else ""
        what = f"top {self.top} words of lines{matching} in {self.lines.name}, {self.lines.window}"
        return {"operations": what, "size_bytes": self.batch_bytes}

    def settings(self, _: Site) -> Message:
        return {
            "pattern": self.pattern,
            "panes": self.lines.window.panes,
            "top": self.top,
            "size_bytes": self.batch_bytes,
        }

    def load(self, groups: Groups) -> None:
        for panes, texts in self.lines.pieces():
            groups.ask("loading", "lines", panes=panes, lines=texts)
        groups.ask("loading", "load", depth=self.usual_depth)
        ranks: list[rankings.Rank] = []
        while some := groups.ask("fetching the rankings", "ranks", **{"from": len(ranks)})["ranks"]:
            ranks += (rankings.Rank(each["pane"], each["count"], each["word"]) for each in some)
        if self.ranks is None:
            self.ranks = ranks
            rankings.write(self.directory / rankings.FILE, ranks, self.lines)
        elif ranks != self.ranks:
            raise Refusal(groups.client_node, "comparing", "its rankings differ from the first's")
