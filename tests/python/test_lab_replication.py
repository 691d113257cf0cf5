"""Replication over real verbs."""

import pytest

from command import offpath
from offpath.results import Results

pytestmark = pytest.mark.lab


def test_the_soc_and_the_host_each_carry_the_log_down_a_chain(lab, tmp_path):
    flags = "--testbed lab --mode throughput --size 100KiB --compression-ratio 4 --replicas 2"
    more = "--chunk-size 64KiB --repeat 1 --no-report"
    offpath(
        "app", "replication", *f"{flags} {more}".split(), "--out", tmp_path, env=lab.environment
    )
    # A point fails unless every replica's files are the primary's.
    rows = {row["alternative"]: row for row in Results(tmp_path).rows if row["status"] == "ok"}
    assert {(row["transport"], row["device"]) for row in rows.values()} == {("rdma", "rxe")}
    assert (
        rows["soc-rdma"]["served_by_soc_rdma"] > 0.99 < rows["host-direct"]["served_by_host_direct"]
    )
    assert rows["soc-rdma"]["compression_ratio"] == pytest.approx(4, rel=0.1)
