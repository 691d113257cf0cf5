"""Made-up packets, capture files, and tshark's reading of them."""

import random
import struct
import subprocess
from ipaddress import IPv4Address
from typing import NamedTuple

KEY = "000102030405060708090a0b0c0d0e0f" + "a1a2a3a4"
_WORDS = (b"alpha ", b"beta ", b"gamma ", b"delta ", b"GET /index ", b"attack ")


class Packet(NamedTuple):
    source: str = "10.0.0.1"
    destination: str = "10.1.0.1"
    source_port: int = 40000
    destination_port: int = 40001
    protocol: int = 17
    payload: bytes = b"hello"
    tags: int = 0
    fragment: int = 0

    @property
    def frame(self):
        ports = struct.pack(">HH", self.source_port, self.destination_port)
        header = {
            17: ports + struct.pack(">HH", 8 + len(self.payload), 0),
            6: ports + struct.pack(">IIBBHI", 1, 0, 0x50, 0x08, 512, 0),
        }.get(self.protocol, b"")
        size = 20 + len(header) + len(self.payload)
        ip = struct.pack(">BBHHHBBH", 0x45, 0, size, 1, self.fragment, 64, self.protocol, 0)
        ip += IPv4Address(self.source).packed + IPv4Address(self.destination).packed
        ip = ip[:10] + struct.pack(">H", -sum(struct.unpack(">10H", ip)) % 0xFFFF) + ip[12:]
        link = bytes([2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2]) + b"\x81\0\0\7" * self.tags + b"\x08\0"
        return link + ip + header + self.payload


def traffic(count, seed=1):
    """Of 60 flows, one of them heavy."""
    draw = random.Random(seed)
    flows = [
        Packet(
            *(f"10.{side}.{draw.randrange(4)}.{draw.randrange(1, 9)}" for side in (0, 1)),
            *(draw.randrange(40000, 40008) for _ in range(2)),
            protocol=draw.choice((6, 17)),
            tags=draw.choice((0, 0, 1, 2)),
        )
        for _ in range(60)
    ]
    texts = (b"".join(draw.choices(_WORDS, k=draw.randrange(1, 150))) for _ in range(count))
    return [draw.choice((flows[0], draw.choice(flows)))._replace(payload=each) for each in texts]


def flawed():
    """By the reason for which each is counted."""
    whole = Packet().frame
    return {
        "truncated": whole[:30],
        "fragment": Packet(fragment=0x2000).frame,
        "not_ipv4": whole[:12] + b"\x86\xdd\x60" + bytes(39),
        "malformed": whole[:14] + b"\x43" + whole[15:],
        "too_long": Packet(payload=bytes(10_000)).frame,
    }


def write_capture(file, frames):
    records = (struct.pack("<4I", 1, n, len(f), len(f)) + f for n, f in enumerate(frames))
    file.write_bytes(struct.pack("<6I", 0xA1B2C3D4, 0x40002, 0, 0, 65535, 1) + b"".join(records))
    return file


def frames_in(file):
    """Of a pcap file."""
    data, at, frames = file.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16 : at + 16 + size])
        at += 16 + size
    return frames


def dissected(file, *fields, key=KEY):
    """For each packet, the innermost value of each field."""
    association = f'"IPv4","*","*","*","AES-GCM with 16 octet ICV [RFC4106]","0x{key}","NULL",""'
    options = (
        *(f"esp.enable_{each}:TRUE" for each in ("encryption_decode", "authentication_check")),
        *("ip.check_checksum:TRUE", "tcp.analyze_sequence_numbers:FALSE"),
        *[f"uat:esp_sa:{association}"] * bool(key),
    )
    words = [*(f"-o{each}" for each in options), *(f"-e{each}" for each in fields)]
    command = ["tshark", "-n", "-r", file, "-Tfields", "-Eoccurrence=l", *words]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [tuple(line.split("\t")) for line in printed.splitlines()]


def payloads_in(file, **options):
    found = dissected(file, "udp.payload", "tcp.payload", **options)
    return [bytes.fromhex("".join(each)) for each in found]
