"""Prints the table of docs/performance.md. A missed target is reported, and is not a failure."""

import argparse
import sys

from offpath.errors import OffpathError
from peers import (
    active,
    actors,
    harness,
    instructions,
    kvs_gateway,
    kvs_gets,
    kvs_memory,
    kvs_plan,
    perftest,
    plans,
    pool,
    replication,
    replication_plan,
    sockets,
    testpmd,
    ucx,
)
from peers.comparison import HEADER

GROUPS = {
    "shm": ucx.comparisons,
    "tcp": sockets.comparisons,
    "rdma": perftest.comparisons,
    "instructions": instructions.comparisons,
    "dpdk": testpmd.comparisons,
    "plans": plans.comparisons,
    "kvs-gets": kvs_gets.comparisons,
    "kvs-gateway": kvs_gateway.comparisons,
    "kvs-memory": kvs_memory.comparisons,
    "kvs-plan": kvs_plan.comparisons,
    "replication": replication.comparisons,
    "replication-plan": replication_plan.comparisons,
    "actors": actors.comparisons,
    "active": active.comparisons,
    "pool": pool.comparisons,
    "harness": harness.comparisons,
}


def _print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="peers", description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS)
    parser.add_argument("--rounds", type=int, default=11, choices=range(2, 100), metavar="N")
    options = parser.parse_args()
    print("No SmartNIC takes part in any of these.\n")
    _print_row(HEADER)
    _print_row(["---"] * len(HEADER))
    try:
        for group in options.only or GROUPS:
            for comparison in GROUPS[group]():
                _print_row(comparison.run(options.rounds))
    except OffpathError as error:
        sys.exit(f"peers: {error}")


if __name__ == "__main__":
    main()
