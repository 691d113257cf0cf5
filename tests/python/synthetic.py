"""Made-up results directories. Their figures mean nothing outside the tests."""

import itertools
import math
import random

from offpath import store, words
from offpath.columns import METRICS, PARAMETER_BY_COLUMN
from offpath.records import Histogram, Record, Run
from offpath.results import Results

SIZES = (8, 64, 1024, 4096, 65536, 2**20)
_BASE_NS = {"shm": 200, "tcp": 9000, "rdma": 2500, "rdma-ud": 2000}
_NS_PER_BYTE = {"shm": 0.1, "tcp": 0.3, "rdma": 0.5, "rdma-ud": 0.5}


def point(transport="tcp", size=64, spread=None, **columns):
    """A point by its result columns. With `spread` it has three repetitions, that far apart."""
    rates = {"ops_per_s", "bytes_per_s"} & columns.keys()
    return {
        "path": "client-host",
        "transport": transport,
        "op": "write",
        "mode": "throughput" if rates else "latency",
        "size_bytes": size,
        "source": "measured",
        "device": "loopback",
        "testbed": "local",
        "status": "ok",
        "spread": spread,
        **columns,
    }


def _records(run, number, described):
    fields = {k: v for k, v in described.items() if v is not None}
    spread = fields.pop("spread", None)
    parameters = {k: fields.pop(k) for k in list(fields) if k in PARAMETER_BY_COLUMN}
    metrics = {k: fields.pop(k) for k in list(fields) if k in METRICS}
    scales = [1] if spread is None else [1 - spread / 4, 1, 1 + spread * 3 / 4]
    for repetition, scale in enumerate(scales):
        yield Record(
            run=run.id,
            request=str(number),
            repetition=repetition,
            parameters=parameters,
            metrics={name: value * scale for name, value in metrics.items()},
            **fields,
        )


def write_results(directory, points, **run_fields):
    run = Run(**{"origin": "run", **run_fields})
    with store.create(directory, run) as writer:
        for number, described in enumerate(points):
            for record in _records(run, number, described):
                writer.append(record)
    return Results(directory)


def histogram_around(median_ns):
    steps = range(-10, 40)
    buckets = {round(median_ns * 1.03**i): 1 + round(3000 * math.exp(-i * i / 18)) for i in steps}
    return Histogram(ns=list(buckets), counts=list(buckets.values()))


def _modelled(rng, path, transport, op, mode, size, threads=1, load_share=None):
    slowness = (1 + words.CARD_PATHS.index(path) / 4) * (1 + words.OPS.index(op) / 3)
    ns = (_BASE_NS[transport] + size * _NS_PER_BYTE[transport]) * slowness
    peak = threads**0.6 * 1e9 / (ns - 0.85 * _BASE_NS[transport] * slowness)
    depth = 1 if mode == "latency" else min(128, 2**23 // size)
    ops = {"latency": 1e9 / ns, "throughput": peak, "load": peak * (load_share or 0)}[mode]
    ns *= {"latency": 1, "throughput": depth, "load": 1 / (1 - (load_share or 0))}[mode]
    verbs = transport.startswith("rdma")
    return point(
        transport,
        size,
        spread=rng.uniform(0.01, 0.15),
        path=path,
        op=op,
        mode=mode,
        threads=threads,
        queue_pairs=1,
        batch=1,
        depth=depth,
        timing="ping-pong" if op == "send" else "completion",
        reply_bytes=size if op == "send" and mode != "throughput" else None,
        range_bytes=None if op == "send" else max(size, 65536),
        inline_bytes=220 if verbs else None,
        signal_every=(max(depth // 4, 1) if size <= 8192 else 1) if verbs else None,
        load_share=load_share,
        rate_per_s=round(ops) if load_share else None,
        oversubscribed=threads > 1,
        p50_ns=ns,
        p99_ns=ns * 2.2,
        mean_ns=ns * 1.1,
        ops_per_s=ops,
        bytes_per_s=ops * size,
        histogram=histogram_around(ns),
    )


def quick_suite(paths=words.CARD_PATHS, transports=("shm", "tcp"), ops=words.OPS[:3]):
    """Points shaped like those of the default run."""
    rng = random.Random(1)
    for path, transport in itertools.product(paths, transports):
        for op, mode, size in itertools.product(ops, ("latency", "throughput"), SIZES):
            if transport == "rdma-ud" and (op != "send" or size > 1024):
                reason = "rdma-ud only sends, up to the MTU"
                yield point(
                    transport, size, path=path, op=op, mode=mode, status="skipped", reason=reason
                )
            else:
                yield _modelled(rng, path, transport, op, mode, size)
        for share in (0.1, 0.3, 0.5, 0.7, 0.9):
            yield _modelled(rng, path, transport, "send", "load", 64, load_share=share)
        for threads in (2, 4) if transport != "rdma-ud" else ():
            yield _modelled(rng, path, transport, "write", "throughput", 64, threads)
