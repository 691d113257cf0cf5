"""A transfer point as it was asked for, and the defaults that complete it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from offpath import words
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.records import fingerprint
from offpath.units import format_size

Parameters = dict[str, Any]

#: As a number of threads: as many as have a core.
AUTO = "auto"
ATOMIC_BYTES = 8
MAX_IN_FLIGHT = 8192
#: Between one thread's batches in load mode. A window is lengthened by up to one such gap.
MAX_GAP_NS = 10**10
_DEFAULT_DURATION_NS = 200_000_000
_DEFAULT_RANGE = 64 * 2**10
_BYTES_IN_FLIGHT = 8 * 2**20
_DEEPEST_DEFAULT = 128
_LAZY_UP_TO_BYTES = 8 * 2**10


@dataclass(frozen=True)
class Request:
    #: Only those that were given and that apply, by column.
    asked: Parameters
    label: str | None = None
    mix: str | None = None

    @cached_property
    def id(self) -> str:
        return fingerprint({**self.asked, "label": self.label, "mix": self.mix})

    @cached_property
    def effect(self) -> str:
        """The same whether or not a default was spelt out."""
        return fingerprint({**self.parameters, "label": self.label})

    @property
    def planned_ns(self) -> int:
        return int(self.parameters["warmup_ns"] + self.parameters["duration_ns"])

    @cached_property
    def parameters(self) -> Parameters:
        """With every default that does not depend on the device."""
        return with_defaults(self.asked)

    def __str__(self) -> str:
        names = (self.asked[column] for column in ("path", "transport", "op", "mode"))
        return f"{' '.join(names)} {format_size(self.asked['size_bytes'])}"


def inapplicable(asked: Mapping[str, Any]) -> dict[str, str]:
    """The given parameters that mean nothing for this op and mode, each with the reason."""
    op, mode = asked["op"], asked["mode"]
    reasons = {}
    if op == "send":
        reasons["range_bytes"] = "a send has no remote address"
    else:
        reasons["reply_bytes"] = "only a send is answered"
    if op not in ("read", "write") or mode == "latency":
        reasons["segment_bytes"] = "only reads and writes are segmented, and not in latency mode"
    if op not in ("write", "send"):
        reasons["inline_bytes"] = "only a write or send can be inlined"
    if asked.get("transport", "rdma") not in words.VERBS_TRANSPORTS:
        reasons |= dict.fromkeys(("inline_bytes", "signal_every"), "only RDMA has work requests")
    if not str(asked.get("path", "client")).startswith("client"):
        reasons["clients"] = "only clients come in numbers"
    if mode == "latency":
        reasons |= dict.fromkeys(("depth", "batch"), "latency mode has one op in flight")
    if mode != "throughput" and op != "send":
        reasons["signal_every"] = f"in {mode} mode every {op} is timed by its own completion"
    if mode != "load" and op != "send":
        reasons["work_ns"] = "an initiator works only in load mode"
    if mode != "load":
        reasons |= dict.fromkeys(("rate_per_s", "load_share"), "only load mode has a set rate")
    return {column: reason for column, reason in reasons.items() if column in asked}


def request_for(asked: Parameters, label: str | None) -> Request:
    """Without the parameters that do not apply."""
    dropped = set(inapplicable(asked))
    if asked.get("segment_bytes", 0) >= asked["size_bytes"]:
        dropped.add("segment_bytes")
    return Request({k: v for k, v in asked.items() if k not in dropped}, label)


def as_issued(point: Parameters) -> Parameters:
    """A segmented point as the stream of pieces that it is."""
    issued = point | {"size_bytes": point.get("segment_bytes", point["size_bytes"])}
    if "rate_per_s" in point:
        issued["rate_per_s"] *= point["size_bytes"] // issued["size_bytes"]
    if "work_ns" in point:
        issued["work_ns"] //= point["size_bytes"] // issued["size_bytes"]
    return issued


def _default_signal_every(point: Parameters) -> int:
    """The longest interval, up to a quarter of the depth, that keeps step with the batch."""
    answered = "reply_bytes" in point
    small = as_issued(point)["size_bytes"] <= _LAZY_UP_TO_BYTES
    if not small or not (answered or point["mode"] == "throughput"):
        return 1
    batch: int = point["batch"]
    most = 16 if answered else min(max(point["depth"] // 4, 1), 64)
    return max(most // batch, 1) * batch


def with_defaults(asked: Mapping[str, Any]) -> Parameters:
    point = dict(asked)
    op, mode, size = point["op"], point["mode"], point["size_bytes"]
    if op != "send":
        point.setdefault("range_bytes", max(size, _DEFAULT_RANGE))
    elif mode != "throughput":
        point.setdefault("reply_bytes", size)
    for column in ("threads", "queue_pairs", "batch"):
        point.setdefault(column, 1)
    fitting = _BYTES_IN_FLIGHT // max(point.get("segment_bytes", size), point.get("reply_bytes", 0))
    deepest = min(_DEEPEST_DEFAULT, MAX_IN_FLIGHT // point["queue_pairs"])
    depth = max(min(fitting, deepest), 2 * point["batch"], point.get("signal_every", 1))
    point.setdefault("depth", 1 if mode == "latency" else depth)
    point.setdefault("signal_every", _default_signal_every(point))
    point.setdefault("duration_ns", _DEFAULT_DURATION_NS)
    point.setdefault("warmup_ns", min(point["duration_ns"] // 4, 10**9))
    point["bidirectional"] = False
    point["timing"] = "ping-pong" if "reply_bytes" in point else "completion"
    return {column: point[column] for column in PARAMETER_BY_COLUMN if column in point}


def threads_of(point: Parameters) -> int:
    """Over all its initiators."""
    return int(point["threads"] * point.get("clients", 1))


def contradiction(point: Parameters) -> str | None:
    """Why no transport could run these complete parameters, if none could."""
    size, depth, batch, every = (point[c] for c in ("size_bytes", "depth", "batch", "signal_every"))
    if point["op"] in ("cas", "faa") and size != ATOMIC_BYTES:
        return f"{point['op']} works on 8B, not {format_size(size)}"
    if point.get("range_bytes", size) < size:
        return f"the range, {format_size(point['range_bytes'])}, is smaller than the size"
    if size % point.get("segment_bytes", size):
        return f"segments of {format_size(point['segment_bytes'])} do not divide the size"
    if batch > depth:
        return f"a batch of {batch} does not fit a depth of {depth}"
    if max(batch, every) % min(batch, every):
        return f"of batch ({batch}) and signal_every ({every}), one must divide the other"
    if every > depth and "reply_bytes" not in point:
        return f"signalling every {every} ops would stall a depth of {depth}"
    if threads_of(point) * batch * 1e9 / point.get("rate_per_s", math.inf) > MAX_GAP_NS:
        return "at this rate a thread would post a batch less than once in 10s"
    if depth * point["queue_pairs"] > MAX_IN_FLIGHT:
        return f"depth times queue_pairs is limited to {MAX_IN_FLIGHT:,}"
    return None
