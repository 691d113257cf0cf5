"""The figures that the report writes beside each path of its diagram of the card."""

from collections.abc import Sequence

from offpath_paths.findings import peak_table
from offpath_paths.findings.peaks import Peak
from offpath_plot.wording import one_line

_MAX_LINES = 3
_MAX_TRANSPORT = 12


def _line(peak: Peak) -> str:
    parts = (
        (peak.latency, peak_table.latency),
        (peak.rate, peak_table.rate),
        (peak.bandwidth, peak_table.bandwidth),
    )
    figures = (show(best) + "*" * bool(best.mark) for best, show in parts if best)
    return f"{one_line(peak.transport, _MAX_TRANSPORT)} {peak.op}: {', '.join(figures)}"


def path_labels(peaks: Sequence[Peak]) -> dict[str, list[str]]:
    """By path. Each transport gets a line before any gets a second."""
    labels = {}
    for path in dict.fromkeys(peak.path for peak in peaks):
        own = [peak for peak in peaks if peak.path == path]
        firsts = {peak.transport: peak for peak in reversed(own)}.values()
        chosen = sorted(own, key=lambda peak: peak not in firsts)[:_MAX_LINES]
        labels[path] = [_line(peak) for peak in own if peak in chosen]
    return labels
