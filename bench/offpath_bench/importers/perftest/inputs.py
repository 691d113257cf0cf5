"""Finds the files to import."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from offpath.errors import InputError
from offpath_bench.importers.input_file import ForeignFileError, UnreadableError

MAX_FILES = 100_000


class Input(NamedTuple):
    file: Path
    #: Named on the command line, as opposed to found in a folder.
    named: bool
    #: Why it is not even opened.
    obstacle: UnreadableError | None = None


def _walk(folder: Path) -> Iterator[Input]:
    unlistable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unlistable.append):
        entered = []
        for name in sorted(folders):
            child = Path(parent, name)
            if name.startswith(".") or child.is_symlink():
                yield Input(child, False, ForeignFileError(child, "a hidden or linked folder"))
            else:
                entered.append(name)
        folders[:] = entered
        for file in (Path(parent, name) for name in sorted(files)):
            special = file.exists() and not file.is_file()
            obstacle = ForeignFileError(file, "not a regular file") if special else None
            yield Input(file, False, obstacle)
    for error in unlistable:
        child = Path(error.filename)
        yield Input(child, False, UnreadableError(child, f"cannot be listed: {error.strerror}"))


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
