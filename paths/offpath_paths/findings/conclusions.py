"""Everything that is concluded from one results directory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from offpath import provenance, words
from offpath.results import Results, Row
from offpath_paths import row_values
from offpath_paths.contests import reading_order
from offpath_paths.findings import cliffs, contrasts, crossovers, mixes, tuning
from offpath_paths.findings.finding import KINDS, Finding
from offpath_paths.findings.frontiers import Frontier, find_frontiers
from offpath_paths.findings.peaks import Peak, find_peaks, initiator_bound
from offpath_paths.findings.study import Study

_DETECTORS = (
    cliffs.find_cliffs,
    contrasts.find_switch_latency,
    contrasts.find_core_bound,
    tuning.find_skew,
    tuning.find_batching,
    tuning.find_unstable,
)
_MAX_NAMED = 12


@dataclass
class Origin:
    """What one source and testbed show. Figures of different origins are never compared."""

    name: str
    notice: str
    #: Whether a SmartNIC carried any of it.
    on_card: bool
    findings: list[Finding] = field(default_factory=list)
    peaks: list[Peak] = field(default_factory=list)
    frontiers: list[Frontier] = field(default_factory=list)
    #: What was left out, and why.
    notes: list[str] = field(default_factory=list)


def _is_usable(row: Row) -> bool:
    named = all(row.get(column) for column in ("path", "transport", "op", "mode"))
    sized = row_values.positive(row, "size_bytes")
    return bool(row["status"] == "ok" and row["kind"] == "transfer" and named and sized)


def _distinct(findings: list[Finding]) -> list[Finding]:
    """Sweeps that differ only in their tuning tell the same story: the strongest tells it."""
    strongest: dict[tuple[object, ...], Finding] = {}
    for each in sorted(findings, key=lambda f: (f.mode == "latency", -abs(f.effect))):
        key = (each.kind, each.path, each.transport, each.op, each.against, each.device)
        size = each.size_bytes if each.kind not in ("skew", "batching") else each.effect > 0
        strongest.setdefault((*key, size, each.kind != "cliff" and each.mode), each)
    return sorted(
        strongest.values(),
        key=lambda f: (
            KINDS.index(f.kind),
            reading_order(f.path, words.CARD_PATHS),
            reading_order(f.op, words.OPS),
            f.size_bytes,
        ),
    )


def _notes(study: Study, frontiers: list[Frontier], unmatched: int) -> Iterator[str]:
    doubted: dict[str, list[str]] = defaultdict(list)
    for frontier in frontiers:
        if frontier.doubt:
            doubted[frontier.doubt].append(str(frontier))
    for doubt, names in doubted.items():
        more = f"; and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
        yield f"These mixes give no findings ({doubt}): {'; '.join(names[:_MAX_NAMED])}{more}."
    if unmatched:
        yield f"Mixes with a point that was never measured alone give no findings: {unmatched:,}."
    if crowded := len(study.alone) - len(study.sound):
        yield f"Oversubscribed points give no findings: {crowded:,}."


def _conclude(name: str, rows: list[Row], testbed: str) -> Origin:
    study = Study([row for row in rows if not row.get("bidirectional")], testbed)
    bound = initiator_bound(study)
    frontiers, unmatched = find_frontiers(study, bound)
    findings = [each for detect in _DETECTORS for each in detect(study)]
    notes = list(_notes(study, frontiers, unmatched))
    findings += crossovers.find_crossovers(study, notes)
    if any(map(row_values.is_local_copy, rows)):
        notes.append(provenance.SHM_ONE_SIDED)
    return Origin(
        name,
        provenance.notice_for_rows(rows),
        any(row["smartnic"] for row in rows),
        _distinct([*findings, *mixes.judge_mixes(study, frontiers)]),
        find_peaks(study, bound),
        frontiers,
        notes,
    )


def _by_card(name: str, rows: list[Row]) -> dict[str, list[Row]]:
    """Without a testbed, each device is a card of its own. A baseline serves them all."""
    cards: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        is_shared = row["device"] == "unknown" or "baseline" in str(row["path"])
        cards[None if is_shared or row.get("testbed") else row["device"]].append(row)
    shared = cards.pop(None, [])
    if len(cards) < 2:
        return {name: rows}
    return {f"{name} on {device}": own + shared for device, own in cards.items()}


def conclude(results: Results) -> list[Origin]:
    origins: dict[str, list[Row]] = defaultdict(list)
    for row in filter(_is_usable, results.rows):
        testbed = f" on {row['testbed']}" if row.get("testbed") else ""
        origins[f"{row['source']}{testbed}"].append(row)
    # A run's directory stands for the testbed that it keeps.
    testbed = str(results.directory) if results.run.testbed else "testbed.toml"
    parts = (part for each in origins.items() for part in _by_card(*each).items())
    return [_conclude(name, rows, testbed) for name, rows in parts]
