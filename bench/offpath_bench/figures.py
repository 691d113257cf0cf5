"""Turns what two agents counted into a repetition's metrics."""

import math
from bisect import bisect_left
from itertools import accumulate

from offpath import provenance
from offpath_bench.agent import Message
from offpath_bench.request import Parameters, threads_of

#: Each percentile, with the fewest samples from which it is given.
_PERCENTILES = {"p50_ns": (0.5, 1), "p99_ns": (0.99, 100), "p999_ns": (0.999, 10_000)}

_LEAST_CPU_SHARE = 0.7
STARVED = "Other work took much of a polling thread's CPU."
LEFT_BEHIND = "The card went on without a thread that this machine did not run."

Metrics = dict[str, int | float | None]


def latency_metrics(latencies: Message | None) -> Metrics:
    if not latencies:
        return {"samples": 0}
    running = list(accumulate(latencies["counts"]))
    low, high = latencies["min_ns"], latencies["max_ns"]
    metrics: Metrics = {"samples": running[-1], "min_ns": low, "max_ns": high}
    metrics["mean_ns"] = round(latencies["mean_ns"], 1)
    for name, (share, fewest) in _PERCENTILES.items():
        middle = latencies["ns"][bisect_left(running, math.ceil(share * running[-1]))]
        metrics[name] = min(max(middle, low), high) if running[-1] >= fewest else None
    return metrics


def metrics_of(point: Parameters, measured: Message, served: Message, lossy: bool) -> Metrics:
    threads, servers = measured["threads"], served["threads"]

    def total(name: str) -> int:
        return sum(thread[name] for thread in threads)

    window_ns = total("window_ns") / len(threads)
    ops_per_s = sum(thread["ops"] * 1e9 / thread["window_ns"] for thread in threads)
    metrics = latency_metrics(measured.get("latencies"))
    if lossy and "reply_bytes" in point:
        metrics["lost_ops"] = total("unanswered")
    elif lossy and point["op"] == "send":
        # Only the target knows what became of a one-way send.
        arrived = sum(server["received"] for server in servers)
        metrics["lost_ops"] = total("issued") - arrived
        ops_per_s *= arrived / total("issued")
    if point["mode"] == "load":
        metrics["unserved_ops"] = total("unserved")
    target_cores = sum(server["cpu_ns"] / server["elapsed_ns"] for server in servers)
    return metrics | {
        "ops": total("ops"),
        "window_ns": round(window_ns),
        "ops_per_s": round(ops_per_s, 3),
        "bytes_per_s": round(ops_per_s * point["size_bytes"], 3),
        "initiator_cpu_ns": total("cpu_ns"),
        "target_cpu_ns": round(target_cores * window_ns),
    }


def of_whole_ops(point: Parameters, of_pieces: Metrics) -> Metrics:
    """For a segmented point. The pieces' latencies say nothing of the whole's."""
    pieces = point["size_bytes"] // point["segment_bytes"]
    timed = ("samples", "min_ns", "max_ns", "mean_ns", *_PERCENTILES)
    counted = ("ops", "ops_per_s", "unserved_ops")
    return {
        name: value / pieces if value and name in counted else value
        for name, value in of_pieces.items()
        if name not in timed
    }


def was_starved(measured: Message, served: Message) -> bool:
    """Whether a thread that meant to spin was kept off its CPU."""
    shares = [thread["cpu_ns"] / thread["window_ns"] for thread in measured["threads"]]
    shares += [thread["cpu_ns"] / thread["elapsed_ns"] for thread in served["threads"]]
    return bool(min(shares) < _LEAST_CPU_SHARE)


def _fell_behind(point: Parameters, metrics: Metrics) -> bool:
    """Whether more was unfinished at the window's end than a steady queue would hold."""
    rate = point.get("rate_per_s", 0)
    offered = rate * point["duration_ns"] / 1e9
    steady = rate * (metrics.get("min_ns") or 0) / 1e9 + 8 * threads_of(point) * point["batch"]
    return bool((metrics["ops"] or 0) + (metrics.get("lost_ops") or 0) + steady < 0.98 * offered)


def doubts_on(point: Parameters, metrics: Metrics) -> list[str]:
    """Those that any closed or open loop may raise."""
    in_flight = threads_of(point) * point["queue_pairs"] * point["depth"]
    overloaded = bool(metrics.get("unserved_ops"))
    notes = {
        "Some sends were lost; the rate counts those that arrived.": metrics.get("lost_ops"),
        "Overloaded: some requests were never started, so the true tail is longer.": overloaded,
        "Overloaded: it fell behind the offered rate, so latency grows with time.": (
            not overloaded and _fell_behind(point, metrics)
        ),
        "Too few ops finished to trust the figures: raise the duration.": (
            (metrics["ops"] or 0) < (2 * in_flight if point["mode"] == "throughput" else 10)
        ),
    }
    return [note for note, applies in notes.items() if applies]


def notes_on(point: Parameters, metrics: Metrics) -> list[str]:
    one_way = point["op"] == "send" and "reply_bytes" not in point
    notes = {
        provenance.SHM_ONE_SIDED: point["transport"] == "shm" and point["op"] != "send",
        "A one-way send completes when it has left, so its latency is no round trip.": (
            one_way and point["transport"] not in ("rdma", "emu-rdma")
        ),
    }
    return [*doubts_on(point, metrics), *(note for note, applies in notes.items() if applies)]
