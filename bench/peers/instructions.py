"""Instructions per 8 B write of the agent and of ib_write_bw, on a device that takes no time.

Each runs twice under callgrind, for different lengths, so that set-up cancels out. The device's
own instructions are left out of both.
"""

import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from offpath_bench.agent import Agent
from offpath_bench.request import with_defaults
from offpath_bench.testbed import Node
from peers.comparison import Comparison
from peers.programs import OFFPATH, client_output, free_port, output_of

_DEPTH = 128
#: As perftest signals, by batch.
_SIGNAL_EVERY = {1: 100, 16: 16}


def _counting(device: Path, profile: Path) -> list[str]:
    tool = ["valgrind", "-q", "--tool=callgrind", "--compress-strings=no"]
    return ["env", f"LD_PRELOAD={device}", *tool, f"--callgrind-out-file={profile}"]


def _instructions(device: Path, profile: Path) -> int:
    total, counted, inclusive = 0, True, False
    for line in profile.read_text().splitlines():
        if line.startswith("ob="):
            counted = line != f"ob={device}"
        elif (cost := re.fullmatch(r"[-+*\d]\S* (\d+)", line)) and counted and not inclusive:
            total += int(cost[1])
        # The line after a call has the cost of the callee, which is also listed for itself.
        inclusive = line.startswith("calls=")
    return total


def _agent(batch: int, device: Path, profile: Path, length: int) -> int:
    """One agent is both ends. Nothing is verified, since no byte moves."""
    command = f'exec {" ".join(_counting(device, profile))} "{OFFPATH}-agent"'
    agent = Agent(Node("both", "client", launcher=("sh", "-c", f"read -r _; {command}")), 120)
    try:
        agent.await_greeting()
        call = partial(agent.call, "counting")
        shape = {"transport": "rdma", "threads": 1, "queue_pairs": 1, "queue_depth": 2 * _DEPTH}
        shape |= {"receive_depth": 1, "receive_bytes": 0, "inline_bytes": 0, "cpus": []}
        offers = call("open", link=0, **shape)["blobs"]
        call("complete", link=0, answers=call("open", link=1, offers=offers, **shape)["blobs"])
        asked = {"op": "write", "mode": "throughput", "size_bytes": 8, "depth": _DEPTH}
        asked |= {
            "batch": batch,
            "signal_every": _SIGNAL_EVERY[batch],
            "duration_ns": length * 10**9,
        }
        point = with_defaults(asked) | {"spin": True, "lossy": False, "seed": 1}
        point |= {"patience_ns": 10**11}
        regions = call("serve", link=0, point=point, cpus=[])["regions"]
        call("prepare", link=1, point=point, cpus=[], regions=regions)
        call("start", link=1, held=False)
        return int(call("collect", link=1)["threads"][0]["issued"])
    finally:
        agent.stop(grace_s=60)


def _perftest(batch: int, device: Path, profile: Path, length: int) -> int:
    port, writes = free_port(), length * 320_000
    flags = f"-s 8 -n {writes} -t {_DEPTH} -l {batch} -Q {_SIGNAL_EVERY[batch]} -I 0 -p {port}"
    program = ["ib_write_bw", "-F", "-N", "--use_old_post_send", *flags.split()]
    server = ["env", f"LD_PRELOAD={device}", *program]
    client_output(server, [*_counting(device, profile), *program, "127.0.0.1"], port)
    return writes


def _per_write(run: Callable[[int, Path, Path, int], int], batch: int, device: Path) -> float:
    profile = device.with_name("profile")
    (few, few_cost), (many, many_cost) = (
        (run(batch, device, profile, length), _instructions(device, profile)) for length in (1, 5)
    )
    return (many_cost - few_cost) / (many - few)


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        device = Path(folder, "instant.so")
        source = Path(__file__).with_name("instant_verbs.cpp")
        output_of("g++", "-std=c++20", "-O1", "-shared", "-fPIC", source, "-o", device)
        for batch, peer, theirs in (
            (1, "ib_write_bw", partial(_per_write, _perftest, 1, device)),
            (16, "Budget", lambda: 70.0),
        ):
            yield Comparison(
                f"`rdma` 8 B write, instructions, batch {batch}, instant device",
                peer,
                partial(_per_write, _agent, batch, device),
                theirs,
                "{:.1f}".format,
                at_most=1,
                rounds=2,
            )
