"""Groups an application's points: a lineup for each workload, an entry for each alternative."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from offpath.app_columns import EXPERIMENTS, PACKET_APPS, PLANNED, WORKLOAD
from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot.wording import one_line, phrase, show_value

#: Alternatives are compared only where all of these are the same.
_SETTING = (
    *WORKLOAD,
    *("latency_of", "label", "transport", "server_threads", "clients", "testbed", "source"),
)
#: What else may tell two entries apart.
_VARIANTS = ("soc_memory_bytes", "device", "settings")
_OWN_VIEWS = ("replication", *EXPERIMENTS, *PACKET_APPS)
_MAX_NAME = 60
_KEPT_UP = 0.95


@dataclass(frozen=True)
class Entry:
    name: str
    #: Its best points in latency and in throughput mode, and its longest sweep of the load.
    latency: Row | None
    peak: Row | None
    loads: list[Row]

    @staticmethod
    def of(rows: Sequence[Row], rivals: Sequence[Row], variants: Sequence[str]) -> "Entry":
        """Its name has those of `variants` that tell it from its namesakes among `rivals`."""
        first = rows[0]
        namesakes = [row for row in rivals if row["alternative"] == first["alternative"]]
        differing = [c for c in variants if len({row.get(c) for row in namesakes}) > 1]
        parts = (str(first["alternative"]), *(phrase(c, first.get(c)) for c in differing))

        def in_mode(mode: str, figure: str) -> list[Row]:
            own = (row for row in rows if row.get("mode") == mode and positive(row, figure))
            return sorted(own, key=lambda row: positive(row, figure) or 0)

        timed = (row for row in in_mode("load", "rate_per_s") if positive(row, "p50_ns"))
        sweeps = grouped(timed, ("threads", "depth"))
        return Entry(
            one_line(", ".join(filter(None, parts)), _MAX_NAME),
            next(iter(in_mode("latency", "p50_ns")), None),
            next(reversed(in_mode("throughput", "ops_per_s")), None),
            max(sweeps, key=len, default=[]),
        )

    @property
    def rows(self) -> list[Row]:
        return [row for row in (self.peak, self.latency, *self.loads) if row]

    @property
    def is_planned(self) -> bool:
        return self.rows[0]["alternative"] == PLANNED

    @property
    def per_s(self) -> float:
        return positive(self.peak or {}, "ops_per_s") or 0


@dataclass(frozen=True)
class Lineup:
    entries: list[Entry]

    @property
    def rows(self) -> list[Row]:
        return [row for entry in self.entries for row in entry.rows]

    @property
    def app(self) -> str:
        return one_line(str(self.rows[0].get("app")), _MAX_NAME)

    @property
    def subject(self) -> list[str]:
        row = self.rows[0]
        parts = (self.app, row.get("label"), row.get("transport"))
        return [one_line(str(part), _MAX_NAME) for part in parts if part]

    @property
    def conditions(self) -> str:
        """As in `read 95%, update 5%; 100,000 keys; 64B values; zipfian 0.99`."""
        row = self.rows[0]
        shown = {column: show_value(column, row.get(column)) for column in _SETTING}
        parts = (
            shown["operations"],
            shown["keys"] and f"{shown['keys']} keys",
            shown["size_bytes"]
            and f"{shown['size_bytes']} {'values' if shown['keys'] else 'batches'}",
            f"{shown['distribution']} {shown['skew'] if row.get('skew') else ''}".strip(),
            *(
                phrase(c, row.get(c))
                for c in ("replicas", "participants", "functions", "server_threads", "clients")
            ),
        )
        return one_line("; ".join(filter(None, parts)), 4 * _MAX_NAME)

    @property
    def setting_but_functions(self) -> tuple[object, ...]:
        return tuple(self.rows[0].get(column) for column in _SETTING if column != "functions")

    @property
    def timed(self) -> str:
        """The ops that its latencies are of."""
        return one_line(str(self.rows[0].get("latency_of") or "all ops"), _MAX_NAME)

    @property
    def savings(self) -> list[str]:
        """A sentence for each alternative, against the host at the highest rate both kept up."""
        cores = {
            entry.name: {row["rate_per_s"]: row for row in entry.loads if _kept_up(row)}
            for entry in self.entries
        }
        alone, found = cores.pop("host", {}), []
        for name, its in cores.items():
            for rate in [each for each in its if each in alone][-1:]:
                before, after = (positive(rows[rate], "host_cores") or 0 for rows in (alone, its))
                found.append(
                    f"At {show_value('rate_per_s', rate)}, {name} takes {after:.2f} host cores in "
                    f"place of {before:.2f}."
                )
        return found

    @property
    def traffic(self) -> list[str]:
        """A sentence for each alternative whose bytes were counted."""
        rows = ((entry.name, entry.rows[0]) for entry in self.entries)
        return [
            f"Over the network, each op of {name} takes {moved:,.0f}B. Its round trips: "
            f"{positive(row, 'round_trips_per_op') or 0:.2g}."
            for name, row in rows
            if (moved := positive(row, "network_bytes_per_op"))
        ]

    @property
    def gains(self) -> list[str]:
        """A sentence for each plan, against the best single alternative."""
        singles = [entry for entry in self.entries if entry.per_s and not entry.is_planned]
        best = max(singles, key=lambda entry: entry.per_s, default=None)
        return [
            f"The {entry.name} reaches {entry.per_s / best.per_s:.2f}x the rate of {best.name}, "
            "the best single alternative that was run."
            for entry in self.entries
            if best and entry.per_s and entry.is_planned
        ]


def _kept_up(row: Row) -> bool:
    offered = positive(row, "rate_per_s") or 0
    return "host_cores" in row and (positive(row, "ops_per_s") or 0) >= _KEPT_UP * offered


def grouped(rows: Iterable[Row], columns: Sequence[str]) -> list[list[Row]]:
    groups: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        groups[tuple(map(row.get, columns))].append(row)
    return list(groups.values())


def lineups(rows: Iterable[Row]) -> list[Lineup]:
    """In the order in which they were run."""
    own = (
        row
        for row in rows
        if row["kind"] == "app" and row.get("alternative") and row.get("app") not in _OWN_VIEWS
    )
    found = []
    for rivals in grouped((row for row in own if positive(row, "ops_per_s")), _SETTING):
        entries = (
            Entry.of(its, rivals, _VARIANTS) for its in grouped(rivals, ("alternative", *_VARIANTS))
        )
        found.append(Lineup([entry for entry in entries if entry.rows]))
    return [lineup for lineup in found if lineup.entries]
