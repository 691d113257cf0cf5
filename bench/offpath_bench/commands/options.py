"""Options that several subcommands share."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from offpath.tables import Table
from offpath_bench.config_file import read_config
from offpath_paths.planning.workload import Workload, parse_workload

TESTBEDS = "local, lab, bluefield2-emulated, a TOML file, or results to take it from."
TestbedOption = Annotated[str, typer.Option(metavar="NAME|FILE", help=TESTBEDS)]
PLAN_TESTBED = "Default: that of the results beside the plan, or the built-in one that it names."
WorkloadOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="gets, ingest, kvs, replication, or a TOML file."),
]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: a new folder in results/.")
]

_T = TypeVar("_T")


class Layout(str, Enum):
    table = "table"
    json = "json"


LayoutOption = Annotated[Layout, typer.Option("--format", case_sensitive=False)]


def load_workload(name_or_file: str | None) -> Workload | None:
    if name_or_file is None:
        return None
    return parse_workload(read_config(name_or_file, "workloads")[1], name_or_file)


def flag_of(key: str | None) -> str:
    return f"--{key}".replace("_", "-")


def add_flags(
    command: Callable[..., None], helps: Mapping[str, str], kind: object, first: bool = False
) -> None:
    """Gives the command a flag for each key, which it takes in its `**` parameter."""
    derived = [
        inspect.Parameter(
            key,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=None,
            annotation=Annotated[kind, typer.Option(flag_of(key), metavar=key.upper(), help=text)],
        )
        for key, text in helps.items()
    ]
    own = list(inspect.signature(command).parameters.values())[:-1]
    signature = inspect.Signature(derived + own if first else own + derived)
    command.__signature__ = signature  # type: ignore[attr-defined]


class Flags(Table):
    """A suite's keys, given on the command line."""

    @staticmethod
    def among(typed: Mapping[str, str | None], keys: Iterable[str]) -> "Flags":
        """Those of the keys that were given."""
        return Flags({key: typed[key] for key in keys if typed[key] is not None}, "")

    def value_or(self, key: str, parse: Callable[[str], Any], default: _T) -> _T:
        return default if (value := self.value(key, parse)) is None else value

    def where(self, key: str) -> str:
        return flag_of("with" if key == "point" else key)

    def tables(self, key: str, most: int) -> list[Table]:
        """A mix's first point is made of the plain flags, and each other of a `--with`."""
        found = [each.content for each in super().tables(key, most)]
        return [Table(c, "--with") if key == "point" and c else Flags(c, "") for c in found]
