"""Turns what the store's clients counted into a repetition's figures."""

from collections import Counter
from collections.abc import Sequence

from offpath import provenance
from offpath.app_columns import served_by as share_of
from offpath.records import Histogram
from offpath_bench import figures
from offpath_bench.agent import Message
from offpath_bench.apps.kvs.ways import Way
from offpath_bench.exchange import merged
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters
from offpath_paths.planning.kvs_workload import HOST_ALTERNATIVES, Settings

#: Of the Gets. Some always fall back, when they meet a Put.
_MANY = 0.1
#: Of the hits that the settings predict. A cache with fewer is not warm.
_FEW_HITS = 0.5


def served_by(replies: Sequence[Message]) -> Counter[str]:
    return sum((Counter(reply["served_by"]) for reply in replies), Counter[str]())


def counts_of(replies: Sequence[Message]) -> figures.Metrics:
    gets, hot, missed, writes = (
        sum(reply[name] for reply in replies)
        for name in ("gets", "hot_gets", "not_found", "writes")
    )
    metrics: figures.Metrics = {"gets": gets, "writes": writes}
    if gets:
        shares = {"hot_share": hot, "not_found_share": missed}
        shares |= {share_of(name): n for name, n in served_by(replies).items()}
        metrics |= {name: round(count / gets, 6) for name, count in shares.items()}
    return metrics


def hit_share(way: Way, replies: Sequence[Message]) -> float:
    """Of the Gets. A plan may send a hot Get elsewhere, so there it is those that were hot."""
    return counts_of(replies).get("hot_share" if way.plan else share_of(way.name)) or 0


def is_cold(hits: float, settings: Settings) -> bool:
    return hits < _FEW_HITS * settings.hot_share


def _notes(
    way: Way, settings: Settings, point: Parameters, replies: Sequence[Message]
) -> list[str]:
    served = served_by(replies)
    by_host = sum(served[name] for name in HOST_ALTERNATIVES)
    one_sided = any(count and name.endswith("-read") for name, count in served.items())
    notes = {
        "The host served over a tenth of the Gets in the SoC's place.": (
            way.is_all_on_soc and by_host > _MANY * served.total()
        ),
        "The cache had under half the hits that the settings predict: it was still filling (raise "
        "--warmup), or its keys changed too fast.": (
            way.uses_cache and served.total() and is_cold(hit_share(way, replies), settings)
        ),
        provenance.SHM_ONE_SIDED: point["transport"] == "shm" and one_sided,
    }
    return [note for note, applies in notes.items() if applies]


def take_figures(
    outcome: Outcome, way: Way, settings: Settings, replies: Sequence[Message], slowdown: float
) -> None:
    measured = merged(replies)
    unseen: Message = {"threads": []}
    point: Parameters = outcome.parameters | {"op": None, "queue_pairs": 1, "batch": 1}
    point["duration_ns"] /= slowdown
    metrics = figures.metrics_of(point, measured, unseen, lossy=False) | counts_of(replies)
    # A read-modify-write moves two values, and the servers' CPU time is not known.
    del metrics["bytes_per_s"], metrics["target_cpu_ns"]
    outcome.metrics = metrics
    outcome.notes += [*figures.doubts_on(point, metrics), *_notes(way, settings, point, replies)]
    if latencies := measured.get("latencies"):
        outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
    if not outcome.oversubscribed and figures.was_starved(measured, unseen):
        outcome.oversubscribed = True
        outcome.notes.append(figures.STARVED)
