"""Whether a node can run compute and accel points."""

from offpath_bench.agent import Message
from offpath_bench.agent_location import MICRO
from offpath_bench.doctor.check import Check
from offpath_bench.micro import program
from offpath_bench.testbed import Node, Testbed


def check_micro(testbed: Testbed, node: Node, greeting: Message) -> Check | None:
    """For hosts and SoCs, where those points run by default."""
    if testbed.card or not node.role.startswith(("host", "soc")):
        return None
    found = program.find(node, greeting, testbed.timeout_s)
    if found.problem:
        text = f"compute and accel points are skipped: {found.problem}"
        return Check(MICRO, "note", text, program.remedy(node), needs_administrator=True)
    optional = (
        ("regex", program.REGEX_PACKAGES, "regex" in found.benchmarks),
        ("DPDK, so without a card's engines", "libdpdk-dev (22.11 or later)", found.has_dpdk),
    )
    if lacking := {part: packages for part, packages, has in optional if not has}:
        text = f"{found.path} was built without {' and '.join(lacking)}"
        remedy = program.remedy(node, " ".join(lacking.values()))
        return Check(MICRO, "note", text, remedy, needs_administrator=True)
    return Check(MICRO, "ok", f"{found.path}, with regex and DPDK")
