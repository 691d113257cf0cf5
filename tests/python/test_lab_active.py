"""Active messages over real verbs."""

import pytest

from command import offpath
from offpath.results import Results

pytestmark = pytest.mark.lab


def test_the_hash_table_runs_on_the_soc_and_on_the_client(lab, tmp_path):
    flags = "--testbed lab --alternative soc,client --mode throughput --keys 200 --write-ratio 20%"
    more = ("--depth", 8, "--repeat", 1, "--no-report", "--out", tmp_path)
    offpath("app", "hash-table", *flags.split(), *more, env=lab.environment)
    # A point fails if any answer is wrong. Puts go on to the host, for their atomics.
    for row in Results(tmp_path).rows:
        assert (row["status"], row["transport"], row["device"]) == ("ok", "rdma", "rxe")
        assert row[f"served_by_{row['alternative']}"] > 0.5 > row["not_found_share"]
