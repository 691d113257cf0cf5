"""`offpath import`."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from offpath import provenance, words
from offpath.errors import InputError
from offpath_bench import terminal
from offpath_bench.importers.device_name import parse_device

if TYPE_CHECKING:
    from offpath_bench.importers.saving import Tally

app = typer.Typer(no_args_is_help=True, help="Turn other tools' output into results.")

_DEFAULT_PATH = "client-host"
_Out = Annotated[Path, typer.Option(metavar="DIR", help="A new results directory.")]


def _option(flag: str, text: str | None, parse: Callable[[str], str]) -> str | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def _tell_each(prefix: str, messages: Iterable[str]) -> None:
    if lines := [f"{prefix}: {message}" for message in messages]:
        terminal.tell("\n".join(lines))


def _tell_outcome(out: Path, tally: "Tally") -> None:
    counts = tally.points_by_status
    statuses = ", ".join(
        f"{counts[status]} {status}" for status in words.STATUSES if counts[status]
    )
    points = "1 point" if counts.total() == 1 else f"{counts.total()} points"
    terminal.tell(f"Imported {points} ({statuses}) into {out}.")
    if tally.repeats:
        terminal.tell(
            f"Rows taken as repetitions, since their settings and label match: {tally.repeats}."
        )
    if tally.origins:
        terminal.tell(provenance.notice(tally.origins))


@app.command()
def perftest(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="FILE|FOLDER...", help="Logs, --out_json files, or their folders."),
    ],
    out: _Out,
    path: Annotated[
        str | None,
        typer.Option(
            "--path",
            metavar="P",
            help=f"The path measured, initiator first. Default: {_DEFAULT_PATH}.",
        ),
    ] = None,
    op: Annotated[
        str | None,
        typer.Option(
            "--op", metavar="OP", help="read, write, send, cas or faa, for logs that name no verb."
        ),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="CARD", help="The card, such as bluefield-2. No log names it."),
    ] = None,
    cpu_mhz: Annotated[
        float | None,
        typer.Option(metavar="MHZ", help="The cycle counter's frequency, for logs made with -C."),
    ] = None,
) -> None:
    """Import the output of ib_write_bw, ib_read_lat and the other perftest tools."""
    from offpath import store
    from offpath_bench.importers.perftest.conversion import Given
    from offpath_bench.importers.perftest.reading import read_logs
    from offpath_bench.importers.saving import save

    if cpu_mhz is not None and not 1 <= cpu_mhz <= 100_000:
        raise InputError(f"--cpu-mhz: {cpu_mhz:g} is out of range: it must be 1 to 100000")
    given = Given(
        _option("--path", path, words.parse_path) or _DEFAULT_PATH,
        _option("--op", op, partial(words.parse_word, valid=words.OPS)),
        _option("--device", device, parse_device),
        cpu_mhz,
    )
    store.require_unused(out)
    reading = read_logs(inputs, given)
    _tell_each("passed over", (f"{f}: {why}" for f, why in sorted(reading.passed_over.items())))
    if not reading.records:
        raise InputError(f"no perftest results to import in {', '.join(map(str, inputs[:3]))}")
    tally = save(out, reading.run, reading.records)

    _tell_each("warning", reading.warnings)
    failed = [record for record in reading.records if record.status == "failed"]
    _tell_each(
        "failed", (f"{r.context['file']}, line {r.context['line']}: {r.reason}" for r in failed)
    )
    if path is None:
        terminal.tell(f"No --path was given, so the path is recorded as {_DEFAULT_PATH}.")
    _tell_outcome(out, tally)
    if reading.unreadable:
        terminal.tell(f"Files passed over that may hold results: {len(reading.unreadable)}.")
    if failed or reading.unreadable:
        raise typer.Exit(1)


@app.command()
def csv(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One row per point.")],
    out: _Out,
) -> None:
    """Import a table with the columns of `offpath show --format csv`.

    It needs path, transport, op, mode, size_bytes and one of p50_ns, p99_ns, mean_ns, ops_per_s
    and bytes_per_s.
    """
    from offpath import store
    from offpath_bench.importers.saving import save
    from offpath_bench.importers.spreadsheet.reading import CsvReading

    store.require_unused(out)
    reading = CsvReading(file)
    tally = save(out, reading.run, reading.records())
    _tell_each("warning", reading.warnings)
    _tell_outcome(out, tally)
