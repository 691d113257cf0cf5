"""How long a core may spend on each packet before a link outruns it."""

#: Ethernet's preamble, and the gap between frames.
WIRE_OVERHEAD_BYTES = 20


def headroom(
    echo_ns: float, size_bytes: int, cores: int, link_bytes_per_s: float
) -> dict[str, float]:
    """`echo_ns` is one core's time for a packet, while all the cores are at work."""
    gap_ns = 1e9 * (size_bytes + WIRE_OVERHEAD_BYTES) / link_bytes_per_s
    budget_ns = cores * gap_ns
    return {
        "budget_ns": budget_ns,
        "headroom_ns": max(budget_ns - echo_ns, 0),
        "cores_needed": echo_ns / gap_ns,
    }
