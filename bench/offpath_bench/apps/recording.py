"""Stores an application's points as they finish."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from offpath.records import Record, fingerprint
from offpath.store import Writer
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters
from offpath_bench.testbed import Node, Testbed

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AppPoint:
    parameters: Parameters
    initiators: Sequence[Node]
    target: Node
    label: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def id(self) -> str:
        return fingerprint({**self.parameters, "label": self.label})

    @property
    def planned_ns(self) -> int:
        return int(self.parameters["warmup_ns"] + self.parameters["duration_ns"])

    def __str__(self) -> str:
        return " ".join(self.parameters[column] for column in ("app", "alternative", "mode"))


class Recorder:
    def __init__(self, testbed: Testbed, run_id: str, writer: Writer) -> None:
        self._testbed, self._run_id, self._writer = testbed, run_id, writer
        self._settled: set[str] = set()
        self._warned: set[str | None] = set()

    def is_settled(self, point: AppPoint) -> bool:
        """Whether it was skipped or has failed, and so is not to be repeated."""
        return point.id in self._settled

    def add(self, point: AppPoint, repetition: int, outcome: Outcome) -> None:
        record = Record(
            run=self._run_id,
            request=point.id,
            repetition=repetition,
            kind="app",
            label=point.label,
            settings=dict(point.settings),
            source="emulated" if outcome.device == "model" else "measured",
            testbed=self._testbed.name,
            initiator="+".join(node.name for node in point.initiators),
            target=point.target.name,
            **vars(outcome),
        )
        self._writer.append(record)
        if outcome.status != "ok":
            self._settled.add(point.id)
        if outcome.status == "failed" and outcome.reason not in self._warned:
            self._warned.add(outcome.reason)
            _log.warning("%s failed: %s", point, outcome.reason)
