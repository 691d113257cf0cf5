"""The errors that reach a user as a message."""

from collections.abc import Iterable
from difflib import get_close_matches


class OffpathError(Exception):
    """Something failed; the command exits with 1."""


class InputError(OffpathError):
    """A bad command line or input file; the command exits with 2."""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about the unknown `word`: the nearest valid one, and all of them."""
    choices = list(valid)
    nearest = get_close_matches(word.lower(), choices, n=1, cutoff=0)
    return f'Did you mean "{nearest[0]}"? Valid: {", ".join(choices)}.' if nearest else ""
