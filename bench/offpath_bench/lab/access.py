"""How the guests of a running lab are reached."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from offpath.errors import InputError, suggest

GUESTS = ("client", "server")
VARIABLE = "OFFPATH_LAB"


def guest_number(guest: str) -> int:
    if guest not in GUESTS:
        raise InputError(f'the lab has no guest "{guest}". {suggest(guest, GUESTS)}')
    return GUESTS.index(guest) + 1


@dataclass(frozen=True)
class Lab:
    #: Holds the keys, `ssh_config` and each guest's console log while the lab runs.
    directory: Path

    def launcher(self, guest: str) -> list[str]:
        """An ssh command prefix. The guest's shell splits what follows, so quote it."""
        guest_number(guest)
        return ["ssh", "-F", str(self.ssh_config), guest]

    def address(self, guest: str) -> str:
        """The guest's data-path address, on which `rxe0` sits."""
        return f"192.0.2.{guest_number(guest)}"

    @property
    def environment(self) -> dict[str, str]:
        """The variables with which `boot` attaches to this lab, in any process."""
        return {VARIABLE: str(self.directory)}

    @property
    def ssh_config(self) -> Path:
        return self.directory / "ssh_config"

    @property
    def identity(self) -> Path:
        return self.directory / "identity"


def write_ssh_config(lab: Lab, ports: Mapping[str, int]) -> None:
    identity = str(lab.identity).replace("%", "%%")
    # The host key is not checked, since it is new at each boot and the port is on loopback.
    shared = f"""\
HostName 127.0.0.1
User root
IdentityFile "{identity}"
IdentitiesOnly yes
IdentityAgent none
BatchMode yes
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
LogLevel ERROR
ConnectTimeout 60
"""
    hosts = "".join(f"Host {guest}\n  Port {port}\n" for guest, port in ports.items())
    lab.ssh_config.write_text(shared + hosts, encoding="utf-8")
