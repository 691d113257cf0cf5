"""Says what carried a set of figures, so that none can pass for hardware that it is not."""

from collections.abc import Iterable, Mapping

_STAND_INS = {
    "loopback": "one machine, without a NIC",
    "nic-loopback": "one machine, looped through its NIC",
    "virtual": "a virtual network",
    "rxe": "Soft-RoCE",
    "qemu": "a QEMU guest's CPU",
    "model": "a timing model",
    "cpu": "an ordinary CPU",
    "unknown": "an unidentified device",
}
SHM_ONE_SIDED = "A one-sided op on shm is a local memory copy: it crosses no link."


def is_smartnic(source: str, device: str) -> bool:
    return source != "emulated" and device.startswith("bluefield")


def is_stand_in(device: str) -> bool:
    """Whether it is known to have none of a card's parts, not even modelled ones."""
    return device in ("loopback", "nic-loopback", "virtual", "rxe", "cpu", "qemu")


def notice(origins: Iterable[tuple[str, str]]) -> str:
    """The sentence that goes with figures from these (source, device) pairs."""
    pairs = sorted(set(origins))
    carriers = "; ".join(f"{source} on {_STAND_INS.get(name, name)}" for source, name in pairs)
    on_card = [is_smartnic(*pair) for pair in pairs]
    if not pairs:
        return "No SmartNIC took part."
    if all(on_card):
        return f"{carriers[0].upper()}{carriers[1:]}."
    if any(on_card):
        return f"Only some figures come from a SmartNIC: {carriers}."
    if any(device == "unknown" for _, device in pairs):
        return f"No SmartNIC is known to have taken part: {carriers}."
    return f"No SmartNIC took part: {carriers}."


def notice_for_rows(rows: Iterable[Mapping[str, object]]) -> str:
    """The same for the rows that have figures."""
    return notice((str(row["source"]), str(row["device"])) for row in rows if row["status"] == "ok")
