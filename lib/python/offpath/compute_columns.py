"""The benchmarks, parameters and metrics of the kinds `compute` and `accel`."""

from functools import partial

from offpath import units, words
from offpath.parameter import Parameter

MEMORY_BANDWIDTHS = ("memory-read", "memory-write", "memory-copy")
KERNELS = (
    "echo",
    "flow-monitor",
    "kv-cache",
    "top-ranker",
    "rate-limiter",
    "firewall",
    "router",
    "load-balancer",
    "packet-scheduler",
    "flow-classifier",
    "packet-replication",
)
ACCELERATED = (
    "checksum",
    "hash",
    "aes-gcm-encrypt",
    "aes-gcm-decrypt",
    "deflate",
    "inflate",
    "regex",
)
BENCHMARKS = {
    "compute": ("memory-latency", *MEMORY_BANDWIDTHS, *KERNELS, "headroom"),
    "accel": ACCELERATED,
}


PARAMETERS = (
    Parameter("role", "role", words.parse_role, "Where it runs. Default: host and soc."),
    Parameter(
        "benchmark",
        "benchmark",
        partial(words.parse_word, valid=(*BENCHMARKS["compute"], *ACCELERATED)),
        "What is timed: memory, a kernel, the headroom or an accelerator's op.",
    ),
    Parameter(
        "working_set_bytes",
        "working_set",
        units.parse_size,
        "Memory that a memory benchmark goes through, over all its threads. Default: 256MiB.",
        (2**10, 2**36),
        units.format_size,
    ),
    Parameter(
        "line_bytes_per_s",
        "link",
        units.parse_bandwidth,
        "The line rate that a headroom is for. Default: 100Gb/s.",
        (1e8 / 8, 1e13 / 8),
        units.format_bandwidth,
    ),
    Parameter(
        "prefer",
        "prefer",
        partial(words.parse_word, valid=("cpu", "hardware", "dpdk")),
        "The engines to try: cpu (its libraries), hardware (a card, then those) or dpdk (a card, "
        "DPDK's software drivers, then those). Default: hardware.",
    ),
    Parameter("engine", None, str, "What did the work: a library, or dpdk: and a driver."),
    Parameter(
        "engine_type",
        None,
        partial(words.parse_word, valid=("hardware", "software")),
        "hardware, or software for all that runs on the CPU, DPDK's software drivers included.",
    ),
)

METRICS = {
    "budget_ns": "Headroom: the time that a core has for each of its packets at line rate.",
    "headroom_ns": "Headroom: the budget less the time of an echo. 0 if nothing is left.",
    "cores_needed": "Headroom: the cores that echoing alone would take at line rate.",
    "compression_ratio": "Deflate, and the SoC in replication: plain bytes per compressed byte.",
}
