"""Options that several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

from offpath_bench.config_file import Table

TestbedOption = Annotated[str, typer.Option(metavar="NAME|FILE", help="local, lab or a TOML file.")]
OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Default: a new folder in results/.")
]


def flag_of(key: str | None) -> str:
    return f"--{key}".replace("_", "-")


class Flags(Table):
    """A suite's keys, given on the command line."""

    def where(self, key: str) -> str:
        return flag_of(key)
