"""A workload's plan as text, for the terminal and the report."""

from collections.abc import Iterator

from offpath import units
from offpath_paths.plan_format import AlternativePlan, Explanation, Plan, StepPlan, Use

RANKING_HEADER = ("request", "alternative", "share", "alone", "latency", "steps")
USE_HEADER = ("resource", "per request", "times the rate", "peak", "use")


def _step(step: StepPlan) -> str:
    tuning = (
        f"reply {units.format_size(step.reply_bytes)}" if step.reply_bytes else "",
        f"cpu {units.format_duration(step.cpu_ns)}" if step.cpu_ns else "",
        f"segments of {units.format_size(step.segment_bytes)}" if step.segment_bytes else "",
        f"batch {step.batch}" if (step.batch or 1) > 1 else "",
        f"under {units.format_bandwidth(b)}" if (b := step.budget_bytes_per_s) else "",
    )
    how = f" ({', '.join(filter(None, tuning))})" if any(tuning) else ""
    return f"{step.path} {step.transport} {step.op} {units.format_size(step.size_bytes)}{how}"


def _ranked(request: str, each: AlternativePlan) -> list[str]:
    return [
        *(request, each.name, f"{each.share:.1%}" if each.share else "-"),
        units.format_rate(each.peak_per_s) if each.peak_per_s else "-",
        units.format_duration(each.latency_ns) if each.latency_ns else "-",
        f"left out: {each.excluded}" if each.excluded else ", ".join(map(_step, each.steps)),
    ]


def ranking(plan: Plan) -> list[list[str]]:
    """Under `RANKING_HEADER`."""
    return [
        _ranked(request.name, each) for request in plan.requests for each in request.alternatives
    ]


def _use(each: Use, rate: float) -> list[str]:
    if each.name.endswith(" cores"):
        amounts = [f"{n / 1e9:.3g} cores" for n in (each.per_request * rate, each.peak_per_s)]
        return [each.name, units.format_duration(each.per_request), *amounts, f"{each.use:.0%}"]
    amounts = [units.format_rate(n) for n in (each.per_request * rate, each.peak_per_s)]
    return [each.name, f"{each.per_request:.3g} ops", *amounts, f"{each.use:.0%}"]


def arithmetic(plan: Plan, explanation: Explanation) -> list[list[str]]:
    """Under `USE_HEADER`."""
    return [_use(each, plan.predicted.ops_per_s or 0) for each in explanation.uses]


def bottleneck(explanation: Explanation) -> str:
    return f"Bottleneck: {'; '.join(explanation.bottlenecks) or 'none at this load'}."


def warnings(explanation: Explanation) -> Iterator[str]:
    yield from (f"{each.kind}: {each.text}" for each in explanation.warnings)
    for command in dict.fromkeys(each.command for each in explanation.warnings if each.command):
        yield f"To measure what is missing: {command}"
