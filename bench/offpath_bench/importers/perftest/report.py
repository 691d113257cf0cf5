"""What one end of one perftest run printed, before any unit is converted."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from offpath_bench.importers.perftest.command_line import Command


class Row(NamedTuple):
    line: int
    size: int
    #: The printed figures, under the names that `table.column_name` gives them.
    figures: dict[str, float]
    #: With -H or -U, how often each latency was listed.
    samples: Counter[float] | None = None


class Failure(NamedTuple):
    line: int
    message: str


class Address(NamedTuple):
    #: QPN and PSN, which differ from run to run and so pair a run's two ends.
    queue_pair: str
    #: The port's GID, or its LID where no GID is printed.
    port: str


@dataclass
class Report:
    file: Path
    line: int
    #: The banner's first line in lower case, such as "rdma write bidirectional bw test".
    test: str | None = None
    #: The rest of the banner, under the names that `setting_name` gives.
    banner: dict[str, str] = field(default_factory=dict)
    #: The command that the log shows above the output.
    command: Command | None = None
    title: str | None = None
    local: list[Address] = field(default_factory=list)
    remote: list[Address] = field(default_factory=list)
    #: The table's columns; empty until its header is met.
    columns: tuple[str, ...] = ()
    #: Bytes per second in one unit of printed bandwidth. JSON does not say.
    bandwidth_unit: float | None = None
    rows: list[Row] = field(default_factory=list)
    #: With --report-both, the "local" and "remote" parts of the sum in `rows`.
    directions: dict[str, Row] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    is_json: bool = False
    lists_cycles: bool = False
    waited_for_client: bool = False
    #: Both ends wrote to one terminal at once, so every line is there twice.
    interleaved: bool = False
    #: The rule under the table was printed, which perftest does when it is done.
    closed: bool = False

    @property
    def op(self) -> str | None:
        if self.test is None:
            return self.command.op if self.command else None
        spellings = {"cmp and swap": "cas", "fetch and add": "faa"}
        found = re.search(r"cmp and swap|fetch and add|read|write|send", self.test)
        return spellings.get(found[0], found[0]) if found else None

    @property
    def mode(self) -> str | None:
        if self.columns:
            return "latency" if {"t_avg", "t_typical"} & set(self.columns) else "throughput"
        if self.test is None:
            return self.command.mode if self.command else None
        return "throughput" if " bw " in self.test else "latency"

    @property
    def bidirectional(self) -> bool:
        if self.test is None and self.command:
            return self.mode == "throughput" and "bidirectional" in self.command.options
        return "bidirectional" in (self.test or "")

    @property
    def is_target(self) -> bool:
        """Only the sending end prints a TX depth; with --reversed, it is the one that waits."""
        if "number_of_qps" in self.banner and not self.bidirectional:
            return "tx_depth" not in self.banner
        return self.waited_for_client and not self.interleaved


def setting_name(printed: str) -> str:
    """One spelling for the text banner's `ibv_wr* API` and the JSON's `ibv_wr_API`."""
    return "_".join(re.findall(r"[a-z0-9]+", printed.lower()))


def plain_test_name(printed: str) -> str:
    return setting_name(printed).replace("_", " ")
