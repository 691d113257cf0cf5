"""`switch-latency` and `core-bound`: what a path loses against the one that it should equal."""

from collections.abc import Iterator
from statistics import median

from offpath import units
from offpath.results import Row
from offpath_paths.findings import phrases
from offpath_paths.findings.finding import Finding, finding_on
from offpath_paths.findings.study import Study, may_be_a_card, merit

_LEAST_DELAY = 1.05
_LEAST_SHORTFALL = 1.15
#: Above this, the time to move the bytes hides a fixed delay, and the cores are not the limit.
_SMALL_BYTES = 4096

Pair = tuple[Row, Row]


def _pairs(study: Study, path: str, other: str, mode: str) -> dict[tuple[str, str], list[Pair]]:
    """By transport and op: each path's best small rows, by ascending size."""
    best: dict[str, dict[tuple[object, ...], Row]] = {path: {}, other: {}}
    for row in sorted(study.whole, key=merit):
        small = int(row["size_bytes"] or 0) <= _SMALL_BYTES
        if row["path"] in best and row["mode"] == mode and small and may_be_a_card(row):
            job = (row.get(c) for c in ("transport", "op", "size_bytes", "reply_bytes", "timing"))
            best[str(row["path"])][tuple(job)] = row
    found: dict[tuple[str, str], list[Pair]] = {}
    for key, row in sorted(best[path].items(), key=lambda each: int(each[1]["size_bytes"] or 0)):
        if key in best[other]:
            found.setdefault((str(key[0]), str(key[1])), []).append((row, best[other][key]))
    return found


def _both(pair: Pair) -> str:
    return f"{phrases.figure(pair[0])} against {phrases.figure(pair[1])}"


def find_switch_latency(study: Study) -> Iterator[Finding]:
    peaks = _pairs(study, "client-host", "client-baseline", "throughput")
    for key, pairs in _pairs(study, "client-host", "client-baseline", "latency").items():
        sure = [(card, plain) for card, plain in pairs if study.beats(plain, card, _LEAST_DELAY)]
        if 2 * len(sure) < len(pairs):
            continue
        card, plain = sure[0]
        added = units.format_duration(median(1e9 / merit(a) - 1e9 / merit(b) for a, b in sure))
        evidence = (
            f"At {phrases.size(card)} a {card['op']} takes {_both(sure[0])} through the plain NIC: "
            f"{added} more per round trip."
        )
        for peak in peaks.get(key, [])[:1]:
            if study.beats(peak[1], peak[0], _LEAST_DELAY):
                evidence += f" The peak at {phrases.size(peak[0])} is {_both(peak)}."
        yield finding_on(
            card,
            "switch-latency",
            merit(plain) / merit(card) - 1,
            (card, plain),
            against="client-baseline",
            evidence=evidence,
            advice=f"Allow {added} more for each {card['op']} that reaches the host: "
            f"{phrases.change(merit(plain) / merit(card))}. Make fewer dependent round trips.",
            reproduce=study.command(card, plain),
        )


def find_core_bound(study: Study) -> Iterator[Finding]:
    peaks, trips = (
        _pairs(study, "client-soc", "client-host", m) for m in ("throughput", "latency")
    )
    for (transport, op), pairs in peaks.items():
        sure = [(soc, host) for soc, host in pairs if study.beats(host, soc, _LEAST_SHORTFALL)]
        if op != "send" or 2 * len(sure) < len(pairs):
            continue
        soc, host = max(sure, key=lambda pair: merit(pair[1]))
        ratio = merit(soc) / merit(host)
        evidence = f"At {phrases.size(soc)} the SoC takes {_both((soc, host))} for the host"
        evidence += "".join(
            f", and answers in {_both(p)}" for p in trips.get((transport, op), [])[:1]
        )
        one_sided = next(filter(None, (peaks.get((transport, o)) for o in ("read", "write"))), [])
        for near, far in one_sided[:1]:
            evidence += f". {phrases.ops(near)}, which need no core, reach {_both((near, far))}"
            for trip in trips.get((transport, str(near["op"])), [])[:1]:
                evidence += f" and take {_both(trip)}"
        # If the path is as much slower without its cores, they are not the cause.
        if any(merit(near) / merit(far) < ratio * _LEAST_SHORTFALL for near, far in one_sided[:1]):
            continue
        advice = f"Keep SENDs to the SoC under {phrases.figure(soc)}. Send the rest to the host"
        advice += f" ({phrases.change(1 / ratio)})"
        for near, _ in one_sided[:1]:
            gain = phrases.change(merit(near) / merit(soc))
            advice += f", or serve them from the SoC's memory by {phrases.ops(near)} ({gain})"
        yield finding_on(
            soc,
            "core-bound",
            ratio - 1,
            (soc, host),
            against="client-host",
            evidence=f"{evidence}.",
            advice=f"{advice}.",
            reproduce=study.command(soc, host),
        )
