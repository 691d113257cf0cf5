"""A node's counters around a point, and which of them cast doubt on it."""

import re
from collections.abc import Mapping

from offpath.words import VERBS_TRANSPORTS
from offpath_bench.fleet import Fleet
from offpath_bench.outcome import Outcome
from offpath_bench.placement import data_path_nic
from offpath_bench.testbed import Node

Counters = dict[str, int]

#: By what they mean. The RDMA names are those of mlx5, then those of Soft-RoCE.
_TROUBLE = {
    "retransmissions": re.compile(
        r"rdma\.(out_of_sequence|duplicate_request|packet_seq_err|implied_nak_seq_err"
        r"|local_ack_timeout_err|rnr_nak_retry_err|roce_adp_retrans"
        r"|out_of_seq_request|rcvd_seq_err|completer_retry_err|rcvd_rnr_err)"
        r"|tcp\.retransmitted_segments"
    ),
    "pauses": re.compile(r"ethtool\.[rt]x_(pause_ctrl_phy|prio\d_pause)|rdma\.rp_cnp_handled"),
    "drops": re.compile(
        r"rdma\.out_of_buffer|port\.(port_xmit_discards|port_rcv_errors|link_downed)"
        r"|ethtool\.(rx_discards_phy|rx_out_of_buffer|rx_crc_errors_phy|rx_prio\d_buf_discard"
        r"|outbound_pci_buffer_overflow)|net\.(rx_missed_errors|rx_crc_errors|tx_dropped)"
    ),
}
#: Settings, gauges, and the thousands that are kept for single queues.
_IGNORED = re.compile(
    r"rdma\.lifespan|ethtool\.(outbound_pci_stalled_(rd|wr)|([rt]x|ch)(_queue)?[_-]?\d+[_.].*)"
)
#: The hardware keeps these in 32 bits, which wrap in under a minute at full rate.
_NARROW = re.compile(r"rdma\..*|pcie.*")


def read(fleet: Fleet, node: Node, transport: str) -> Counters:
    """Those of the NIC that carries the transport."""
    sources: dict[str, object] = {"tcp": transport == "tcp"}
    if transport in VERBS_TRANSPORTS:
        port = fleet.rdma_port(node)
        sources |= {name: port[name] for name in ("device", "port", "interface") if port[name]}
    elif transport != "doca-dma":
        machine = fleet.greetings[node.name]["machine"]
        if nic := data_path_nic(node, machine | {"rdma_devices": []}, by_address=True):
            sources["interface"] = nic["name"]
    counters: Counters = fleet.agent(node).call("reading counters", "counters", **sources)[
        "counters"
    ]
    return counters


def _kind_of(name: str) -> str | None:
    return next((kind for kind, names in _TROUBLE.items() if names.fullmatch(name)), None)


def changes(before: Counters, after: Counters) -> Counters:
    """Of those that rose, and of all that could show trouble. One that was reset is absent."""
    found = {}
    for name in sorted(before.keys() & after.keys()):
        rise = after[name] - before[name]
        if rise < 0 and before[name] < 2**32 and _NARROW.fullmatch(name):
            rise += 2**32
        if not _IGNORED.fullmatch(name) and (rise > 0 or (rise == 0 and _kind_of(name))):
            found[name] = rise
    return found


def doubts(by_node: Mapping[str, Counters]) -> list[str] | None:
    """A note for each kind of trouble. None if no counter could have shown any."""
    watched = [(node, name) for node, each in by_node.items() for name in each if _kind_of(name)]
    notes = [
        f"Suspect: {_kind_of(name)} on {node} ({name})."
        for node, name in watched
        if by_node[node][name]
    ]
    return notes if watched else None


def judge(outcome: Outcome, before: Mapping[str, Counters], after: Mapping[str, Counters]) -> None:
    """Adds to the outcome what the counters of each node show."""
    risen = {name: changes(before[name], after[name]) for name in before}
    if (notes := doubts(risen)) is not None:
        outcome.suspect = bool(notes)
        outcome.notes += notes
    if any(risen.values()):
        outcome.context["counters"] = risen
