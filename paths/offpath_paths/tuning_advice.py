"""Adds to a range's advice how to issue its ops: segments, batches and a rate budget."""

from collections import defaultdict

from offpath import units
from offpath.results import Row
from offpath_paths.plan_format import Advice
from offpath_paths.planning.profile import Profile, Resource, origin_of
from offpath_paths.planning.sharing import Sharing


def add_tuning(advice: Advice, contest: list[Row], profile: Profile, together: Sharing) -> None:
    batches = defaultdict(set)
    for row in contest:
        if row["transport"] == advice.transport:
            batches[row["size_bytes"]].add(row.get("batch"))
    # Where most batches were tried; of equals the smallest size, where they matter most.
    chosen = max(advice.evidence, key=lambda each: len(batches[each.size_bytes])).chosen
    advice.batch, advice.inline_bytes = chosen.batch, chosen.inline_bytes
    advice.depth = chosen.depth if advice.objective == "throughput" else None
    resource = Resource(advice.path, advice.transport, advice.op)
    largest = profile.estimate(resource, advice.max_size_bytes, None)
    if largest is None or origin_of(largest.peak.row)[:2] != (advice.source, advice.testbed):
        return
    if segment := largest.peak.segment_bytes:
        advice.segment_bytes = segment
        advice.reasons.append(f"Larger ops go in segments of {units.format_size(segment)}.")
    if advice.objective == "throughput" and (budget := together.budget(resource)) and budget[0]:
        advice.budget_bytes_per_s = round(budget[0])
        advice.reasons.append(
            f"Under {units.format_bandwidth(budget[0])}, it leaves {budget[1]} 90% of its peak."
        )
