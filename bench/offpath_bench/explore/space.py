"""The points that are searched: a subject, a size, and knobs that should never cost much."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from offpath_bench.request import Parameters

MIN_SIZE = 8
#: Each knob's plain value, and the largest that is tried.
KNOBS = {
    "queue_pairs": (1, 64),
    "batch": (1, 64),
    "depth": (128, 1024),
    "range_bytes": (64 * 2**10, 32 * 2**20),
}
#: In flight from one thread, as a rule and at most. A point lasts several queues' worth.
_USUAL_OPS, _MOST_OPS = 256, 2048
_USUAL_BYTES, _MOST_BYTES = 256 * 2**10, 4 * 2**20
_TURNED = 0.7


class Subject(NamedTuple):
    path: str
    transport: str
    op: str


@dataclass(frozen=True)
class Case:
    subject: Subject
    size_bytes: int
    queue_pairs: int = KNOBS["queue_pairs"][0]
    batch: int = KNOBS["batch"][0]
    #: The plain value shrinks for large ops and many connections.
    depth: int = KNOBS["depth"][0]
    range_bytes: int = KNOBS["range_bytes"][0]

    def at(self, column: str, value: int) -> "Case":
        return replace(self, **{column: value})  # type: ignore[arg-type]

    @property
    def turned(self) -> list[str]:
        """The knobs that are not at their plain values."""
        return [knob for knob, (plain, _) in KNOBS.items() if getattr(self, knob) != plain]

    @property
    def _depth(self) -> int:
        fitting = math.ceil(min(_USUAL_BYTES / self.size_bytes, _USUAL_OPS) / self.queue_pairs)
        return max(
            self.depth if "depth" in self.turned else min(self.depth, fitting), 2 * self.batch
        )

    @property
    def is_quick(self) -> bool:
        """Two ops are always let through, whatever their size."""
        ops = self._depth * self.queue_pairs
        return ops == 2 or ops <= min(_MOST_OPS, _MOST_BYTES / self.size_bytes)

    @property
    def asked(self) -> Parameters:
        return self.subject._asdict() | {
            "mode": "throughput",
            "size_bytes": self.size_bytes,
            # Unanswered sends outrun their target for as long as its buffers last.
            "reply_bytes": MIN_SIZE,
            "queue_pairs": self.queue_pairs,
            "batch": self.batch,
            "depth": self._depth,
            "range_bytes": max(self.range_bytes, self.size_bytes),
        }


def _log_uniform(rng: random.Random, low: int, high: int) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def draw(rng: random.Random, subjects: Sequence[Subject], max_size: int) -> Case:
    while True:
        case = Case(rng.choice(subjects), _log_uniform(rng, MIN_SIZE, max_size))
        for knob, (plain, most) in KNOBS.items():
            if rng.random() < _TURNED and (knob, case.subject.op) != ("range_bytes", "send"):
                case = case.at(knob, _log_uniform(rng, plain, most))
        if case.is_quick:
            return case
