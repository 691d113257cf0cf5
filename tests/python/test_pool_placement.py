"""The placement of a pipeline's stages."""

import itertools
import random
from dataclasses import replace

import pytest

from offpath_paths.pool_placement import Costs, Demand, Placer, replication


def demand_on(costs, **more):
    return Demand("a", 20, costs, **more)


def test_slow_stages_are_replicated_to_keep_up_with_the_shortest():
    assert replication([30, 25, 10, 40, 20]) == [3, 3, 1, 2, 1]
    assert replication([1, 2, 3]) == [1, 1, 1]


def test_only_the_slow_stage_leaves_and_goes_to_the_nearest_of_the_fastest():
    usual = Costs([50, 2000, 30], 40, 5000)
    costs = {"a": usual, "far": usual._replace(round_trip_ns=9000), "near": usual}
    free = {"a": [1], "far": [0, 1], "near": [0, 1]}
    placer = Placer(demand_on(costs), free)
    assert placer.place(1e5) == ((), (), ())
    assert placer.place(1e6) == ((), (("a", 1), ("near", 0), ("near", 1)), ())
    costs["far"] = Costs([50, 300, 30], 40, 9000)
    assert Placer(demand_on(costs), free).place(1e6) == ((), (("far", 0),), ())


def test_a_fast_node_is_passed_over_if_the_gateway_lacks_the_time_for_its_hop():
    costs = {"a": Costs([2000], 400, 5000), "b": Costs([100], 900, 5000)}
    assert Placer(demand_on(costs), {"a": range(7), "b": [0]}).best_per_s() == pytest.approx(
        0.85e9 / 420, rel=1e-3
    )


def test_replicas_stay_where_they_are():
    demand = demand_on(dict.fromkeys("ab", Costs([2000], 40, 5000)))
    current = ((("b", 3), ("b", 1)),)
    assert Placer(demand, {"a": [1, 2]}, current).place(1e6) == ((*current[0], ("a", 1)),)


def test_a_core_passes_from_one_stage_to_another_if_none_is_free():
    demand = demand_on({"a": Costs([900, 900], 40, 5000)}, pinned={0: 1, 1: 2})
    one, two, three = (("a", core) for core in (1, 2, 3))
    assert Placer(demand, {}, ((one, two), (three,))).place() == ((one,), (three, two))


@pytest.mark.parametrize("seed", range(30))
def test_the_best_rate_is_that_of_trying_every_count(seed):
    draw = random.Random(seed)
    stages = [10 ** draw.uniform(1, 3.5) for _ in range(draw.randint(1, 3))]
    demand = demand_on(dict.fromkeys("ab", Costs(stages, draw.uniform(10, 200), 5000)))
    free = {"a": [1, 2], "b": [0, 1, 2, 3]}
    best = max(
        demand.capacity_per_s([[("b", 0)] * count for count in counts])
        for counts in itertools.product(range(7), repeat=len(stages))
        if sum(counts) <= 6
    )
    placer = Placer(demand, free)
    assert placer.best_per_s() == pytest.approx(best, rel=1e-3)
    cores = [core for its in placer.place(0.999 * best) for core in its]
    assert len(cores) == len(set(cores)) and all(n in free[node] for node, n in cores)
    assert placer.place(1.01 * best) is None
    assert Placer(replace(demand, pinned={0: 7}), free).best_per_s() == 0
