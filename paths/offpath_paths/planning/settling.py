"""Fills in what a replication workload leaves to the results."""

from collections.abc import Iterator
from dataclasses import replace

from offpath import units, words
from offpath.results import Results
from offpath.tables import Table
from offpath_paths.planning import replication_workload
from offpath_paths.planning.problem import cores_of
from offpath_paths.planning.profile import Profile, distance
from offpath_paths.planning.replication_workload import CHUNK_SIZES, MOST_SOC_THREADS, Settings
from offpath_paths.planning.variants import legs_of
from offpath_paths.planning.workload import Workload, parse_workload
from offpath_paths.row_values import positive, whole

_AS_GOOD = 0.97
_NO_RATE = (
    "The SoC is left out, since nothing says how fast it deflates. Set deflate_rate, or run "
    '"make build" and then "offpath run --resume" with this workload, which measures it.'
)


def replication_settings(workload: Workload) -> Settings | None:
    if "replication" not in workload.content:
        return None
    return replication_workload.read_settings(
        Table(workload.content["replication"], "the workload")
    )


def _chunk_bytes(workload: Workload, profile: Profile) -> int:
    """The smallest that costs no step any bandwidth, since smaller ones wait less."""
    enough = [CHUNK_SIZES[0]]
    for step in (each for each in workload.steps if len(each.sizes) == len(CHUNK_SIZES)):
        for leg in legs_of(step, profile)[:1]:
            rates = {size: size * its.peak.per_s for size, _, its in leg.by_size()}
            enough.append(min(s for s in rates if rates[s] >= _AS_GOOD * max(rates.values())))
    return max(enough)


def _deflate_rates(
    results: Results, profile: Profile, chunk_bytes: int
) -> Iterator[tuple[float, str]]:
    """Per thread, each with its origin: the SoC whose paths were measured. The best comes first."""
    testbeds = {
        rows[0].get("testbed") for each, rows in profile.alone.items() if "soc" in each.path
    }
    for testbed in (part.testbed or {} for part in results.run.parts or [results.run]):
        rate = (testbed.get("card_model") or {}).get("soc", {}).get("deflate_rate")
        if rate and testbed.get("name") in testbeds:
            yield units.parse_bandwidth(rate), "which the emulated card assumes"
    wanted = {"kind": "accel", "role": "soc", "benchmark": "deflate", "engine_type": "software"}
    own = (row for row in results.rows if row.get("testbed") in testbeds)
    rows = [row for row in own if wanted.items() <= row.items() and positive(row, "bytes_per_s")]
    for row in sorted(rows, key=lambda each: distance(whole(each, "size_bytes") or 1, chunk_bytes)):
        size = units.format_size(whole(row, "size_bytes") or 0)
        per_thread = (positive(row, "bytes_per_s") or 0) / (whole(row, "threads") or 1)
        yield (
            per_thread,
            f"as measured with {row.get('engine')} on {size}, on the device {row['device']}",
        )


def settle(workload: Workload, results: Results) -> tuple[Workload, list[str]]:
    """With a sentence for each choice. Any other workload comes back as it is."""
    if not (settings := replication_settings(workload)):
        return workload, []
    profile, notes = Profile(results.rows), []
    if not (chunk_bytes := settings.chunk_bytes):
        chunk_bytes = _chunk_bytes(workload, profile)
        notes.append(
            f"A chunk has {units.format_size(chunk_bytes)}: the least, of 64KiB to 256KiB, at "
            "which every path that was measured is within 3% of its best."
        )
    rate, threads = settings.deflate_bytes_per_s, settings.soc_threads
    if settings.has_soc and not rate:
        rate, origin = next(_deflate_rates(results, profile, chunk_bytes), (None, ""))
        notes.append(
            f"A thread of the SoC deflates {units.format_bandwidth(rate)}, {origin}."
            if rate
            else _NO_RATE
        )
    notes.append(
        f"A request is a chunk, so 1k/s is {units.format_bandwidth(1000 * chunk_bytes)}. The plan "
        "knows nothing of disks, which may be slower."
    )
    tried = {r["status"] for r in results.rows if r.get("transport") in words.DMA_TRANSPORTS}
    if threads is None:
        threads = min(int(cores_of(results.run, "soc") or 1), MOST_SOC_THREADS)
    settled = replace(
        settings,
        chunk_bytes=chunk_bytes,
        deflate_bytes_per_s=rate,
        soc_threads=threads if rate else 0,
        # Measuring again would only skip it again.
        dma=settings.dma and tried != {"skipped"},
    )
    content = workload.content | {"replication": settled.as_table()}
    return parse_workload(Table(content, "the workload"), workload.origin), notes
