"""A file of Snort rules. Those that cannot be followed are counted by reason."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network
from pathlib import Path
from typing import NamedTuple

from offpath_bench.apps.packets import snort_patterns
from offpath_bench.apps.packets.snort_patterns import Pattern, UnsupportedError
from offpath_bench.importers.input_file import UnreadableError, read_text

MOST_LINES = 200_000
_MOST_LINE_LENGTH = 65_536
_MOST_NESTING = 8
_MOST_ITEMS = 10_000
_DROPS = {"alert": 0, "log": 0, "drop": 1, "block": 1, "reject": 1, "sdrop": 1}
_PROTOCOLS = {"tcp": (6, 6), "udp": (17, 17), "icmp": (1, 1), "ip": (0, 255)}
_REMARKS = ("msg", "rev", "gid", "classtype", "reference", "metadata", "priority", "rem")
_OPTION = re.compile(r'\s*([\w.]+)\s*(?::((?:"(?:[^"\\]|\\.)*"|\\.|[^;"\\])*))?(?:;|$)')
_VARIABLE = re.compile(r"(?:ipvar|portvar|var)\s+(\w+)\s+(.+)", re.IGNORECASE)
_ACTION = re.compile(rf"({'|'.join(_DROPS)}|pass|rewrite|activate|dynamic)\s", re.IGNORECASE)
_TEXT_OR_COMMENT = re.compile(
    r"""(?P<text>"(?:[^"\\\n]|\\.)*"?)|(?<![^\s;)])(?:
      \#begin[ \t]*\n.*?(?:\#end|(?P<open>\Z)) | /\*.*?(?:\*/|(?P<also_open>\Z)) | \#[^\n]*)""",
    re.DOTALL | re.VERBOSE,
)
_SHOWN_LINES = 5
_WITHOUT_FLOW = "used without the flow option, so on all packets"

Ranges = list[tuple[int, int]]


def _addresses(text: str) -> Ranges:
    network = ip_network(text, strict=False)
    return [(int(network[0]), int(network[-1]))] * (network.version == 4)


def _ports(text: str) -> Ranges:
    low, colon, high = text.partition(":")
    ends = int(low or 0), int(high or 65535 if colon else low)
    if not 0 <= ends[0] <= ends[1] <= 65535:
        raise ValueError
    return [ends]


def _merged(ranges: Ranges) -> Ranges:
    found: Ranges = []
    for low, high in sorted(ranges):
        if found and low <= found[-1][1] + 1:
            low, last = found.pop()
            high = max(high, last)
        found.append((low, high))
    return found


@dataclass
class _Field:
    """An address or a port of a rule's header: lists, negations and variables."""

    parse: Callable[[str], Ranges]
    most: int
    variables: Mapping[str, str]
    #: Gets the variables that are taken for "any".
    assumed: set[str]
    items: int = 0

    def _without(self, ranges: Ranges) -> Ranges:
        ends = [-1, *(end for each in _merged(ranges) for end in each), self.most + 1]
        return [(a + 1, b - 1) for a, b in zip(ends[::2], ends[1::2], strict=True) if b - a > 1]

    def ranges(self, text: str, depth: int = 0) -> Ranges:
        self.items += 1
        if depth > _MOST_NESTING or self.items > _MOST_ITEMS:
            raise UnsupportedError("lists or variables that are too long or too deep")
        if text.lower() == "any":
            return [(0, self.most)]
        if text.startswith("!"):
            return self._without(self.ranges(text[1:], depth + 1))
        if text.startswith("$"):
            usual = "any" if text.endswith(("_NET", "_SERVERS")) else None
            if not (value := self.variables.get(text[1:], usual)):
                raise UnsupportedError(f"{text}, which the file does not define")
            self.assumed |= set() if text[1:] in self.variables else {text}
            return self.ranges(value, depth + 1)
        if not (text.startswith("[") and text.endswith("]")):
            return self.parse(text)
        items, level = [""], 0
        for each in text[1:-1]:
            level += (each == "[") - (each == "]")
            items[-1:] = [items[-1], ""] if each == "," and not level else [items[-1] + each]
        wanted = [each for each in items if not each.startswith("!")] or ["any"]
        barred = [each[1:] for each in items if each.startswith("!")]
        inside, outside = (
            [part for each in some for part in self.ranges(each, depth + 1)]
            for some in (wanted, barred)
        )
        return self._without(self._without(inside) + outside)


def _options(body: str) -> Iterator[tuple[str, str]]:
    at = 0
    while body[at:].strip():
        if not (match := _OPTION.match(body, at)):
            raise UnsupportedError("options that cannot be read")
        yield match[1].lower(), match[2] or ""
        at = match.end()


class _Rule(NamedTuple):
    #: Its gid and its sid.
    id: tuple[int, int]
    revision: int
    line: int
    text: str
    remarks: list[str]


@dataclass
class RuleSet:
    used: dict[tuple[int, int], _Rule] = field(default_factory=dict)
    #: The lines of the other rules, by the reason.
    left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def rules(self) -> list[str]:
        """As the pipeline takes them."""
        return [each.text for each in self.used.values()]

    def take(self, line: str, number: int) -> None:
        if variable := _VARIABLE.fullmatch(line):
            self.variables[variable[1]] = "".join(variable[2].split())
            return
        try:
            rule = self._rule(line, number)
        except UnsupportedError as error:
            self.left_out[str(error)[:80]].append(number)
            return
        if rival := self.used.get(rule.id):
            older, rule = sorted((rival, rule))
            self.left_out["a later rule or revision with the same sid"].append(older.line)
        self.used[rule.id] = rule

    def _header(self, text: str, assumed: set[str]) -> tuple[int, bool, list[Ranges]]:
        words = (
            re.sub(r"\s*,\s*", ",", " ".join(text.split()))
            .replace("[ ", "[")
            .replace(" ]", "]")
            .split()
        )
        if len(words) != 7 or words[4] not in ("->", "<>"):
            raise UnsupportedError(
                "not being: action protocol source port -> destination port (options)"
            )
        action, protocol = words[0].lower(), words[1].lower()
        if action not in _DROPS or protocol not in _PROTOCOLS:
            raise UnsupportedError(
                f"the protocol {protocol}" if action in _DROPS else f"the action {action}"
            )
        kinds = ((_addresses, 2**32 - 1), (_ports, 65535)) * 2
        try:
            ranges = [
                _Field(*kind, self.variables, assumed).ranges(word)
                for kind, word in zip(kinds, (*words[2:4], *words[5:]), strict=True)
            ]
        except UnsupportedError:
            raise
        except ValueError:
            raise UnsupportedError("an address or a port that cannot be read") from None
        if not all(ranges):
            raise UnsupportedError("addresses or ports that no IPv4 packet has")
        return _DROPS[action], words[4] == "<>", [[_PROTOCOLS[protocol]], *ranges]

    def _rule(self, line: str, number: int) -> _Rule:
        head, _, body = line.partition("(")
        drops, is_two_way, ranges = self._header(head, assumed := set[str]())
        if not body.endswith(")") or len(line) > _MOST_LINE_LENGTH:
            raise UnsupportedError("options that do not end")
        patterns: list[Pattern] = []
        numbers, has_flow = {"gid": 1, "rev": 0}, False
        for name, value in _options(body[:-1]):
            if name in ("content", "pcre"):
                parse = (
                    snort_patterns.parse_pcre if name == "pcre" else snort_patterns.parse_content
                )
                patterns.append(parse(value))
            elif name in snort_patterns.MODIFIERS:
                (patterns[-1] if patterns else Pattern(False)).modify(name, value)
            elif name in ("sid", "gid", "rev") and re.fullmatch(r"\s*\d{1,9}\s*", value):
                numbers[name] = int(value)
            elif name not in (*_REMARKS, "flow"):
                raise UnsupportedError(f"the option {name}")
            has_flow = has_flow or name == "flow"
        expressions = snort_patterns.joined(patterns)
        lists = [
            [f"{plain:d} {text}" for n, plain, text in expressions if n == negated]
            for negated in (0, 1)
        ]
        if not lists[0] or (sid := numbers.get("sid")) is None:
            raise UnsupportedError(
                "having no sid" if lists[0] else "having no content or pcre to find"
            )
        if ranges[0] == [_PROTOCOLS["icmp"]] and not all(each.is_plain for each in patterns):
            raise UnsupportedError("places within an ICMP message")
        remarks = [
            f'used with "any" for {each}, which the file does not define' for each in assumed
        ]
        parts = ([f"{low} {high}" for low, high in each] for each in ranges)
        counted = (f"{len(each)} {' '.join(each)}" for each in (*parts, *lists))
        text = f"{sid} {drops} {is_two_way:d} {' '.join(counted)}"
        remarks += [_WITHOUT_FLOW] * has_flow
        return _Rule((numbers["gid"], sid), numbers["rev"], number, text, sorted(remarks))

    @property
    def warnings(self) -> list[str]:
        """The most common first."""
        remarks = {f"left out for {reason}": lines for reason, lines in self.left_out.items()}
        for rule in self.used.values():
            for remark in rule.remarks:
                remarks.setdefault(remark, []).append(rule.line)
        return [
            f"{len(lines):,} {'rule is' if len(lines) == 1 else 'rules are'} {remark} (line "
            f"{', '.join(map(str, lines[:_SHOWN_LINES]))}{', ...' * (len(lines) > _SHOWN_LINES)})"
            for remark, lines in sorted(remarks.items(), key=lambda each: -len(each[1]))
        ]


def _uncommented(match: re.Match[str]) -> str:
    # One that does not end is left to be counted, like any line that is no rule.
    return match["text"] or "/*" * bool(match.lastgroup) + "\n" * match[0].count("\n")


def _statements(text: str) -> Iterator[tuple[str, int]]:
    """Each with its first line. A rule goes on until its options end, or another begins."""
    lines = [each.strip() for each in _TEXT_OR_COMMENT.sub(_uncommented, text).split("\n")]
    begun, first = list[str](), 0
    for number, line in ((n, each) for n, each in enumerate(lines, 1) if each):
        is_open = begun and _ACTION.match(begun[0]) and not begun[-1].endswith(")")
        if begun and begun[-1].endswith("\\") and not _ACTION.match(line):
            begun[-1:] = [begun[-1][:-1], line]
        elif is_open and not (_ACTION.match(line) or _VARIABLE.match(line)):
            begun += [" ", line]
        else:
            yield from [("".join(begun), first)] * bool(begun)
            begun, first = [line], number
    yield from [("".join(begun), first)] * bool(begun)


def parse_rules(text: str) -> RuleSet:
    found = RuleSet()
    for statement, number in _statements(text):
        found.take(statement, number)
    return found


def read_rules(file: Path) -> RuleSet:
    found = parse_rules(read_text(file, MOST_LINES, strict=True))
    if not found.rules:
        raise UnreadableError(
            file, ". ".join(("it has no rule that can be used", *found.warnings[:5]))
        )
    return found


def built_in_rules(count: int = 200) -> RuleSet:
    """Made up. Generated traffic meets few of them."""
    words = (
        "".join(chr(97 + n * step % 26) for step in (1, 7, n // 26 + 3, 11)) for n in range(count)
    )
    options = (
        'content:"{0}"; nocase;',
        'content:"{0}"; content:"e"; distance:4;',
        'pcre:"/{0}[a-m]+ /";',
    )
    lines = (
        f"alert udp any any -> any any ({options[n % 3].format(word)} sid:{n + 1};)"
        for n, word in enumerate(words)
    )
    return parse_rules("\n".join(lines))
