"""A packet pipeline over real verbs."""

import pytest

from command import offpath
from offpath.results import Results

pytestmark = pytest.mark.lab


def test_a_stage_with_flow_states_runs_on_another_guest(lab, tmp_path):
    flags = "--testbed lab --nodes client,host --cores 1 --patience 1min --size 64B --rate 500"
    more = ("--alternative", "pool", "--replicas", "count=1", "--repeat", 1, "--out", tmp_path)
    offpath("app", "flow-monitor", *flags.split(), *more, "--no-report", env=lab.environment)
    (row,) = Results(tmp_path).rows
    assert (row["status"], row["transport"], row["device"]) == ("ok", "rdma", "rxe")
    assert (row["pool_cores"], row["lost_packets"]) == (2, 0) and row["ops_per_s"] > 0
