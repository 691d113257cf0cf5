"""Actors over real verbs."""

import pytest

from command import offpath
from offpath.results import Results

pytestmark = pytest.mark.lab


def test_transactions_run_on_the_soc_and_conserve_their_total(lab, tmp_path):
    flags = "--testbed lab --alternative soc --mode throughput --keys 200 --depth 8 --repeat 1"
    more = ("--duration", "500ms", "--no-report", "--out", tmp_path)
    offpath("app", "transactions", *flags.split(), *more, env=lab.environment)
    # The point fails unless the accounts add up.
    (row,) = Results(tmp_path).rows
    assert (row["status"], row["transport"], row["device"]) == ("ok", "rdma", "rxe")
    assert row["ops"] > 0 and row["served_by_soc"] > 0.5
