"""The targets of `make peers`."""

import pytest

from command import ROOT


@pytest.mark.parametrize(("planned", "verdict"), [(5, "above 1: **missed**"), (6, "above 1")])
def test_the_store_s_plan_must_do_better_than_a_tie(monkeypatch, planned, verdict):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from peers import kvs_plan

    rates = {"plan": [planned] * 3, "host-read": [4] * 3, "soc-index-read": [5] * 3}
    verdicts = [each.run(3)[-1] for each in kvs_plan.against_singles("", rates)]
    assert verdicts == [verdict, "above 1"]
