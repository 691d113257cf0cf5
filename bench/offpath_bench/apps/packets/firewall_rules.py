"""A firewall's rules: a table, with or without a header."""

import csv
import random
import re
from collections.abc import Iterator
from ipaddress import IPv4Network
from pathlib import Path

from offpath_bench.importers.input_file import UnreadableError, read_text

MOST_RULES = 65_536
_COLUMNS = ("action", "protocol", "source", "source_port", "destination", "destination_port")
_REMARKS = ("comment", "name", "description", "")
_ACTIONS = {"allow": 1, "accept": 1, "permit": 1, "deny": 0, "drop": 0}
_PROTOCOLS = {"icmp": 1, "tcp": 6, "udp": 17, "gre": 47, "esp": 50}
_ANY = ("any", "*")
_SHORT_NAMES = {"proto": "protocol", "src": "source", "dst": "destination", "dest": "destination"}
_SHORT_NAMES |= {"sport": "source_port", "dport": "destination_port"}


class _TitleError(ValueError):
    """It is forgiven if a header follows before any rule."""


def _cells(line: str) -> list[str]:
    """Tabs may also just line up the columns."""
    line = line.strip()
    separator = next((each for each in ";,|\t" if len(line.split(each)) >= len(_COLUMNS)), None)
    if separator is None:
        return [] if not line.strip(',;|"\t ') else line.lower().split()
    cells = [each.strip().lower() for each in next(csv.reader([line], delimiter=separator))]
    return list(filter(None, cells)) if separator == "\t" or not any(cells) else cells


def _network(text: str) -> tuple[int, int]:
    try:
        network = IPv4Network("0.0.0.0/0" if text in _ANY else text, strict=False)
    except ValueError:
        raise ValueError(f'"{text}" is no IPv4 address, network or "any"') from None
    return int(network.network_address), int(network.netmask)


def _ports(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,5})(?:\s*[-:]\s*(\d{1,5}))?", "0-65535" if text in _ANY else text)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise ValueError(f'"{text}" is no port, range such as 80-443, or "any"')
    return int(match[1]), int(match[2] or match[1])


def _rule(cells: dict[str, str]) -> str:
    action, protocol, source, source_port, destination, destination_port = map(
        cells.__getitem__, _COLUMNS
    )
    if action not in _ACTIONS:
        raise ValueError(f'"{action}" is neither allow nor deny')
    number = _PROTOCOLS.get(protocol, int(protocol) if re.fullmatch(r"\d{1,3}", protocol) else 256)
    if number > 255 and protocol not in _ANY:
        raise ValueError(f'"{protocol}" is none of {", ".join(_PROTOCOLS)}, a number or "any"')
    ports = (*_ports(source_port), *_ports(destination_port))
    if ports != (0, 65535) * 2 and number not in (6, 17):
        raise ValueError("only a rule for tcp or udp can have ports")
    masked = (0, 0) if protocol in _ANY else (number, 255)
    words = (_ACTIONS[action], *_network(source), *_network(destination), *ports, *masked)
    return " ".join(map(str, words))


def _names(cells: list[str]) -> list[str]:
    parts = (re.split(r"[\s_-]+", each) for each in cells)
    return ["_".join(_SHORT_NAMES.get(part, part) for part in each) for each in parts]


def _is_header(names: list[str]) -> bool:
    return sorted(each for each in names if each not in _REMARKS) == sorted(_COLUMNS)


def _may_be_a_title(cells: list[str]) -> bool:
    parts = sum(each in (*_ANY, *_PROTOCOLS) or each[:1].isdigit() for each in cells)
    return parts < 4 and "action" not in cells and not _ACTIONS.keys() & set(cells[:1])


class _Reader:
    def __init__(self) -> None:
        self.rules: list[str] = []
        #: The header's, once there has been one.
        self.columns: list[str] = []

    def _take_comment(self, text: str) -> None:
        cells = _cells(text)
        if _is_header(names := _names(cells)):
            if names != (self.columns or list(_COLUMNS)) and (self.rules or self.columns):
                raise ValueError("this comment gives the columns another order. Remove it or its #")
            self.columns = names
        elif self.columns and self.columns[0] in _REMARKS:
            action = dict(zip(self.columns, cells, strict=False)).get("action")
            if action in _ACTIONS and len(cells) >= len(_COLUMNS):
                raise ValueError("its # may begin a name or a comment. Remove the # or the row")

    def take(self, line: str) -> None:
        cells = _cells(re.sub(r"(^|\s)#.*", "", line))
        if line.lstrip().startswith("#"):
            self._take_comment(line.lstrip().lstrip("#"))
        elif {"action", "protocol"} <= set(names := _names(cells)):
            if not _is_header(names):
                raise ValueError(f"the columns must be {', '.join(_COLUMNS)}, and perhaps comment")
            self.columns = names
        elif cells:
            self._take_rule(cells)

    def _take_rule(self, cells: list[str]) -> None:
        try:
            named = dict(zip(columns := self.columns or _COLUMNS, cells, strict=False))
            if not named.keys() >= set(_COLUMNS) or any(cells[len(columns) :]):
                raise ValueError(
                    f"a rule has {len(_COLUMNS)} parts: {', '.join(_COLUMNS)}. "
                    "Words after them need a #"
                )
            self.rules.append(_rule(named))
        except ValueError as error:
            if self.rules or self.columns or not _may_be_a_title(cells):
                raise
            raise _TitleError(error) from None


def read_rules(file: Path) -> str:
    """As the pipeline takes them."""
    reader, title = _Reader(), None
    for number, line in enumerate(read_text(file, 4 * MOST_RULES, strict=False).split("\n"), 1):
        try:
            reader.take(line)
        except _TitleError as error:
            title = title or UnreadableError(file, str(error), number)
        except (ValueError, csv.Error) as error:
            raise UnreadableError(file, str(error), number) from None
        if title and reader.rules:
            raise title
        title = None if reader.columns else title
    if title or not 0 < len(reader.rules) <= MOST_RULES:
        raise title or UnreadableError(
            file, f"it has {len(reader.rules):,} rules, and not 1 to {MOST_RULES:,}"
        )
    return "\n".join(reader.rules)


def _made_up(count: int) -> Iterator[tuple[str, ...]]:
    draw = random.Random(1)
    for _ in range(count - 1):
        source = f"10.{draw.randrange(256)}.{draw.randrange(256)}.0/{draw.choice((16, 20, 24))}"
        target = f"198.{draw.choice((18, 19))}.{draw.randrange(256)}.0/{draw.choice((16, 20, 24))}"
        ports = draw.choice(("53", "80", "443", "1024-65535", "any"))
        yield (
            draw.choice(("allow", "deny")),
            draw.choice(("tcp", "udp")),
            source,
            "any",
            target,
            ports,
        )
    yield ("allow", *["any"] * 5)


def built_in_rules(count: int = 8000) -> str:
    """For generated traffic, most of which only the last matches."""
    return "\n".join(_rule(dict(zip(_COLUMNS, each, strict=True))) for each in _made_up(count))
