"""Measures the search's cases on a testbed, until the time is up."""

import time
from collections import Counter

from offpath.records import Record
from offpath.results import Row
from offpath_bench import choices
from offpath_bench.explore.search import OutOfTime
from offpath_bench.explore.space import Case
from offpath_bench.fleet import Fleet
from offpath_bench.request import AUTO, Request, request_for
from offpath_bench.sweep import Sweeper

_TRIES = 3


class Runner:
    def __init__(self, fleet: Fleet, sweeper: Sweeper, duration_ns: int, deadline: float) -> None:
        self._fleet, self._sweeper = fleet, sweeper
        self._duration_ns, self._deadline = duration_ns, deadline
        self._repetitions: Counter[str] = Counter()
        #: Of each case that had figures: its parameters, source and device.
        self.rows: dict[Case, Row] = {}
        self.failed = self.oversubscribed = 0

    def _request(self, case: Case) -> Request:
        asked = case.asked | {"threads": AUTO, "duration_ns": self._duration_ns}
        return request_for(choices.settle(self._fleet, [asked])[0], None)

    def _record(self, request: Request) -> Record:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        (record,) = self._sweeper.run_once(request, self._repetitions[request.id])
        self._repetitions[request.id] += 1
        self.failed += record.status == "failed"
        self.oversubscribed += bool(record.oversubscribed)
        return record

    def measure(self, case: Case) -> float | None:
        """None too if it stays oversubscribed, since it then measures the scheduler."""
        request = self._request(case)
        for record in (self._record(request) for _ in range(_TRIES)):
            if record.status == "ok":
                described = record.model_dump(include={"source", "device", "status", "testbed"})
                self.rows[case] = record.parameters | described
            if not record.oversubscribed:
                return record.metrics.get("ops_per_s")
        return None
