"""`offpath compile`."""

from pathlib import Path
from typing import Annotated

import typer

from offpath_bench.apps.active.functions import compile_function


def compile(
    source: Annotated[Path, typer.Argument(help="C that includes <offpath/function.h>.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="Default: the source's name, with .o."),
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option("-I", metavar="DIR", help="As for clang. Repeatable.")
    ] = None,
    define: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="The same.")
    ] = None,
) -> None:
    """Build an active message's function, and verify it."""
    flags = [*(f"-I{each}" for each in include or ()), *(f"-D{each}" for each in define or ())]
    compile_function(source, out or Path(f"{source.stem}.o"), flags)
