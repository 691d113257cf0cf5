"""Makes a plan from results."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from offpath import provenance
from offpath.errors import OffpathError
from offpath.results import Results, Row
from offpath_paths import contests, ranking, reasons, row_values
from offpath_paths.machine_facts import facts_by_role
from offpath_paths.plan_format import MIXED, Advice, Basis, Evidence, Measurement, Plan
from offpath_paths.planning import doubts, explanation
from offpath_paths.planning.problem import formulate
from offpath_paths.planning.profile import Profile
from offpath_paths.planning.requests import request_plans
from offpath_paths.planning.settling import settle
from offpath_paths.planning.sharing import Sharing
from offpath_paths.planning.workload import Workload
from offpath_paths.tuning_advice import add_tuning

_MAX_BASIS = 16
_OF_A_BASIS = (
    *("path", "transport", "op", "mode", "size_bytes", "reply_bytes", "segment_bytes", "clients"),
    *("threads", "queue_pairs", "depth", "batch", "range_bytes"),
)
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
        yield f"Not ranked: {reasons.points(count)} ({why})."


def _one_or_mixed(values: Iterable[str]) -> str:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else MIXED


def _basis(rows: Iterable[Row]) -> list[Basis]:
    found = {}
    for row in (each for each in rows if not each.get("mix")):
        metric = (
            "ops_per_s" if row["mode"] == "throughput" else row_values.latency_column(row) or ""
        )
        value = row_values.ops_per_s(row) if metric == "ops_per_s" else row_values.latency_ns(row)
        parameters = {column: row[column] for column in _OF_A_BASIS if row.get(column)}
        spread = row_values.spread(row)
        found[id(row)] = Basis(
            parameters=parameters, metric=metric, value=value or 0, spread=spread
        )
    kept = list(found.values())
    return kept[:: -(-len(kept) // _MAX_BASIS) or 1]


def _first_row(advice: Advice, rows: list[Row]) -> Row:
    chosen, size = advice.evidence[0].chosen, advice.min_size_bytes
    own = (r for r in rows if (r["transport"], r["size_bytes"]) == (chosen.transport, size))
    return next(r for r in own if all(r.get(c) == getattr(chosen, c) for c in _TUNING))


def _command(results: Results, workload: Workload) -> str:
    words = ["offpath", "run", "--resume", "--out", str(results.directory)]
    words += ["--workload", workload.origin] if workload.origin else []
    return shlex.join(words + ([] if results.run.testbed else ["--testbed", "YOUR-TESTBED.toml"]))


def _origins(rows: list[Row]) -> dict[str, Any]:
    origins = {(str(row["source"]), str(row["device"])) for row in rows}
    return {
        "source": _one_or_mixed(source for source, _ in origins),
        "device": _one_or_mixed(device for _, device in origins),
        "smartnic": all(provenance.is_smartnic(*origin) for origin in origins),
        "notice": provenance.notice(origins),
    }


def make_plan(results: Results, workload: Workload | None = None) -> Plan:
    """The best transport for each path, op and size range; and for a workload, its shares.

    Raises `OffpathError` if no point has figures, and `InputError` if the workload is impossible.
    """
    with_figures = [row for row in results.rows if row["status"] == "ok"]
    if not with_figures:
        raise OffpathError(
            f"no point in {results.directory} has figures, so there is nothing to plan from. "
            f'"offpath show" gives the reasons.'
        )
    usable = [row for row in with_figures if not contests.why_unusable(row)]
    profile = Profile(with_figures)
    together, advice, checked = Sharing(profile), [], []
    for contest, rows in contests.find_contests(usable):
        for each in _advise(contest, rows):
            add_tuning(each, rows, profile, together)
            advice.append(each)
            checked.append(_first_row(each, rows))
    plan = Plan(
        **_origins(usable or with_figures),
        notes=list(_notes(results, with_figures, advice)),
        requests=[],
        advice=advice,
        testbed=(results.run.testbed or {}).get("name"),
        machines=facts_by_role(results.run.nodes),
        basis=_basis(checked),
    )
    if workload:
        workload, choices = settle(workload, results)
        problem, command = (
            formulate(results, profile, together, workload),
            _command(results, workload),
        )
        shares, gap, plan.predicted = explanation.solve(problem, command)
        plan.objective, plan.workload = workload.objective, workload.content
        plan.requests = request_plans(problem, shares, plan.predicted.ops_per_s or 0)
        plan.explanation = explanation.explain(problem, shares, gap, plan.predicted, command)
        plan.explanation.summary += choices
        plan.basis = _basis(doubts.rows_behind(problem, shares))
    return plan
