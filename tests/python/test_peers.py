"""The targets of `make peers`."""

import pytest

from command import ROOT


@pytest.mark.parametrize(("planned", "verdict"), [(5, "above 1: **missed**"), (6, "above 1")])
def test_the_store_s_plan_must_do_better_than_a_tie(monkeypatch, planned, verdict):
    monkeypatch.syspath_prepend(ROOT / "bench")
    from peers import kvs_plan

    rates = {"plan": [planned] * 3, "host-read": [5] * 3}
    monkeypatch.setattr(kvs_plan, "_rates", lambda: rates)
    assert [each.run(3)[-1] for each in kvs_plan.comparisons()] == [verdict] * 2
