"""Peaks as text, for the terminal and the report."""

from collections.abc import Callable

from offpath import units
from offpath_paths.findings import phrases
from offpath_paths.findings.peaks import CEILINGS, Best, Peak, share_of
from offpath_paths.findings.study import merit, payload

HEADER = ("path", "transport", "op", "latency", "rate", "bandwidth", "of link", "of PCIe")


def _cell(best: Best | None, show: Callable[[Best], str]) -> str:
    if best is None:
        return "-"
    return f"{show(best)} at {phrases.size(best.row)}" + (f", {best.mark}" if best.mark else "")


def latency(best: Best) -> str:
    return phrases.figure(best.row)


def rate(best: Best) -> str:
    return units.format_rate(merit(best.row))


def bandwidth(best: Best) -> str:
    return units.format_bandwidth(payload(best.row))


def _against(best: Best | None, ceiling: str) -> str:
    if best is None or not (share := share_of(best.row, ceiling)):
        return "-"
    return f"{share:.0%} of {units.format_bandwidth(payload(best.row) / share)}"


def cells(peak: Peak) -> list[str]:
    return [
        *(peak.path, peak.transport, peak.op),
        *(_cell(peak.latency, latency), _cell(peak.rate, rate), _cell(peak.bandwidth, bandwidth)),
        *(_against(peak.bandwidth, ceiling) for ceiling in CEILINGS),
    ]
