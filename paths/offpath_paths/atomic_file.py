"""Replaces a file so that a reader sees the old content or the new, never a part."""

import os
import uuid
from pathlib import Path


def replace_file(file: Path, content: bytes, *, durable: bool = False) -> None:
    """With `durable`, that holds across a power cut too. Raises `OSError`."""
    partial = file.with_name(f".offpath-{uuid.uuid4().hex[:12]}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(content)
            if durable:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
