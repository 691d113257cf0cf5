"""The `content` and `pcre` options of a Snort rule, as regular expressions without spaces."""

import re
from dataclasses import dataclass, field

MODIFIERS = ("nocase", "offset", "depth", "distance", "within", "rawbytes", "fast_pattern")
_QUOTED = re.compile(r'(!?)\s*"((?:[^"\\]|\\.)*)"\s*(?:,(.*))?', re.DOTALL)


class UnsupportedError(ValueError):
    """Its text is a reason that many rules may share."""


@dataclass
class Pattern:
    is_negated: bool
    #: One of the two.
    content: bytes = b""
    pcre: str = ""
    modifiers: dict[str, int] = field(default_factory=dict)

    def modify(self, name: str, value: str) -> None:
        if not self.content:
            raise UnsupportedError(f"{name} without a content")
        is_count = name in ("offset", "depth", "distance", "within")
        if is_count and not re.fullmatch(r"\d{1,4}", value.strip()):
            raise UnsupportedError(f"{name} that is negative, a variable or above 9999")
        if is_count or name == "nocase":
            self.modifiers[name] = int(value) if is_count else 1
        # Only the fast matcher then looks for it, and that one ignores case.
        if name == "fast_pattern" and value.strip() == "only":
            self.modifiers["nocase"] = 1

    @property
    def is_relative(self) -> bool:
        return bool(self.modifiers.keys() & {"distance", "within"})

    @property
    def skipped(self) -> int:
        return self.modifiers.get("offset", self.modifiers.get("distance", 0))

    @property
    def is_plain(self) -> bool:
        return bool(self.content) and self.modifiers.keys() <= {"nocase"}

    def expression(self) -> str:
        """A relative one continues that of the content before it."""
        if self.pcre:
            return self.pcre
        escaped = "".join(f"\\x{each:02x}" for each in self.content)
        text = f"(?i:{escaped})" if "nocase" in self.modifiers else escaped
        if self.is_plain:
            return text
        if self.is_relative and self.modifiers.keys() & {"offset", "depth"}:
            raise UnsupportedError("a content that is both relative and absolute")
        span = self.modifiers.get("depth", self.modifiers.get("within"))
        if span is not None and span < len(self.content):
            raise UnsupportedError("a depth or within that is shorter than its content")
        most = "" if span is None else self.skipped + span - len(self.content)
        start = "" if self.is_relative else "\\A"
        # Hyperscan takes no repeat of at most 0.
        gap = "" if most == 0 else f"(?s:.{{{self.skipped},{most}}})"
        return start + gap + text


def _quoted(value: str) -> re.Match[str]:
    if not (match := _QUOTED.fullmatch(value.strip())) or not match[2]:
        raise UnsupportedError("a pattern that is empty or not in quotes")
    return match


def parse_content(value: str) -> Pattern:
    match, content = _quoted(value), b""
    for hexadecimal, escaped, text in re.findall(r"\|([^|]*)\||\\(.)|([^|])|\|", match[2]):
        try:
            content += (escaped + text).encode() or bytes.fromhex(hexadecimal or "?")
        except ValueError:
            raise UnsupportedError("a content with bad hexadecimal") from None
    pattern = Pattern(bool(match[1]), content=content)
    # Snort 3 has the modifiers here.
    for name, _, number in (each.strip().partition(" ") for each in (match[3] or "").split(",")):
        if name and name not in MODIFIERS:
            raise UnsupportedError(f"the option {name}")
        pattern.modify(name, number)
    return pattern


def parse_pcre(value: str) -> Pattern:
    match = _quoted(value)
    if not (parts := re.fullmatch(r"/(.+)/([A-Za-z]*)", match[2], re.DOTALL)) or "\\Q" in parts[1]:
        raise UnsupportedError("a pcre that is not /pattern/flags, or has \\Q")
    # The last three change nothing of whether it matches.
    for flag in sorted(set(parts[2]) - set("ismAGBO")):
        raise UnsupportedError(f"the pcre flag {flag}")

    def printable(found: re.Match[str]) -> str:
        last = found[0][-1]
        return found[0] if "!" <= last <= "~" else "".join(f"\\x{b:02x}" for b in last.encode())

    flags = "".join(sorted(set(parts[2]) & set("ism")))
    start = "\\A" * ("A" in parts[2])
    body = re.sub(r"\\?.", printable, parts[1])
    return Pattern(bool(match[1]), pcre=f"{start}(?{flags}:{body})")


def joined(patterns: list[Pattern]) -> list[tuple[bool, bool, str]]:
    """For each chain of contents and each pcre: whether it is negated, is plain, and its text."""
    found: list[tuple[bool, bool, str]] = []
    for before, its in zip([None, *patterns], patterns, strict=False):
        if not its.is_relative:
            found.append((its.is_negated, its.is_plain, its.expression()))
        elif before is None:
            found.append((its.is_negated, False, f"\\A{its.expression()}"))
        elif its.is_negated or before.is_negated or before.pcre:
            raise UnsupportedError("distance or within beside a negation or a pcre")
        else:
            found[-1] = (False, False, found[-1][2] + its.expression())
        # Snort finds nothing missing where the payload has ended.
        if its.is_negated and its.skipped:
            found.append((False, False, f"\\A(?s:.{{{its.skipped + 1}}})"))
    return found
