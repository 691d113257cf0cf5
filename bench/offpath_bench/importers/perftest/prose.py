"""Sorts the lines of a log that hold no figures: errors, chatter and people's titles."""

import re

from offpath_bench.importers.perftest.command_line import TOOL

_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b]*\x07)")
_CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_LINE_PREFIX = re.compile(rf"(?:\[?{_CLOCK}\]?(?:\s|$)|>+(?:\s|$))")

_ERROR = re.compile(
    r"(?:[\w./-]+: ){0,3}(?:"
    r"(?:couldn.t|could not|can.t|cannot|unable to|failed|problems? (?:with|in))\b"
    r"|error(?::| occurred| opening| when)|completion with |bad (?:wc status|event)"
    r"|unexpected cm event|did not (?:detect|get)|received \d+ times|poll .*(?:failed|error)"
    r"|(?:function )?[\w()]*[_)]\w* failed|.*exited with error|ib device \S+ not found"
    r"|no ib devices|port number \d+ state is|command not found"
    r"|.*(?:segmentation fault|core dumped)|(?:killed|terminated|aborted)$)",
    re.IGNORECASE,
)
#: Errors that no other program words this way, so they alone mark a file as perftest's.
_OWN_ERROR = re.compile(
    r"unable to (?:init the socket|find the infiniband|perform rdma_|create the resources)"
    r"|couldn.t (?:allocate mr|create ib resources|get context for|read remote address)"
    r"|completion with error at|parser function exited|unexpected cm event"
    r"|failed to exchange data between|did not detect devices",
    re.IGNORECASE,
)
_LATE_ERROR = re.compile(
    r"destroy|dealloc|deregister|disconnect|close|validation|below .*limit", re.IGNORECASE
)
_CHATTER = re.compile(
    r"conflicting cpu freq|(?:\w+: )?warning\b|disabling |device not recognized|changing |setting "
    r"|max (?:msg|message) size|min msg size|requested mtu|test integrity|perftest doesn"
    r"|unable to validata|warm up not|skipping$|scatter2cqe|multicast runs|out_reads is"
    r"|ooo_recv_wrs|waiting for client|please run the same|client closed|trying to close"
    r"|correlation coeff|if device exists|[sr]cnt=|\w+_keys: |\w*counters/\S+=|validation: "
    r"|\[host_memory\]|\[pid = |(?:initializing|creating|destroying current|listing all) cuda"
    r"|cuda device|picking (?:device|gpu)|making it the current|finding pcie bus|cumemalloc"
    r"|(?:allocated|deallocating(?: rx)?) gpu buffer|using dma-buf|calling ibv_|mac attached"
    r"|spec_info|[|`]|\^c|\d+\.\d\d$|(?:real|user|sys)\s+\d|\S+@\S+.*[$#]$",
    re.IGNORECASE,
)
#: What a script prints to show its progress: a counter, the size, the tool or the time.
_PROGRESS = re.compile(
    r"\b(?:iteration|iter|run|repetition|repeat|rep|trial|round)\W{0,3}\d+(?: ?(?:of|/) ?\d+)?"
    r"|\bsize\W{0,3}\d+ ?(?:bytes?|[kmg]?i?b?)\b|\b\d+ ?bytes?\b"
    rf"|\b(?:mon|tue|wed|thu|fri|sat|sun) .{{0,16}}{_CLOCK}.{{0,16}}$|{_CLOCK}|{TOOL.pattern}",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"\b(?:run|running|test|testing|type|message|msg|start|starting|started|done|finished|"
    r"completed?|passed|ok|with|for|at)\b|[\W_]",
    re.IGNORECASE,
)
_MAX_LINE = 1000


def clean(line: str) -> str:
    """`line` with single spaces, and without colours, a time stamp or a mail's quote marks."""
    line = " ".join(_COLOUR.sub("", line[:_MAX_LINE]).replace("\N{BYTE ORDER MARK}", "").split())
    prefix = _LINE_PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


def is_error(line: str) -> bool:
    harmless = _CHATTER.match(line) and not re.match(r"\w+_keys: Could|VALIDATION: [EF]", line)
    return bool(_ERROR.match(line)) and not harmless


def is_own_error(line: str) -> bool:
    return bool(_OWN_ERROR.search(line))


def is_late_error(line: str) -> bool:
    """Whether an error is one that perftest prints after closing its table."""
    return bool(_LATE_ERROR.search(line))


def is_chatter(line: str) -> bool:
    return bool(_CHATTER.match(line))


def as_title(line: str) -> str | None:
    """`line` without its decoration, or None if it says nothing that could tell runs apart."""
    if not _FILLER.sub("", _PROGRESS.sub("", line)):
        return None
    return line.strip("#=*-~ ").removesuffix(":").rstrip()
