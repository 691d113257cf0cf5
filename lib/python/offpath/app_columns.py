"""The parameters and metrics of the kind `app`."""

from functools import partial

from offpath import units, words
from offpath.parameter import Parameter, parse_count, parse_number

#: The `alternative` of a point in which the router chose for each request.
PLANNED = "plan"
#: With an alternative's name in underscores, the metric that holds its share of the Gets, of the
#: log, or of the actors' messages.
SERVED_BY = "served_by_"
DISTRIBUTIONS = ("uniform", "zipfian", "latest")

PARAMETERS = (
    Parameter("app", None, str, "The application's name."),
    Parameter("alternative", None, str, f"What was asked to serve the requests, or {PLANNED}."),
    Parameter("operations", None, str, "The kinds of op, with their shares."),
    Parameter("latency_of", None, str, "The ops whose latencies were taken: Gets, or all ops."),
    Parameter(
        "keys", "keys", parse_count, "Records loaded beforehand.", (1, 10**9), "{:,.0f}".format
    ),
    Parameter(
        "key_bytes", "key_size", units.parse_size, "Of each key.", (16, 250), units.format_size
    ),
    Parameter(
        "distribution",
        None,
        partial(words.parse_word, valid=DISTRIBUTIONS),
        "How keys are picked: uniform, zipfian, or latest (zipfian, by age).",
    ),
    Parameter("skew", "skew", parse_number, "The Zipf exponent. 0 is uniform.", (0, 2)),
    Parameter(
        "server_threads",
        "server_threads",
        parse_count,
        "Threads of the host's server, and of the SoC's. Default: up to 8, as far as each has a "
        "core.",
        (1, 32),
    ),
    Parameter(
        "soc_memory_bytes",
        "soc_memory",
        units.parse_size,
        "For the SoC's copy of the index and its cache. 0 leaves the SoC out. Default: room for "
        "the index, and for a tenth of the items up to 1GiB.",
        (0, 2**40),
        units.format_size,
    ),
    Parameter(
        "data_ratio",
        "compression_ratio",
        parse_number,
        "Replication: the data's plain bytes per deflated byte. 1 is incompressible.",
        (1, 100),
    ),
    Parameter("replicas", "replicas", parse_count, "The length of the chain.", (1, 3)),
    Parameter(
        "participants", None, parse_count, "Transactions: groups that hold accounts.", (1, 8)
    ),
    Parameter(
        "chunk_bytes",
        "chunk_size",
        units.parse_size,
        "The log travels in pieces of this size. Default: the plan's, or 256KiB.",
        (4 * 2**10, 512 * 2**10),
        units.format_size,
    ),
    Parameter(
        "log_bytes",
        "log_size",
        units.parse_size,
        "Of the log, on the primary and on each replica.",
        (2**20, 2**30),
        units.format_size,
    ),
    Parameter(
        "soc_threads",
        "soc_threads",
        parse_count,
        "The SoC's threads that carry chunks. In a workload, 0 leaves the SoC out. Default: as far "
        "as each has a core.",
        (0, 16),
    ),
    Parameter("service_times", None, str, "Scheduler: how long the handlers take."),
    Parameter("clock", None, str, "Scheduler: virtual or real."),
    Parameter(
        "tail_threshold_ns",
        "tail_threshold",
        units.parse_duration,
        "Above this tail, dispersed actors go from FCFS to DRR.",
        (1e3, 1e9),
        units.format_duration,
    ),
    Parameter(
        "at_ns",
        None,
        units.parse_duration,
        "In a timeline: the middle of the span of time that the row is of.",
        (0, 1e15),
        units.format_duration,
    ),
    Parameter(
        "functions",
        "functions",
        parse_count,
        "Active messages: copies of the function, each compiled by itself, called at random.",
        (1, 1023),
    ),
    Parameter(
        "cause", None, str, "In a timeline, what happens: a hog, load, a rescale or a failover."
    ),
    Parameter("pool_nics", None, parse_count, "Scaling: the NICs of a modelled pool.", (1, 10**4)),
    Parameter(
        "delay_threshold_ns",
        "threshold",
        units.parse_duration,
        "Steering: a place where calls wait for longer is overloaded.",
        (1e3, 1e9),
        units.format_duration,
    ),
)
#: Those that say what was asked of the application, and not how it was served.
WORKLOAD = (
    *("app", "operations", "keys", "key_bytes", "size_bytes", "distribution", "skew"),
    *("data_ratio", "replicas", "participants", "functions"),
)

#: Those that are of a runtime itself, and have figures of their own.
EXPERIMENTS = ("scheduler", "migration", "steering", "scaling", "elasticity")
PACKET_APPS = ("ids", "ipcomp", "ipsec", "firewall", "flow-monitor", "load-balancer")
ACTOR_APPS = ("paxos-kv", "transactions", "analytics", "scheduler", "migration")
#: Of an actor's move.
PHASES = {
    "prepare_ns": "A move's first phase: until the actor's handler has returned.",
    "ready_ns": "Its second: until the target is ready.",
    "copy_ns": "Its third: until the target has the state and the objects.",
    "forward_ns": "Its fourth: until the target has the mailbox.",
}

METRICS = {
    "gets": "Gets, warm-up included.",
    "writes": "Puts and Deletes, warm-up included.",
    "hot_share": "Of the Gets, those whose key the client knew to be cached.",
    "not_found_share": "Of the Gets, those that found no value.",
    "history_ops": "Ops in a history that was found linearizable. Such a point is not timed.",
    "host_cpu_ns_per_mib": "Replication: the CPU time of the primary's process per MiB written.",
    "host_cores": "Actors: the cores' worth of work in the host's process, without idle polling.",
    "soc_cores": "The same on the SoC.",
    "retries": "Actors: requests sent again after a conflict or a refusal, warm-up included.",
    "moves": "Actors that moved, warm-up included.",
    "short_p99_ns": "Scheduler: the p99 of the actors that get no long requests.",
    "drr_actors": "Scheduler: actors under DRR at the end.",
    "drr_cores": "Scheduler: cores that served DRR at the end.",
    "moved_bytes": "What a move copied.",
    **PHASES,
    "pause_ns": "All four.",
    "network_bytes_per_op": "Active messages: what the client sent, got and read, without the "
    "transport's headers.",
    "round_trips_per_op": "The client's calls and one-sided ops for that.",
    "shift_ns": "Steering: from the start of the trouble until the first flow has left the host.",
    "return_ns": "From its end until the last is back.",
    "pool_cores": "Packet pipelines: the cores that it has, its gateway included.",
    "efficiency_share": "Scaling: of those cores' time, what the pipeline's own work takes.",
    "lost_packets": "Elasticity: those that were in flight to a node that was lost.",
    "rescale_ns": "From the request until the new replica works, with its flows.",
    "failover_ns": "The longest that a packet was held up while a node froze.",
}


def served_by(alternative: str) -> str:
    """The name of its metric."""
    return SERVED_BY + alternative.replace("-", "_")
