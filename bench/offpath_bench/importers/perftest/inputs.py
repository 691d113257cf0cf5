"""Finds the files to import."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from offpath.errors import InputError

MAX_FILES = 100_000


class Input(NamedTuple):
    file: Path
    #: Named on the command line, as opposed to found in a folder.
    named: bool
    #: Why it is not even opened.
    obstacle: str | None = None


def _walk(folder: Path) -> Iterator[Input]:
    unlistable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unlistable.append):
        entered = []
        for name in sorted(folders):
            if name.startswith(".") or Path(parent, name).is_symlink():
                yield Input(Path(parent, name), False, "a hidden or linked folder")
            else:
                entered.append(name)
        folders[:] = entered
        for file in (Path(parent, name) for name in sorted(files)):
            yield Input(file, False, None if file.is_file() else "not a regular file")
    for error in unlistable:
        yield Input(Path(error.filename), False, f"cannot be listed: {error.strerror}")


def find_inputs(arguments: Sequence[Path]) -> list[Input]:
    """Each file once, however many arguments or links lead to it."""
    inputs: dict[str, Input] = {}
    for argument in arguments:
        found = _walk(argument) if argument.is_dir() else [Input(argument, True)]
        for each in islice(found, MAX_FILES + 1):
            key = os.path.realpath(each.file)
            if each.named or key not in inputs:
                inputs[key] = each
        if len(inputs) > MAX_FILES:
            raise InputError(f"{argument}: more than {MAX_FILES:,} files. Import it in parts.")
    return list(inputs.values())
