"""The flags that `offpath pool` and the packet applications share."""

import re
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

from offpath import units, words
from offpath.columns import parse_count
from offpath.tables import within
from offpath_bench.agent import Message
from offpath_bench.commands.options import Flags
from offpath_bench.pool.members import TRANSPORTS, Terms

_PORT = "port:"

TERMS_FLAGS = {
    "nodes": "Names from the testbed, with commas. Default: its SoCs if it has several, else all.",
    "cores": "Of each node. Default: its cpus in the testbed, or its share of its machine's.",
    "transport": "Between cores: rdma, shm or tcp. Default: the first that joins all nodes.",
    "patience": "A replica that is silent for so long is given up. Default: 150ms.",
}
TRAFFIC_FLAGS = {
    "input": "A pcap or pcapng file on the gateway's node, or port:DEVICE for a DPDK port. "
    "Default: generated UDP.",
    "output": "A new file there, pcapng if its name ends so, or port:DEVICE. Default: none.",
    "rate": "Packets per second to take from a file or to generate. Default: all that it can.",
    "size": "Of a generated frame. Default: 512B.",
}
REPLICAS_HELP = "STAGE=COUNT, with commas: so many cores for a stage. 0 keeps it on the gateway."
parse_size = within(60, 9216, units.parse_size, "60B to 9KiB")
parse_rate = within(1, 1e9, units.parse_rate, "1/s to 1G/s")


def parse_counts(text: str) -> dict[str, int]:
    """`a=1,b=2`."""
    pairs = [re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*(\d{1,6})\s*", each) for each in text.split(",")]
    if not all(pairs):
        raise ValueError(f'"{text}" is not as in NAME=2,OTHER=1')
    return {each[1]: int(each[2]) for each in pairs if each}


def terms_in(flags: Flags) -> Terms:
    names = flags.value_or(
        "nodes", lambda text: [each.strip() for each in text.split(",")], list[str]()
    )
    patience = within(1e7, 60e9, units.parse_duration, "10ms to 1min")
    return Terms(
        nodes=list(dict.fromkeys(names)),
        cores=flags.value("cores", within(1, 256, parse_count, "1 to 256")),
        transport=flags.value("transport", partial(words.parse_word, valid=TRANSPORTS)),
        patience_ns=round(flags.value_or("patience", patience, Terms().patience_ns)),
    )


def _parse_listener(text: str) -> Message:
    address, _, port = text.strip().rpartition(":")
    number = within(0, 65535, parse_count, "a port")(port)
    return {"kind": "socket", "name": str(IPv4Address(address or "127.0.0.1")), "port": number}


def traffic_in(flags: Flags, is_local: bool) -> tuple[Message, Message]:
    """The input and the output, as a node takes them."""

    def parse_end(text: str) -> Message:
        if text.startswith(_PORT):
            return {"kind": "port", "name": text.removeprefix(_PORT)}
        if not is_local and not Path(text).is_absolute():
            raise ValueError("give the file's full path on the gateway's node")
        return {"kind": "file", "name": str(Path(text).absolute())}

    source = flags.value("listen", _parse_listener) or flags.value("input", parse_end)
    source = source or {"kind": "generated", "size_bytes": flags.value_or("size", parse_size, 512)}
    fitting = {"generated": {"size", "rate", "output"}, "file": {"input", "rate", "output"}}
    fitting |= {"port": {"input", "output"}, "socket": set()}
    for key in sorted(flags.content.keys() & TRAFFIC_FLAGS.keys() - fitting[source["kind"]]):
        flags.refuse(key, f"it does not go with a {source['kind']} as the input")
    if rate := flags.value("rate", parse_rate):
        source["packets_per_s"] = rate
    return source, flags.value_or("output", parse_end, {"kind": "none"})
