"""Turns what two agents counted into a repetition's metrics."""

import math
from bisect import bisect_left
from itertools import accumulate

from offpath_bench.agent import Message
from offpath_bench.request import Parameters

#: Each percentile, with the fewest samples from which it is given.
_PERCENTILES = {"p50_ns": (0.5, 1), "p99_ns": (0.99, 100), "p999_ns": (0.999, 10_000)}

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


def notes_on(point: Parameters, metrics: Metrics) -> list[str]:
    notes = []
    if metrics.get("lost_ops"):
        notes.append("Some sends were lost; the rate counts those that arrived.")
    if metrics.get("unserved_ops"):
        notes.append("Overloaded: some requests were never started, so the true tail is longer.")
    elif (metrics["ops"] or 0) + 2 * point["threads"] * point["batch"] < (
        0.9 * point.get("rate_per_s", 0) * point["duration_ns"] / 1e9
    ):
        notes.append("Overloaded: it fell behind the offered rate, so latency grows with time.")
    return notes
