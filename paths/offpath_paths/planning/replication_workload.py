"""Replication's class of request, derived from a workload's `[replication]` table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.parameter import Parameter
from offpath.tables import Table
from offpath_paths.planning import app_settings

CLASS = "chunk"
DIRECT = "host-direct"
ALTERNATIVES = ("soc-rdma", "soc-dma", DIRECT)
#: What results choose from. Below them, deflate finds less and each chunk's upkeep shows.
CHUNK_SIZES = (64 * 2**10, 128 * 2**10, 256 * 2**10)
MOST_SOC_THREADS = 16
#: As apps/replication has them: data that shrinks less goes as it is, and so few chunks are tried.
_LEAST_RATIO, _TRIED_SHARE = 1 / 0.9, 1 / 33

#: Each is a field of `Settings`, by its column.
SETTINGS = (
    replace(PARAMETER_BY_COLUMN["data_ratio"], column="compression_ratio"),
    *(PARAMETER_BY_COLUMN[column] for column in ("chunk_bytes", "soc_threads")),
    Parameter(
        "deflate_bytes_per_s",
        "deflate_rate",
        units.parse_bandwidth,
        "What one thread of the SoC deflates, for a plan. Default: as measured.",
        (1e6, 1e12),
        units.format_bandwidth,
    ),
    app_settings.TRANSPORT,
    app_settings.DMA,
)

_Content = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    compression_ratio: float = 2
    #: These four are None where they are left to the results.
    chunk_bytes: int | None = None
    soc_threads: int | None = None
    deflate_bytes_per_s: float | None = None
    transport: str | None = None
    dma: bool = True

    @property
    def has_soc(self) -> bool:
        return self.soc_threads != 0

    def as_table(self) -> _Content:
        table = app_settings.as_table(self, SETTINGS)
        # A bare number is no bandwidth.
        if self.deflate_bytes_per_s:
            table["deflate_rate"] = f"{8 * self.deflate_bytes_per_s / 1e6:.3f}Mb/s"
        return table


def read_settings(table: Table) -> Settings:
    return Settings(**app_settings.given_in(table, SETTINGS))


def _alternatives(settings: Settings) -> Iterator[tuple[str, list[_Content]]]:
    """Until the size of a chunk is settled, the steps have each that it could be."""
    chunks = [settings.chunk_bytes] if settings.chunk_bytes else CHUNK_SIZES
    shrinks = settings.compression_ratio >= _LEAST_RATIO

    def step(path: str, op: str, ratio: float = 1, over: str | None = None) -> _Content:
        transport = over or settings.transport
        sizes = {str(round(chunk / ratio)): 1 for chunk in (chunks if ratio == 1 else chunks[:1])}
        link = {"transport": transport} if transport else {"dma": False}
        return {"path": path, "op": op, "size": sizes, **link}

    yield DIRECT, [step("host-client", "send")]
    if not settings.has_soc:
        return
    seconds = chunks[0] / settings.deflate_bytes_per_s if settings.deflate_bytes_per_s else 0
    work = {"cpu": f"{1e9 * seconds * (1 if shrinks else _TRIED_SHARE):.0f}ns"}
    onward = step("soc-client", "send", settings.compression_ratio if shrinks else 1)
    yield "soc-rdma", [step("soc-host", "read") | work, onward]
    if settings.dma:
        yield "soc-dma", [step("soc-host", "read", over="doca-dma") | work, onward]


def expanded(table: Table) -> Table:
    """The workload with its `[replication]` table spelt out as requests and limits."""
    settings, limits = read_settings(table.table("replication")), table.table("limits")
    for key in limits.content.keys() - {"p99", "host_cores"}:
        limits.refuse(
            key, "beside [replication] the limits are p99 and host_cores. Set soc_threads."
        )
    ways = [{"name": name, "steps": steps} for name, steps in _alternatives(settings)]
    cores = {"soc_cores": settings.soc_threads} if settings.soc_threads else {}
    return app_settings.spelt_out(
        table, "replication", [{"name": CLASS, "alternative": ways}], cores
    )
