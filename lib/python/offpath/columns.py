"""Every parameter and metric, declared once.

A parameter's flag, TOML key, result column, validation and reference entry derive from here.
"""

from dataclasses import replace
from functools import partial

from offpath import app_columns, compute_columns, units, words
from offpath.parameter import Parameter
from offpath.parameter import parse_count as parse_count

Value = str | int | float | bool | None


def parse_flag(text: str) -> bool:
    yes, no = ("true", "yes", "1"), ("false", "no", "0")
    return words.parse_word(text, yes + no) in yes


def parse_share(text: str) -> float:
    number = text.strip()
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        raise ValueError(f'"{text}" is not a share, such as 50%') from None


def _word(column: str, key: str | None, valid: tuple[str, ...], text: str) -> Parameter:
    return Parameter(column, key, partial(words.parse_word, valid=valid), text)


def _size(key: str, low: int, high: int, text: str) -> Parameter:
    return Parameter(f"{key}_bytes", key, units.parse_size, text, (low, high), units.format_size)


def _count(key: str, high: int, text: str) -> Parameter:
    return Parameter(key, key, parse_count, text, (1, high))


def _time(key: str, low: float, text: str) -> Parameter:
    def whole_ns(typed: str) -> int:
        return round(units.parse_duration(typed))

    return Parameter(f"{key}_ns", key, whole_ns, text, (low, 86400e9), units.format_duration)


MAX_SIZE = 64 * 2**20

#: Of transfers.
PARAMETERS = (
    Parameter("path", "path", words.parse_path, "Two roles, initiator first, as in client-host."),
    Parameter(
        "transport",
        "transport",
        words.parse_transport,
        "shm, tcp, rdma, rdma-ud, doca-dma, dpdk-eth, emu-rdma or emu-dma. With several joined "
        "by a bar, the first that the path has.",
    ),
    _word("op", "op", words.OPS, "read, write, send, cas or faa."),
    _word(
        "mode",
        "mode",
        words.MODES,
        "latency (one in flight), throughput (closed loop) or load (open loop at a set rate).",
    ),
    _size("size", 1, MAX_SIZE, "Payload of one op. cas and faa take 8B."),
    _size(
        "reply",
        1,
        MAX_SIZE,
        "Size of the answer to a send. Default: as the request, and none in throughput mode.",
    ),
    _size(
        "segment",
        1,
        MAX_SIZE,
        "A larger read or write goes in pieces of this size, which must divide it. Depth and "
        "batch then count pieces. Not in latency mode.",
    ),
    _count("clients", 255, "How many of the testbed's clients take part. Default: all."),
    _count(
        "threads",
        256,
        "Threads at each initiator, each with one at the target. auto: up to 8, as far as each "
        "poller has a core. Default: 1.",
    ),
    _count("queue_pairs", 256, "Connections per thread, used in turn. Default: 1."),
    _count(
        "depth",
        4096,
        "Ops in flight per connection. Default: 128, less above 64KiB; 1 in latency mode.",
    ),
    _count("batch", 256, "Ops per post, which on RDMA is per doorbell. Default: 1."),
    Parameter("bidirectional", None, parse_flag, "The figures add up both directions."),
    _word(
        "timing",
        None,
        words.TIMINGS,
        "What a latency spans: from post to completion, or a ping-pong.",
    ),
    _size(
        "inline",
        0,
        1024,
        "RDMA only: largest payload put in the work request. Default: 220B, or what fits.",
    ),
    _count(
        "signal_every",
        4096,
        "RDMA only: ops per signalled completion. Default: a quarter of the depth up to 8KiB "
        "in throughput mode, else 1.",
    ),
    _size(
        "range",
        1,
        2**36,
        "Span of target memory over which a thread's one-sided ops spread. Default: 64KiB, or "
        "the size if larger.",
    ),
    Parameter(
        "rate_per_s",
        "rate",
        units.parse_rate,
        "Load mode: ops offered per second, over all threads.",
        (1, 1e9),
        units.format_rate,
    ),
    Parameter(
        "load_share",
        "load",
        parse_share,
        "Load mode: the offered rate as a share of the peak, which is probed first.",
        (0.001, 2),
        "{:.1%}".format,
    ),
    replace(
        _time(
            "work",
            0,
            "CPU time spent on each op: by the target of a send, and in load mode by the initiator "
            "of any other.",
        ),
        limits=(0, 10e6),
    ),
    _time("duration", 1e6, "Time measured per repetition. Default: 200ms."),
    _time("warmup", 0, "Time run before measuring. Default: a quarter of the duration, up to 1s."),
)
PARAMETER_BY_COLUMN = {
    each.column: each
    for each in (*PARAMETERS, *compute_columns.PARAMETERS, *app_columns.PARAMETERS)
}
#: The keys of a transfer.
PARAMETER_BY_KEY = {parameter.key: parameter for parameter in PARAMETERS if parameter.key}

METRICS = {
    "p50_ns": "Median round trip.",
    "p99_ns": "99th percentile. Empty below 100 samples.",
    "mean_ns": "Mean round trip.",
    "ops_per_s": "Ops completed per second; on a lossy transport, those that arrived.",
    "bytes_per_s": "Payload per second, without headers or replies.",
    "p999_ns": "99.9th percentile. Empty below 10,000 samples, unless imported.",
    "min_ns": "Shortest round trip.",
    "max_ns": "Longest round trip.",
    "stdev_ns": "Standard deviation of the round trips (imported rows).",
    "peak_bytes_per_s": "perftest's peak bandwidth (imported rows).",
    "samples": "Latencies in the histogram.",
    "ops": "Ops completed in the measured window.",
    "window_ns": "Length of the measured window.",
    "lost_ops": "Ops that a lossy transport dropped, warm-up included.",
    "unserved_ops": "Load mode: ops that were due but never started.",
    "initiator_cpu_ns": "CPU time of the initiator's threads in the window, polling included.",
    "target_cpu_ns": "The target threads' busy share while serving, times the window. 0 if "
    "the target needs no thread.",
    "link_bytes_per_s": "The speed of the path's network link, where it has one that is known.",
    "pcie_bytes_per_s": "The same for its narrowest PCIe link, before packet headers.",
    **compute_columns.METRICS,
    **app_columns.METRICS,
}

#: What else a row says about its point.
DESCRIPTORS = {
    "kind": "transfer, compute, accel or app.",
    "mix": "Rows that share a value ran at the same time.",
    "label": "Free text from the suite, or an imported table's title.",
    "source": "measured, emulated, imported or published.",
    "device": "What carried it: bluefield-2, connectx-6 and so on; rxe (Soft-RoCE), loopback, "
    "nic-loopback (both ends on one machine's NIC), virtual (the lab's tcp, or a virtual DPDK "
    "port), cpu or qemu (compute and accel points off a card), model or unknown.",
    "status": "ok, skipped or failed. The last two have a reason and no figures.",
    "reason": "Why it was skipped or failed.",
    "smartnic": "Whether a SmartNIC is known to have carried it.",
    "testbed": "The testbed's name.",
    "initiator": "The initiating node's name; those of several are joined by +.",
    "target": "The target node's name.",
    "settings": "Settings that have no column: an imported log's, or an impairment.",
    "repetitions": "How many were run. Each figure is their median.",
    "spread": "(Largest - smallest) / median over the repetitions, of p50_ns or, in "
    "throughput mode, of the rate.",
    "spread_below": "The part of the spread that lies below the median.",
    "oversubscribed": "There were more pollers than cores, "
    "so they yielded instead of spinning; or other work took over 30% of a poller's CPU.",
    "suspect": "Ops were lost, or counters showed retransmissions, pauses or drops. Empty if no "
    "counter could be read.",
    "notes": "What to know before trusting the figures.",
}

SPREADS = ("spread", "spread_below")

_FIXED = """kind path transport op mode size_bytes reply_bytes threads queue_pairs depth batch
bidirectional timing mix label source device status p50_ns p99_ns mean_ns ops_per_s bytes_per_s"""
COLUMNS = tuple(dict.fromkeys((*_FIXED.split(), *PARAMETER_BY_COLUMN, *METRICS, *DESCRIPTORS)))
