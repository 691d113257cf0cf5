"""Read offpath results from Python. The public names are those in `__all__`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from offpath.errors import InputError, OffpathError

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["InputError", "OffpathError", "load"]


def load(directory: str | os.PathLike[str]) -> pd.DataFrame:
    """One row per point of a results directory, with the columns of `offpath show --format csv`.

    Raises `InputError` if the directory is missing, damaged or in a newer format.
    """
    from offpath.results import Results

    return Results(Path(directory)).frame()
