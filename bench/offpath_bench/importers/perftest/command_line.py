"""A perftest command that a log shows, for what the output itself leaves unsaid."""

import re
from dataclasses import dataclass

TOOL = re.compile(
    r"\b(?:ib_(?P<verb>send|write|read|atomic)|raw_ethernet)_(?P<measure>bw|lat)(?![\w.-]*\w)"
)
_PROMPT = re.compile(r"[$#%>+]\s*(?:\S*/)?$")

_SHORT_FLAGS = {"a": "all", "b": "bidirectional", "C": "report-cycles"}
_SHORT_WITH_VALUE = {
    "A": "atomic_type",
    "c": "connection",
    "d": "ib-dev",
    "D": "duration",
    "I": "inline_size",
    "l": "post_list",
    "m": "mtu",
    "q": "qp",
    "Q": "cq-mod",
    "s": "size",
    "S": "sl",
    "t": "tx-depth",
}
#: Flags of no interest here, which may still come before one that is, as in `-Fa`.
_OTHER_SHORT_FLAGS = "eFgHNOPRUz"
_BANNER_SETTINGS = {
    "connection": "connection_type",
    "ib-dev": "device",
    "inline_size": "max_inline_data",
    "post_list": "post_list",
    "mtu": "mtu",
    "qp": "number_of_qps",
    "cq-mod": "cq_moderation",
    "tx-depth": "tx_depth",
}
#: Options that change what is measured, yet leave no mark on the banner.
_HIDDEN_SETTINGS = re.compile(
    r"rate_(limit|units).*|burst_size|use[_-].*|odp|mr_per_qp|mmap|sl|tclass|flows.*|data_val.*"
)


@dataclass(frozen=True)
class Command:
    #: `send`, `write`, `read` or `atomic`; None for the raw Ethernet tools.
    verb: str | None
    mode: str
    #: By long name. A flag's value is empty.
    options: dict[str, str]
    #: False where a script or a title only mentions the tool, so the options are unknown.
    typed: bool

    @property
    def op(self) -> str | None:
        if self.verb != "atomic":
            return self.verb or "send"
        if not self.typed:
            return None
        return "cas" if self.options.get("atomic_type", "").upper() == "CMP_AND_SWAP" else "faa"

    @property
    def banner(self) -> dict[str, str]:
        """What the banner would have said."""
        said = {_BANNER_SETTINGS[k]: v for k, v in self.options.items() if k in _BANNER_SETTINGS}
        return said if self.verb else {**said, "connection_type": "RawEth"}

    @property
    def hidden_settings(self) -> dict[str, str]:
        return {k: v or "ON" for k, v in self.options.items() if _HIDDEN_SETTINGS.fullmatch(k)}


def _read_options(words: list[str]) -> dict[str, str]:
    options = {}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        argument = "" if following.startswith("-") else following
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
            # What follows a flag is the server's address, not a value.
            takes_value = name in (*_SHORT_WITH_VALUE.values(), "output", "rate_units")
            options[name] = value or (argument if takes_value or argument.isdigit() else "")
        elif word.startswith("-"):
            rest = word[1:].lstrip(_OTHER_SHORT_FLAGS + "".join(_SHORT_FLAGS))
            flags = word[1 : len(word) - len(rest)]
            options.update((_SHORT_FLAGS[flag], "") for flag in flags if flag in _SHORT_FLAGS)
            if rest[:1] in _SHORT_WITH_VALUE:
                options[_SHORT_WITH_VALUE[rest[0]]] = rest[1:] or argument
    return options


def parse_command(line: str) -> Command | None:
    """The command on `line`, after any prompt or launcher. None if it names no perftest tool."""
    tool = TOOL.search(line)
    if not tool:
        return None
    words = [word.strip("'\"") for word in re.split(r"[|;&>]", line[tool.end() :])[0].split()]
    has_options = any(re.match(r"--?[A-Za-z]", word) for word in words)
    typed = has_options or (len(words) < 2 and bool(_PROMPT.search(line, 0, tool.start())))
    mode = "latency" if tool["measure"] == "lat" else "throughput"
    return Command(tool["verb"], mode, _read_options(words), typed)
