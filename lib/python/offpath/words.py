"""The fixed vocabulary, the same in code, flags, files and docs."""

import re

from offpath.errors import suggest

ROLES = ("client", "host", "soc", "baseline")
CARD_PATHS = ("client-host", "client-soc", "soc-host", "host-soc")
TRANSPORTS = ("shm", "tcp", "rdma", "rdma-ud", "doca-dma", "dpdk-eth", "emu-rdma", "emu-dma")
LOSSY_TRANSPORTS = ("rdma-ud", "dpdk-eth")
VERBS_TRANSPORTS = ("rdma", "rdma-ud")
DMA_TRANSPORTS = ("doca-dma", "emu-dma")
EMULATED_TRANSPORTS = ("emu-rdma", "emu-dma")
#: What stands in for each real transport on the emulated card.
STAND_INS = {"rdma": "emu-rdma", "doca-dma": "emu-dma"}
OPS = ("read", "write", "send", "cas", "faa")
MODES = ("latency", "throughput", "load")
TIMINGS = ("completion", "ping-pong")
KINDS = ("transfer", "compute", "accel", "app")
STATUSES = ("ok", "skipped", "failed")
SOURCES = ("measured", "emulated", "imported", "published")

_ROLE = re.compile(r"client|baseline|(host|soc)([2-9]|[1-9][0-9]+)?")


def parse_word(text: str, valid: tuple[str, ...]) -> str:
    """`text` as one of `valid`, whatever its letter case. Raises `ValueError`."""
    word = text.strip().lower()
    if word not in valid:
        raise ValueError(f'"{text}" is unknown. {suggest(word, valid)}')
    return word


def parse_role(text: str) -> str:
    role = text.strip().lower()
    if not _ROLE.fullmatch(role):
        raise ValueError(f'"{text}" is not a role. {suggest(role, (*ROLES, "host2", "soc2"))}')
    return role


def parse_path(text: str) -> str:
    roles = text.strip().lower().split("-")
    if len(roles) != 2 or roles[0] == roles[1]:
        raise ValueError(
            f'"{text}" is not two different roles, initiator first. {suggest(text, CARD_PATHS)}'
        )
    return "-".join(parse_role(role) for role in roles)


def is_inside_card(path: str) -> bool:
    """Whether it joins a host and its own SoC."""
    initiator, _, target = path.replace("soc", "host").partition("-")
    return initiator == target


def parse_transport(text: str) -> str:
    """Any well-formed name: readers accept transports that this version does not know."""
    name = text.strip().lower()
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
        raise ValueError(f'"{text}" is not a transport name. {suggest(name, TRANSPORTS)}')
    return name


def worker(path: str, op: str) -> str:
    """The role whose core does an op's work: a send's target, and otherwise the initiator."""
    return path.split("-")[op == "send"]
