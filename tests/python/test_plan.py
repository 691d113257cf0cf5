"""The planner's rules, on made-up results."""

import itertools
import random

import pytest

from offpath import provenance
from offpath.errors import OffpathError
from offpath_paths import plan_summary
from offpath_paths.plan import make_plan
from synthetic import point, quick_suite, write_results


@pytest.fixture
def plan_of(tmp_path):
    numbers = itertools.count()
    return lambda *points: make_plan(write_results(tmp_path / str(next(numbers)), points))


def ranges(plan):
    return [(a.transport, a.min_size_bytes, a.max_size_bytes) for a in plan.advice]


def sweep(transport, latencies, **columns):
    return [point(transport, size, p50_ns=ns, **columns) for size, ns in latencies.items()]


def test_a_crossover_splits_the_sizes_and_each_range_has_its_evidence(plan_of):
    plan = plan_of(
        *sweep("rdma", {8: 100, 64: 100, 4096: 900}, spread=0.02, inline_bytes=220, depth=1),
        *sweep("tcp", {8: 400, 64: 200, 4096: 300}, spread=0.04),
    )
    assert ranges(plan) == [("rdma", 8, 64), ("tcp", 4096, 4096)]
    evidence = plan.advice[0].evidence[0]
    assert (evidence.verdict, evidence.margin) == ("best", 4)
    chosen = evidence.chosen
    assert (chosen.value, chosen.spread, chosen.inline_bytes, chosen.depth) == (100, 0.02, 220, 1)
    assert (evidence.runner_up.transport, evidence.runner_up.value) == ("tcp", 400)
    assert "beats tcp on latency by 2.0x to 4.0x" in plan.advice[0].reasons[0]
    assert plan_summary.headline(plan) == ["For latency, use rdma from 8B to 64B and tcp at 4KiB."]


def test_a_lead_within_the_spread_is_a_tie_and_splits_nothing(plan_of):
    plan = plan_of(
        *sweep("rdma", {8: 105, 64: 100, 512: 105, 4096: 100}, spread=0.1),
        *sweep("tcp", {8: 100, 64: 200, 512: 100, 4096: 200}, spread=0.01),
    )
    assert ranges(plan) == [("rdma", 8, 4096)]
    assert [each.verdict for each in plan.advice[0].evidence] == ["tie", "best", "tie", "best"]
    assert "ties with tcp" in plan.advice[0].reasons[0]


def test_one_outlier_does_not_tie_transports_that_are_far_apart(plan_of):
    plan = plan_of(point("shm", p50_ns=300, spread=0.1), point("tcp", p50_ns=9000, spread=2))
    assert plan.advice[0].evidence[0].verdict == "best"


def test_without_repetitions_a_tiny_lead_is_a_tie(plan_of):
    advice = plan_of(point("rdma", p50_ns=100), point("tcp", p50_ns=101)).advice[0]
    assert advice.evidence[0].verdict == "tie"
    assert any("no repetitions" in reason for reason in advice.reasons)


def test_a_sole_candidate_is_said_to_be_one(plan_of):
    advice = plan_of(point("tcp", p50_ns=100)).advice[0]
    assert (advice.evidence[0].verdict, advice.evidence[0].margin) == ("only", None)
    assert "only candidate" in advice.reasons[0]


@pytest.mark.parametrize("lossy", ["rdma-ud", "rdma-uc", "dpdk-eth"])
def test_a_lossy_transport_is_mentioned_but_never_preferred(plan_of, lossy):
    plan = plan_of(*sweep(lossy, {8: 50, 64: 50}), *sweep("tcp", {64: 100}))
    assert ranges(plan) == [("tcp", 64, 64)]
    assert plan.advice[0].evidence[0].faster_lossy.transport == lossy
    assert f"{lossy} would be faster by 2.0x" in plan.advice[0].reasons[1]


def test_a_lossy_transport_alone_comes_with_a_warning(plan_of):
    plan = plan_of(point("rdma-ud", p50_ns=50))
    assert "may lose messages" in plan.advice[0].reasons[1]
    assert "may lose messages" in plan_summary.headline(plan)[0]


@pytest.mark.parametrize(
    "unfit", [{"bidirectional": True}, {"mix": "a"}, {"mode": "load"}, {"kind": "app"}]
)
def test_what_is_not_a_peak_alone_is_not_ranked(plan_of, unfit):
    plan = plan_of(point("tcp", ops_per_s=10), point("rdma", ops_per_s=1000, **unfit))
    assert ranges(plan) == [("tcp", 64, 64)]
    assert plan.notes[0].startswith("Not ranked: 1 point (")


def test_answered_sends_are_ranked_apart_from_one_way_sends(plan_of):
    plan = plan_of(
        point("tcp", op="send", ops_per_s=1000),
        point("rdma", op="send", ops_per_s=10, reply_bytes=64),
        point("shm", op="send", ops_per_s=5, reply_bytes=4096),
    )
    found = [(a.transport, a.answered, a.reply_bytes) for a in plan.advice]
    assert found == [("tcp", False, None), ("rdma", True, None), ("shm", True, 4096)]


def test_a_fixed_reply_stays_one_range_through_its_own_size(plan_of):
    plan = plan_of(*sweep("tcp", {8: 1, 64: 2, 512: 3}, op="send", reply_bytes=64))
    assert [(a.reply_bytes, len(a.evidence)) for a in plan.advice] == [(64, 3)]


@pytest.mark.parametrize(
    "elsewhere",
    [{"testbed": "other"}, {"source": "imported"}, {"device": "bluefield-2"}, {"target": "b"}],
)
def test_figures_from_elsewhere_get_their_own_advice(plan_of, elsewhere):
    here = point("tcp", p50_ns=100, testbed=None)
    plan = plan_of(here, point("rdma", p50_ns=10, **{"testbed": None, **elsewhere}))
    assert sorted(a.transport for a in plan.advice) == ["rdma", "tcp"]
    assert "their own advice" in plan.notes[0]
    assert len({job.origin for job in plan_summary.jobs(plan)}) == 2


def test_one_testbeds_devices_are_ranked_together_and_named(plan_of):
    plan = plan_of(point("tcp", p50_ns=100), point("rdma", p50_ns=10, device="bluefield-2"))
    assert ranges(plan) == [("rdma", 64, 64)]
    assert (plan.source, plan.device, plan.smartnic) == ("measured", "mixed", False)
    assert "bluefield-2 for rdma and loopback for tcp" in plan.advice[0].reasons[1]


def test_two_cards_under_one_testbed_name_are_kept_apart(plan_of):
    plan = plan_of(*(point("rdma", p50_ns=n, device=f"bluefield-{n}") for n in (2, 3)))
    assert [a.device for a in plan.advice] == ["bluefield-2", "bluefield-3"]
    assert plan.smartnic


def test_imported_rows_need_only_one_figure(plan_of):
    latency, throughput = plan_of(
        point("rdma", mean_ns=150),
        point("tcp", p50_ns=100, mean_ns=300),
        point("rdma", ops_per_s=100),
        point("tcp", bytes_per_s=3200),
    ).advice
    assert (latency.transport, latency.evidence[0].runner_up.metric) == ("rdma", "mean_ns")
    assert (throughput.evidence[0].chosen.value, throughput.evidence[0].margin) == (6400, 2)


def test_more_threads_must_earn_their_cores(plan_of):
    rates = {1: 100, 2: 195, 4: 200}
    scaling = (point("tcp", threads=n, ops_per_s=rate, spread=0.1) for n, rate in rates.items())
    advice = plan_of(*scaling, point("rdma", threads=1, ops_per_s=120, spread=0.1)).advice[0]
    assert advice.evidence[0].chosen.threads == 2
    assert "differ in threads at 64B: 2 for tcp and 1 for rdma" in advice.reasons[1]


def test_the_default_run_is_covered_and_says_what_it_is(plan_of):
    plan = plan_of(*quick_suite())
    assert ranges(plan) == [("shm", 8, 2**20)] * 24
    assert plan.notice.startswith("No SmartNIC took part")
    assert provenance.SHM_ONE_SIDED in plan.notes
    assert {a.op for a in plan.advice if provenance.SHM_ONE_SIDED in a.reasons} == {"read", "write"}


def test_results_without_figures_give_no_plan(plan_of):
    with pytest.raises(OffpathError, match="nothing to plan from"):
        plan_of(point(status="failed", reason="the agent died"))


def test_figures_that_cannot_be_ranked_give_a_plan_without_advice(plan_of):
    plan = plan_of(point(ops_per_s=0), point(p99_ns=5), point(p50_ns=5, path=None))
    assert (plan.advice, len(plan.notes)) == ([], 3)


@pytest.mark.parametrize("seed", range(20))
def test_ranges_are_never_beaten_and_are_as_few_as_can_be(plan_of, seed):
    rng = random.Random(seed)
    sizes, names = [2**n for n in range(6)], ("shm", "tcp", "rdma")
    ns = {(name, size): rng.uniform(100, 140) for name in names for size in sizes}
    plan = plan_of(*(point(name, size, 0.12, p50_ns=value) for (name, size), value in ns.items()))
    fit = [[n for n in names if ns[n, s] <= 1.12 * min(ns[m, s] for m in names)] for s in sizes]
    chosen = [(e.size_bytes, a.transport) for a in plan.advice for e in a.evidence]
    assert [size for size, _ in chosen] == sizes
    assert all(name in allowed for (_, name), allowed in zip(chosen, fit, strict=True))
    fewest = min(len(list(itertools.groupby(choice))) for choice in itertools.product(*fit))
    assert len(plan.advice) == fewest
