"""The kinds of figure that transfers get: their axes, and what each figure holds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from offpath.results import Row
from offpath_paths import row_values
from offpath_plot.chart import Quantity

SIZE = Quantity("Payload size", "size_bytes", "size", log_above=0)
LATENCY = Quantity("Median round trip", "latency_ns", "time", 8, has_spread=True)
TAIL = Quantity("p99 round trip", "p99_ns", "time", 8)
BANDWIDTH = Quantity("Bandwidth", "bytes_per_s", "bandwidth", has_spread=True)
RATE = Quantity("Message rate", "ops_per_s", "rate", has_spread=True)
_READERS: dict[str, Callable[[Row], float | None]] = {
    "latency_ns": row_values.latency_ns,
    "bytes_per_s": row_values.bytes_per_s,
    "ops_per_s": row_values.ops_per_s,
}


def read(quantity: Quantity, row: Row) -> float | None:
    reader = _READERS.get(quantity.column)
    return reader(row) if reader else row_values.positive(row, quantity.column)


@dataclass(frozen=True)
class Kind:
    stem: str
    section: str
    title: str
    x: Quantity
    panels: tuple[Quantity, ...]
    #: Each combination of these columns gets a figure.
    per: tuple[str, ...]
    swept: tuple[str, ...] = ("size_bytes",)


def _against_size(stem: str, title: str, y: Quantity) -> tuple[Kind, Kind]:
    """Transports lie decades apart and need a logarithmic axis; paths do not."""
    per_path = replace(y, log_above=min(y.log_above, 30))
    return (
        Kind(f"{stem}-by-size", "Each path", title, SIZE, (per_path,), ("path",)),
        Kind(f"{stem}-by-path", "Paths compared", title, SIZE, (y,), ("transport", "op")),
    )


def _against_knob(stem: str, section: str, title: str, x: Quantity) -> Kind:
    y, per = replace(RATE, log_above=40), ("transport", "op", "size_bytes")
    return Kind(f"rate-by-{stem}", section, title, x, (y,), per, (x.column,))


def _count(name: str, column: str) -> Quantity:
    return Quantity(name, column, "count", log_above=0)


LATENCIES = _against_size("latency", "Latency", LATENCY)
THROUGHPUTS = (
    *_against_size("bandwidth", "Bandwidth", BANDWIDTH),
    *_against_size("rate", "Message rate", RATE),
)
LARGE = Kind("bandwidth-large", "Large transfers", "Large transfers", SIZE, (BANDWIDTH,), ("op",))
CDF = Kind(
    "latency-cdf",
    "Latency distributions",
    "Latency CDF",
    Quantity("Round trip", "latency_ns", "time", log_above=8),
    (Quantity("Share of ops", "cumulative_share", "share"),),
    ("path", "size_bytes"),
    swept=(),
)
LOAD = Kind(
    "latency-by-load",
    "Latency under load",
    "Latency under load",
    Quantity("Achieved rate", "ops_per_s", "rate", log_above=40),
    (LATENCY, TAIL),
    ("transport", "op", "size_bytes"),
    swept=("rate_per_s", "load_share"),
)
_RANGE = Quantity("Address range", "range_bytes", "size", log_above=0)
KNOBS = (
    _against_knob("threads", "Scaling", "Scaling", _count("Threads", "threads")),
    _against_knob("clients", "Scaling", "Scaling", _count("Clients", "clients")),
    _against_knob("queue-pairs", "Scaling", "Scaling", _count("Queue pairs", "queue_pairs")),
    _against_knob("depth", "Scaling", "Depth", _count("Ops in flight", "depth")),
    _against_knob("batch", "Doorbell batching", "Batching", _count("Ops per post", "batch")),
    _against_knob("range", "Address range", "Skew", _RANGE),
)
#: The report's sections, and the columns by which each one's figures go side by side.
SECTIONS = {kind.section: kind.per for kind in (*reversed(LATENCIES), LARGE, CDF, LOAD, *KNOBS)}
