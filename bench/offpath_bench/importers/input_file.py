"""An input file as text, within limits that keep an import's time and memory bounded."""

from pathlib import Path

from offpath import units
from offpath.errors import InputError

MAX_BYTES = 256 * 2**20
#: A terminal capture may hold a few; an archive or UTF-16 is full of them.
_STRAY_NULS = 4
_SNIFFED_BYTES = 4096


class UnreadableError(InputError):
    """A file that cannot be imported. `cause` is the message without the file's name."""

    def __init__(self, file: Path, cause: str, line: int | None = None) -> None:
        self.cause = f"line {line}: {cause}" if line else cause
        super().__init__(f"{file}{',' if line else ':'} {self.cause}")


class ForeignFileError(UnreadableError):
    """A file that holds nothing of the kind being imported."""


def read_text(file: Path, max_lines: int, *, strict: bool) -> str:
    """UTF-8 with every line ending made `\\n`. Unless `strict`, other bytes become U+FFFD."""
    try:
        with file.open("rb") as stream:
            content = stream.read(_SNIFFED_BYTES)
            if content.count(b"\0") > _STRAY_NULS:
                raise ForeignFileError(file, "not UTF-8 text. Unpack it, or save it as UTF-8 text.")
            content += stream.read(MAX_BYTES)
    except OSError as error:
        raise UnreadableError(file, f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        cause = f"larger than {units.format_size(MAX_BYTES)}. Split it, and merge the results."
        raise UnreadableError(file, cause)
    try:
        text = content.decode("utf-8-sig", "strict" if strict else "replace")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableError(file, "not UTF-8 text. Save the file as UTF-8.", line) from None
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > max_lines:
        cause = f"longer than {max_lines:,} lines. Split it, and merge the results."
        raise UnreadableError(file, cause)
    return text


def storable_name(file: Path) -> str:
    """A file's name need not be UTF-8, but the results that mention it must be."""
    return str(file).encode(errors="replace").decode()
