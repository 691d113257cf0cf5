"""Units as people type and read them. Files hold bytes, nanoseconds and per-second rates.

The parsers raise `ValueError` with a message that says what to type instead.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

_QUANTITY = re.compile(
    r"\s*((?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)\s*(\S*)\s*"
)
_BINARY = {"k": 2**10, "m": 2**20, "g": 2**30}
_DECIMAL = {"k": 10**3, "m": 10**6, "g": 10**9}
_SIZES = {
    "": 1,
    "b": 1,
    **{prefix + tail: scale for prefix, scale in _BINARY.items() for tail in ("", "i", "ib")},
    **{prefix + "b": scale for prefix, scale in _DECIMAL.items()},
}
_DURATIONS = {
    "ns": 1,
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 10**3),
    "ms": 10**6,
    "s": 10**9,
    **dict.fromkeys(("m", "min"), 60 * 10**9),
    "h": 3600 * 10**9,
}
_RATES = {
    prefix + tail: scale
    for prefix, scale in {"": 1, **_DECIMAL}.items()
    for tail in ("", "/s", "ops", "ops/s", "op/s", "pps")
}
# Letter case tells bits from bytes here, so these are matched exactly.
_BANDWIDTHS = {
    prefix + tail: Decimal(scale) / divisor
    for prefix, scale in {
        "": 1,
        "k": 10**3,
        **{p.upper(): scale for p, scale in _DECIMAL.items()},
        **{p.upper() + "i": scale for p, scale in _BINARY.items()},
    }.items()
    for tail, divisor in {"B/s": 1, "b/s": 8, "bit/s": 8, "bps": 8}.items()
}


def _parse(text: str, scales: Mapping[str, int | Decimal], expected: str, fold: bool) -> Decimal:
    match = _QUANTITY.fullmatch(text)
    if match:
        scale = scales.get(match[2].lower() if fold else match[2])
        if scale is not None:
            return Decimal(match[1]) * scale
    raise ValueError(f'"{text}" is not {expected}')


def parse_size(text: str) -> int:
    """Bytes. `KiB` and a bare `K` are 1,024; `kB` is 1,000."""
    if re.search(r"\d\s*[KMG]i?b\s*$", text):
        raise ValueError(f'"{text}" reads as bits. Sizes are in bytes, such as 4KiB')
    size = _parse(text, _SIZES, "a size, such as 64, 4KiB or 1MiB", fold=True)
    if size != size.to_integral_value():
        raise ValueError(f'"{text}" is not a whole number of bytes')
    return int(size)


def parse_duration(text: str) -> float:
    """Nanoseconds. The unit is required, except for zero."""
    if text.strip() == "0":
        return 0.0
    return float(_parse(text, _DURATIONS, "a time with its unit, such as 200ms or 2s", fold=True))


def parse_rate(text: str) -> float:
    """Operations per second."""
    return float(_parse(text, _RATES, "a rate, such as 5000, 200k/s or 1.5M/s", fold=True))


def parse_bandwidth(text: str) -> float:
    """Bytes per second."""
    expected = "a bandwidth, such as 200Gb/s (bits) or 100MB/s (bytes)"
    return float(_parse(text, _BANDWIDTHS, expected, fold=False))


def _three_digits(value: float, units: Sequence[tuple[float, str]]) -> str:
    rounded = float(f"{value:.3g}")
    scale, unit = next((each for each in reversed(units) if rounded >= each[0]), units[0])
    return f"{rounded / scale:g}{unit}"


def format_size(size_bytes: float) -> str:
    """Exact, so that `parse_size` gives the same number back."""
    for scale, unit in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if size_bytes >= scale and size_bytes % scale == 0:
            return f"{int(size_bytes) // scale}{unit}"
    return f"{int(size_bytes)}B"


def format_duration(ns: float) -> str:
    return _three_digits(ns, ((1, "ns"), (1e3, "us"), (1e6, "ms"), (1e9, "s")))


def format_span(ns: float) -> str:
    """A time that someone will wait for."""
    return f"{ns / 60e9:.0f} min" if ns >= 120e9 else f"{ns / 1e9:.0f} s"


def format_rate(per_s: float) -> str:
    return _three_digits(per_s, ((1, "/s"), (1e3, "k/s"), (1e6, "M/s"), (1e9, "G/s")))


def format_bandwidth(bytes_per_s: float) -> str:
    units = ((1, "b/s"), (1e3, "kb/s"), (1e6, "Mb/s"), (1e9, "Gb/s"), (1e12, "Tb/s"))
    return _three_digits(bytes_per_s * 8, units)
