"""The lines above perftest's table: the test's name, its settings and the two addresses."""

import re
from ipaddress import IPv6Address

from offpath_bench.importers.perftest.report import Address, Report, plain_test_name, setting_name

_TEST_NAME = re.compile(
    r"(?:Send|RDMA[_ ]Write|RDMA[_ ]Read|Read Req|Atomic)(?:_imm)?"
    r"(?: CMP_AND_SWAP| FETCH_AND_ADD)?"
    r"(?: Bidirectional| Post List| BW| Latency| forwarding| Multicast| -)* Test"
)
# Padding before the colon sets a setting apart from a stray message; one name is too long for it.
_SETTING = re.compile(r"\s*([A-Za-z][\w*. -]{0,40}?(?= :)|PCIe relax order) ?: (\S+)")
_OLD_INLINE = re.compile(r"Inline data is used up to (\d+) bytes")
_ADDRESS = re.compile(r"(local|remote) address: LID (\w+),? QPN (\w+),? PSN (\w+)")
_GID = re.compile(r"GID: ((?:\d{1,3}:){15}\d{1,3})")


def parse_test_name(line: str) -> str | None:
    return plain_test_name(line) if _TEST_NAME.fullmatch(line) else None


def read_settings(report: Report, line: str) -> bool:
    """Adds the one or two settings on `line` to `report`, and says whether there were any."""
    if line.startswith("Test with events"):
        report.banner["test_with_events"] = "ON"
        return True
    if inline := _OLD_INLINE.match(line):
        report.banner["max_inline_data"] = inline[1]
        return True
    position = 0
    while found := _SETTING.match(line, position):
        report.banner[setting_name(found[1])] = found[2].removesuffix("[B]")
        position = found.end()
    return position > 0


def _readable_gid(printed: str) -> str:
    octets = [int(octet) for octet in printed.split(":")]
    if max(octets) > 255:
        return printed
    address = IPv6Address(bytes(octets))
    return str(address.ipv4_mapped or address)


def read_address(report: Report, line: str) -> bool:
    """Adds the address or GID on `line` to `report`, and says whether there was one."""
    if found := _ADDRESS.match(line):
        addresses = report.local if found[1] == "local" else report.remote
        addresses.append(Address(f"{found[3]}/{found[4]}", f"LID {found[2]}"))
        return True
    if gid := _GID.fullmatch(line):
        # A GID follows its address, and the remote addresses follow the local ones or alternate.
        for addresses in (report.remote, report.local):
            if addresses and addresses[-1].port.startswith("LID"):
                addresses[-1] = addresses[-1]._replace(port=_readable_gid(gid[1]))
                break
        return True
    return False
