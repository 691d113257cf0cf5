"""Finds a config by its built-in name, or as a file."""

from pathlib import Path

from offpath.errors import InputError, suggest
from offpath.tables import Table, read_table

_BUILT_IN = Path(__file__).with_name("configs")


def builtin_names(folder: str) -> list[str]:
    return sorted(file.stem for file in (_BUILT_IN / folder).glob("*.toml"))


def read_config(name_or_file: str, folder: str) -> tuple[str, Table]:
    """A built-in config of `folder`, or else a file; with its name."""
    names, file = builtin_names(folder), Path(name_or_file)
    try:
        table = read_table(_BUILT_IN / folder / f"{file}.toml" if name_or_file in names else file)
    except OSError as error:
        hint = "" if file.suffix or file.exists() else f" {suggest(name_or_file, names)}"
        raise InputError(
            f'"{name_or_file}" is not one of the built-in {folder}, and cannot be read as a '
            f"file: {error.strerror}.{hint}"
        ) from None
    return file.stem, Table(table.content, name_or_file)
