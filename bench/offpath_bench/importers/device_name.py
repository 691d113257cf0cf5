"""The name of a card, as the `device` column spells it."""

import re


def parse_device(text: str) -> str:
    """`BlueField 2` as `bluefield-2`. Raises `ValueError`."""
    name = "-".join(text.lower().split())
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.+-]{0,63}", name):
        raise ValueError(f'"{text}" is not a device name, such as bluefield-2 or connectx-6')
    return re.sub(r"^(bluefield|connectx)_?(?=\d)", r"\1-", name)
