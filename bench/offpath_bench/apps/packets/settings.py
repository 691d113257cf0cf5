"""Each application's flags, and the settings that its pipeline takes."""

import logging
import re
import secrets
from ipaddress import IPv4Address
from pathlib import Path

from offpath.columns import parse_count
from offpath.tables import Table, within
from offpath_bench.apps.packets import firewall_rules, snort_rules
from offpath_bench.importers.input_file import UnreadableError, read_text

_log = logging.getLogger(__name__)
_MOST_SERVERS = 200

FLAGS = {
    "firewall": {"rules": "firewall, ids: the file of rules."},
    "ids": {"rules": "firewall, ids: the file of rules."},
    "ipcomp": {},
    "ipsec": {
        "key_file": "ipsec: 20 or 36 bytes in hexadecimal, the AES key and then its salt.",
        "tunnel": "ipsec: the outer addresses, as SOURCE,DESTINATION.",
        "spi": "ipsec: 256 or more. Default: 256.",
        "first_sequence": "ipsec: to go on where an earlier run stopped. Default: 1.",
    },
    "flow-monitor": {
        "top": "flow-monitor: flows to report, by their packets. Default: 10.",
        "most_flows": "flow-monitor: flows to have room for. Default: 65,536.",
    },
    "load-balancer": {"servers": "load-balancer: ADDRESS:PORT of each, with commas between."},
}
#: What only a benchmark may do without.
NEEDED = {
    "firewall": ("rules",),
    "ids": ("rules",),
    "ipsec": ("key_file", "tunnel"),
    "load-balancer": ("servers",),
}


def _read_key(file: Path) -> bytes:
    text = re.sub(r"^0[xX]|[\s:]", "", read_text(file, 100, strict=False).strip())
    if not re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{72}", text):
        raise UnreadableError(
            file, "it must hold 40 or 72 hexadecimal digits: the key, then 8 of salt"
        )
    return bytes.fromhex(text)


def _parse_tunnel(text: str) -> list[int]:
    ends = [int(IPv4Address(each.strip())) for each in text.split(",")]
    if len(ends) != 2:
        raise ValueError("give two IPv4 addresses, with a comma between them")
    return ends


def _parse_servers(text: str) -> str:
    found = [re.fullmatch(r"([\d.]+):(\d{1,5})", each.strip()) for each in text.split(",")]
    servers = [
        f"{IPv4Address(each[1])} {int(each[2])}"
        for each in found
        if each and 0 < int(each[2]) < 2**16
    ]
    if len(servers) != len(found) or len(servers) > _MOST_SERVERS:
        raise ValueError(
            f"give up to {_MOST_SERVERS} of ADDRESS:PORT, by IPv4, with commas between"
        )
    return " ".join(servers)


def _ipsec(flags: Table) -> dict[str, str]:
    def number(text: str) -> int:
        return int(text, 16) if text.lower().startswith("0x") else parse_count(text)

    file = flags.value("key_file", Path)
    words = (
        flags.value("spi", within(256, 2**32 - 1, number, "256 to 2^32 - 1")) or 256,
        *(flags.value("tunnel", _parse_tunnel) or _parse_tunnel("198.18.0.1,198.19.0.1")),
        flags.value("first_sequence", within(1, 2**32 - 1, number, "1 to 2^32 - 1")) or 1,
    )
    key = _read_key(file) if file else secrets.token_bytes(20)
    return {"key": " ".join(map(str, key)), "tunnel": " ".join(map(str, words))}


def _ids(file: Path | None) -> str:
    found = snort_rules.read_rules(file) if file else snort_rules.built_in_rules()
    for warning in found.warnings:
        _log.warning("%s: %s", file, warning)
    return "\n".join(found.rules)


def settings_of(pipeline: str, flags: Table) -> dict[str, str]:
    """What is not given is made up, as for a benchmark."""
    file = flags.value("rules", Path)
    if pipeline == "firewall":
        return {
            "rules": firewall_rules.read_rules(file) if file else firewall_rules.built_in_rules()
        }
    if pipeline == "ids":
        return {"rules": _ids(file)}
    if pipeline == "ipsec":
        return _ipsec(flags)
    given = {
        "top": flags.value("top", within(1, 1000, parse_count, "1 to 1,000")),
        "flows": flags.value("most_flows", within(1, 2**24, parse_count, "1 to 2^24")),
        "servers": flags.value("servers", _parse_servers),
    }
    return {name: str(value) for name, value in given.items() if value}
