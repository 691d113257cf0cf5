"""The traffic that a command line asks for: from offpath's workloads or YCSB's, and flags."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from offpath.errors import InputError
from offpath.tables import Table
from offpath_bench.apps.kvs.traffic import Traffic, traffic_of
from offpath_bench.apps.kvs.ycsb import read_ycsb
from offpath_bench.config_file import builtin_names, read_config
from offpath_paths.planning.kvs_workload import Settings, read_settings
from offpath_paths.planning.workload import parse_workload


def _is_ours(name: str) -> bool:
    return name in builtin_names("workloads") or Path(name).suffix.lower() == ".toml"


def _from_toml(name: str, flags: Table) -> Traffic:
    stem, table = read_config(name, "workloads")
    parse_workload(table)
    if "kvs" not in table.content:
        raise InputError(f"{name} has no [kvs] table, so it is not a workload for this store")
    settings = read_settings(flags, read_settings(table.table("kvs")))
    label = None if name == "kvs" else table.value("name", str) or stem
    goal = {key: value for key, value in table.content.items() if key != "kvs"}
    return replace(traffic_of(settings), name=label, goal=goal)


def _from_ycsb(
    name: str | None, files: Sequence[str], overrides: Sequence[str], flags: Table, base: Settings
) -> Traffic:
    if "write_ratio" in flags.content:
        flags.refuse("write_ratio", "a YCSB workload has its own. Use -p updateproportion=0.2.")
    given = read_settings(flags, base)
    records = [f"recordcount={given.keys}"] * ("keys" in flags.content)
    traffic = read_ycsb(name, files, [*overrides, *records], given)
    return replace(traffic, settings=read_settings(flags, traffic.settings))


def _split(typed: str) -> list[str]:
    """A list of letters, unless a file has that name."""
    return [typed] if Path(typed).exists() else [each.strip() for each in typed.split(",")]


def read_traffics(
    names: Sequence[str],
    files: Sequence[str],
    overrides: Sequence[str],
    flags: Table,
    base: Settings,
) -> list[Traffic]:
    """One for each name. YCSB's `files` and `overrides` go over each, or are a workload themselves.

    `base` has the settings of a plan, which stand in for the built-in ones.
    """
    traffics = []
    for name in dict.fromkeys(each for typed in names for each in _split(typed)):
        if not _is_ours(name):
            traffics.append(_from_ycsb(name, files, overrides, flags, base))
        elif files or overrides:
            raise InputError(f"-P and -p are for YCSB's workloads, and {name} is not one")
        else:
            traffics.append(_from_toml(name, flags))
    if not traffics and (files or overrides):
        traffics.append(_from_ycsb(None, files, overrides, flags, base))
    if len({each.settings.transport for each in traffics}) > 1:
        raise InputError("the workloads name different transports. Pick one with --transport.")
    return traffics or [traffic_of(read_settings(flags, base))]
