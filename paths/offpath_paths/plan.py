"""Makes a plan from results, and stores it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from offpath import provenance, store
from offpath.errors import InputError, OffpathError
from offpath.results import Results, Row
from offpath_paths import contests, ranking, reasons, row_values
from offpath_paths.atomic_file import replace_file
from offpath_paths.plan_format import MIXED, Advice, Evidence, Measurement, Plan

__all__ = ["Plan", "make_plan", "write_plan"]

_TUNING = ("threads", "queue_pairs", "depth", "batch", "inline_bytes", "signal_every")


def _measurement(entry: ranking.Entry) -> Measurement:
    return Measurement(
        transport=entry.transport,
        device=str(entry.row["device"]),
        metric=entry.metric,
        value=entry.value,
        spread=row_values.spread(entry.row),
        oversubscribed=None if (flag := entry.row.get("oversubscribed")) is None else bool(flag),
        suspect=None if (flag := entry.row.get("suspect")) is None else bool(flag),
        **{column: row_values.whole(entry.row, column) for column in _TUNING},
    )


def _evidence(outcome: ranking.Outcome) -> Evidence:
    return Evidence(
        size_bytes=outcome.size_bytes,
        verdict=outcome.verdict,
        margin=outcome.margin and round(outcome.margin, 4),
        chosen=_measurement(outcome.chosen),
        runner_up=_measurement(outcome.runner_up) if outcome.runner_up else None,
        faster_lossy=_measurement(outcome.faster_lossy) if outcome.faster_lossy else None,
    )


def _advise(contest: contests.Contest, rows: list[Row]) -> Iterator[Advice]:
    for outcomes in ranking.join_ranges(ranking.rank(rows, contest.objective)):
        yield Advice(
            **contest._asdict(),
            min_size_bytes=outcomes[0].size_bytes,
            max_size_bytes=outcomes[-1].size_bytes,
            transport=outcomes[0].chosen.transport,
            reasons=reasons.explain(outcomes, contest.objective),
            evidence=[_evidence(outcome) for outcome in outcomes],
        )


def _notes(results: Results, with_figures: list[Row], advice: list[Advice]) -> Iterator[str]:
    if any(provenance.SHM_ONE_SIDED in each.reasons for each in advice):
        yield provenance.SHM_ONE_SIDED
    jobs = {(each.path, each.op, each.objective) for each in advice}
    places = {
        (a.path, a.op, a.objective, a.source, a.device, a.testbed, a.initiator, a.target)
        for a in advice
    }
    if len(places) > len(jobs):
        yield "Different testbeds, nodes, sources and devices each have their own advice."
    if failed := sum(row["status"] == "failed" for row in results.rows):
        yield f"{reasons.points(failed)} failed, so a better transport may be missing."
    for why, count in contests.count_unusable(with_figures).items():
        yield f"Not used: {reasons.points(count)} ({why})."


def _one_or_mixed(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else MIXED


def make_plan(results: Results) -> Plan:
    """The best transport for each path, op and size range, by latency and by throughput.

    Raises `OffpathError` if no point has figures.
    """
    with_figures = [row for row in results.rows if row["status"] == "ok"]
    if not with_figures:
        raise OffpathError(
            f"no point in {results.directory} has figures, so there is nothing to plan from. "
            f'"offpath show" gives the reasons.'
        )
    usable = [row for row in with_figures if not contests.why_unusable(row)]
    advice = [each for found in contests.find_contests(usable) for each in _advise(*found)]
    origins = {(str(row["source"]), str(row["device"])) for row in usable or with_figures}
    return Plan(
        source=_one_or_mixed(source for source, _ in origins),
        device=_one_or_mixed(device for _, device in origins),
        smartnic=all(provenance.is_smartnic(*origin) for origin in origins),
        notice=provenance.notice(origins),
        notes=list(_notes(results, with_figures, advice)),
        advice=advice,
    )


def _is_replaceable(file: Path) -> bool:
    if file.name in (store.RUN_FILE, store.POINTS_FILE):
        return False
    if not file.is_file():
        return not file.exists()
    if file.stat().st_size == 0:
        return True
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and {"format", "predicted", "requests"} <= content.keys()


def write_plan(plan: Plan, file: Path) -> None:
    """Atomically, so that an application may load the file at any time.

    Raises `InputError` if `file` cannot be written or is something other than a plan.
    """
    try:
        target = file.resolve()
        if not _is_replaceable(target):
            raise InputError(f"{file} is not a plan, so it is left alone. Choose another --out.")
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, plan.model_dump_json(indent=2).encode() + b"\n", durable=True)
    except OSError as error:
        raise InputError(f"cannot write the plan to {file}: {error.strerror}") from None
