"""`offpath app paxos-kv`, `transactions` and `analytics`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN, parse_count
from offpath.errors import InputError
from offpath.tables import within
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.apps.actors import lines, rankings, running, ways
from offpath_bench.apps.actors.applications import Analytics, Application, PaxosKv, Transactions
from offpath_bench.apps.running import AUTO, plan_file_of
from offpath_bench.apps.schedule import Schedule
from offpath_bench.commands import app
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.testbed import load_testbed
from offpath_paths.plan_file import load_plan
from offpath_paths.planning.app_settings import TRANSPORT

_SCHEDULE = Schedule(duration_ns=200_000_000)
_SCHEDULE_FLAGS = {key: text for key, text in app.SCHEDULE_FLAGS.items() if key != "threads"} | {
    "load": "Load mode: shares of the slowest alternative's peak. Default: 30%,60%,90%.",
    "depth": "Ops in flight. Default: 64; for analytics 16.",
    "duration": "Time measured per repetition. Default: 200ms.",
    "label": "Kept with each point.",
}
_SHARED_FLAGS = {
    "transport": TRANSPORT.help,
    "server_threads": "The actors' threads on the host, and on the SoC. Default: one for each "
    "actor that can move, as far as each has a core.",
}
_DIRECTORY = {"directory": "Where each host keeps its files meanwhile. Default: /var/tmp."}
_STORE_FLAGS = {
    "keys": "Records loaded beforehand, up to 100,000,000. Default: 20,000.",
    "value_size": "8B to 16KiB. Default: 256B.",
    "write_ratio": "The share of Puts. Default: 5%.",
    "skew": "The Zipf exponent, 0 to 2. Default: 0.99.",
    "replicas": "1 to 5. All but the first run on the clients' nodes. Default: 3.",
    **_DIRECTORY,
}
_BANK_FLAGS = {
    "keys": "Accounts. Each takes 64B more than its value, of 256MiB. Default: 20,000.",
    "value_size": "8B to 1KiB. Default: 64B.",
    "skew": "The Zipf exponent, 0 to 2. Default: 0, which is uniform.",
    "participants": "1 to 8. All but the first run on the clients' nodes. Default: 2.",
    **_DIRECTORY,
}
_TEXT_FLAGS = {
    "input": "A UTF-8 file of text or JSON lines. Default: made-up words.",
    "field": "JSON lines: the one with the text, such as user.bio. Default: text.",
    "time_field": "JSON lines: the one with the time. Windows are then spans of time.",
    "match": "Count only lines in which this RE2 pattern is found.",
    "window": "Its length: lines, or with --time-field a time. Default: 1000, or 60s.",
    "slide": "How far it moves each time. It must divide the window. Default: a tenth, or if "
    "that does not, all.",
    "top": "Words ranked in each window, up to 1,000. Default: 10.",
    "batch_size": "An op is a batch of lines up to this size: 64B to 32KiB. Default: 1KiB.",
}

_SKEW = PARAMETER_BY_COLUMN["skew"].parse


def _count(low: int, high: int) -> Any:
    return within(low, high, parse_count, f"{low:,} to {high:,}")


def _size(low: int, high: int) -> Any:
    return within(low, high, units.parse_size, " to ".join(map(units.format_size, (low, high))))


def _store(flags: Flags, _: Path) -> Application:
    return PaxosKv(
        flags.value_or("keys", _count(1, 10**8), 20_000),
        flags.value_or("value_size", _size(8, 16 * 2**10), 256),
        float(flags.value_or("skew", _SKEW, 0.99)),
        flags.value_or("replicas", _count(1, 5), 3),
        flags.value_or("write_ratio", app.parse_ratio, 0.05),
    )


def _bank(flags: Flags, _: Path) -> Application:
    bank = Transactions(
        flags.value_or("keys", _count(3, 10**8), 20_000),
        flags.value_or("value_size", _size(8, 2**10), 64),
        float(flags.value_or("skew", _SKEW, 0)),
        flags.value_or("participants", _count(1, 8), 2),
    )
    if bank.record_bytes > bank.MOST_RECORD_BYTES:
        needed, most = map(units.format_size, (bank.record_bytes, bank.MOST_RECORD_BYTES))
        flags.refuse("keys", f"the accounts would take {needed}, and the limit is {most}")
    return bank


def _microseconds(text: str) -> int:
    ns: float = within(1e3, 366 * 86400e9, units.parse_duration, "1us to a year")(text)
    return round(ns / 1e3)


def _line_count(text: str) -> int:
    if text.strip()[-1:].isalpha():
        raise ValueError(f'"{text}" is no number of lines, and a time needs --time-field')
    return int(_count(1, 10**9)(text))


def _window(flags: Flags) -> lines.Window:
    is_timed = "time_field" in flags.content
    parse = _microseconds if is_timed else _line_count
    length = flags.value_or("window", parse, 60 * 10**6 if is_timed else 1000)
    slide = flags.value_or("slide", parse, length if length % 10 else length // 10)
    if length % slide or length // slide > 10**6:
        flags.refuse("slide", "it must divide the window, into at most 1,000,000 parts")
    return lines.Window(length, slide, is_timed)


def _text(flags: Flags, directory: Path) -> Application:
    file, field, time_field = (flags.value(key, str) for key in ("input", "field", "time_field"))
    if file is None and (field or time_field):
        raise InputError("--field and --time-field need --input FILE")
    top, window = flags.value_or("top", _count(1, 1000), 10), _window(flags)
    batch_bytes = flags.value_or("batch_size", _size(64, 32 * 2**10), 2**10)
    pattern = flags.value_or("match", lambda typed: typed.encode().decode(), "")
    text = (
        lines.built_in(window)
        if file is None
        else lines.read_lines(Path(file), window, field, time_field)
    )
    if (windows := text.windows) * top > rankings.MAX_RANKS:
        raise InputError(
            f"{windows:,} windows of {top:,} words are more than the {rankings.MAX_RANKS:,} that "
            "the rankings may hold. Raise --slide, or lower --top."
        )
    return Analytics(text, pattern, top, batch_bytes, directory)


def _print_rankings(analytics: Analytics) -> None:
    if analytics.ranks is None:
        return
    last = [
        each for each in analytics.ranks[-analytics.top :] if each.pane == analytics.ranks[-1].pane
    ]
    words = ", ".join(f"{each.word[:40]} ({each.occurrences:,})" for each in last[:10])
    print(printable(f"Top of the last window: {words}" if last else "No line was counted."))
    print(printable(f"Rankings: {analytics.directory / rankings.FILE}\n"))


def _command(
    name: str, summary: str, helps: dict[str, str], read: Callable[[Flags, Path], Application]
) -> Callable[..., None]:
    def command(
        testbed: TestbedOption = "local",
        plan: app.PlanOption = None,
        alternative: Annotated[list[str] | None, app.alternative_option(ways.ALTERNATIVES)] = None,
        out: OutOption = None,
        no_report: app.NoReportOption = False,
        **typed: str | None,
    ) -> None:
        flags, timing = (
            Flags.among(typed, keys) for keys in (helps | _SHARED_FLAGS, _SCHEDULE_FLAGS)
        )
        schedule, machines = app.read_schedule(timing, _SCHEDULE), load_testbed(testbed)
        chosen = list(map(ways.Way, app.alternatives(alternative, ways.ALTERNATIVES, plan)))
        directory = out or new_directory(f"{machines.name}-{name}")
        job = running.Job(
            read(flags, directory),
            chosen,
            schedule,
            plan == AUTO,
            app.transport_in(flags),
            flags.value("server_threads", _count(1, 32)),
            flags.value("directory", str),
        )
        if plan not in (None, AUTO):
            file = plan_file_of(plan)
            way = ways.planned(load_plan(file), file, name, job.application.actors)
            job = replace(job, ways=[*chosen, way])
        with terminal.interruptible(partial(app.kept, directory)):
            running.measure(machines, job, directory)
            if isinstance(job.application, Analytics):
                _print_rankings(job.application)
            app.conclude(directory, with_report=not no_report)

    command.__name__, command.__doc__ = name, summary
    add_flags(command, helps | _SHARED_FLAGS | _SCHEDULE_FLAGS, str | None)
    return command


paxos_kv = _command(
    "paxos-kv",
    "Measure a replicated store of actors: Multi-Paxos over LevelDB.",
    _STORE_FLAGS,
    _store,
)
transactions = _command(
    "transactions",
    "Measure transactions by actors: optimistic, with two-phase commit.",
    _BANK_FLAGS,
    _bank,
)
analytics = _command(
    "analytics",
    "Rank the words in a sliding window with actors, and measure that.",
    _TEXT_FLAGS,
    _text,
)
