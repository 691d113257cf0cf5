"""The planner, on cases worked out by hand and against brute force."""

import itertools
import random

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from offpath.errors import InputError
from offpath_paths.plan import make_plan
from offpath_paths.planning.workload import read_workload
from synthetic import write_results
from workloads import (
    HOST,
    INSIDE,
    SOC,
    delay,
    peak,
    planned,
    request,
    shares_of,
    splits,
    step,
    workload,
)

EITHER = request(host=[step(HOST)], soc=[step(SOC)])
ALONE = [peak(HOST, 100e6), peak(SOC, 50e6), delay(HOST, 3000), delay(SOC, 2000)]
APART = [*ALONE, *splits(HOST, SOC, (100e6, 50e6))]


@pytest.fixture
def plan(tmp_path):
    numbers = itertools.count()
    return lambda points, *requests, **more: planned(
        tmp_path / str(next(numbers)), points, workload(*requests, **more)
    )


def expect(made, millions, **shares):
    assert made.predicted.ops_per_s == pytest.approx(millions * 1e6, rel=1e-4)
    assert shares_of(made) == pytest.approx(shares, abs=1e-4)


def warning(made, kind):
    (found,) = (each for each in made.explanation.warnings if each.kind == kind)
    return found


def test_paths_that_do_not_disturb_each_other_add_up(plan):
    made = plan(APART, EITHER)
    expect(made, 150, host=2 / 3, soc=1 / 3)
    assert made.predicted.latency_ns == pytest.approx(3000 * 2 / 3 + 2000 / 3)
    assert "best single path (host) gives 100M/s; the plan, +50%" in made.explanation.summary[1]
    assert "No offload (host) gives 100M/s; the plan, +50%" in made.explanation.summary[2]
    assert sorted(made.explanation.bottlenecks) == [f"{HOST} rdma read", f"{SOC} rdma read"]
    assert made.explanation.warnings == []


def test_paths_never_measured_together_share_one_budget(plan):
    made = plan(ALONE, EITHER)
    expect(made, 100, host=1)
    assert "No offload is best on what has been measured" in made.explanation.summary[-1]
    missing = warning(made, "unmeasured-mix")
    assert missing.gain == pytest.approx(0.5)
    assert "offpath run --resume" in missing.command and "--workload" in missing.command


def test_the_best_split_is_a_corner_of_the_frontier(plan):
    frontier = splits(HOST, SOC, (90e6, 30e6), (60e6, 45e6))
    expect(plan(ALONE + frontier, EITHER), 120, host=0.75, soc=0.25)


def test_paths_that_hurt_each_other_are_not_mixed_unless_they_must_be(plan):
    points = ALONE + splits(HOST, SOC, (20e6, 20e6))
    expect(plan(points, EITHER), 100, host=1)
    # Taking turns would give 33M/s.
    expect(plan(points, request(both=[step(HOST), step(SOC)])), 20, both=1)


def test_classes_compete_for_a_resource(plan):
    hot = request("hot", 0.6, cache=[step(SOC)], twice=[step(HOST)] * 2)
    cold = request("cold", 0.4, far=[step(HOST)] * 2)
    # 50M/s from the cache, and the host's 100M/s of reads serve 50M/s more.
    expect(plan(APART, hot, cold), 100, cache=5 / 6, twice=1 / 6, far=1)


def test_three_that_share_a_limit_get_no_more_than_they_did_together(plan):
    paths = (HOST, SOC, INSIDE)
    points = [peak(each, 10e6) for each in paths]
    points += [p for pair in itertools.combinations(paths, 2) for p in splits(*pair, (1e7, 1e7))]
    ways = request(**{each: [step(each)] for each in paths})
    hopeful = plan(points, ways)
    assert hopeful.predicted.ops_per_s == pytest.approx(30e6)
    assert "never all ran at once" in warning(hopeful, "approximate").text
    together = [peak(each, 8e6, mix="all") for each in paths]
    expect(plan(points + together, ways), 24, **dict.fromkeys(paths, 1 / 3))


THREE = request(**{each: [step(each)] for each in (HOST, SOC, INSIDE)})
TENS = [peak(each, 10e6) for each in (HOST, SOC, INSIDE)]


@pytest.mark.parametrize(("each", "total"), [(4e6, 10e6), (5e6, 10e6), (6e6, 12e6)])
def test_a_stranger_takes_turns_with_a_measured_pair(plan, each, total):
    made = plan(TENS + splits(HOST, SOC, (each, each)), THREE)
    assert made.predicted.ops_per_s == pytest.approx(total)


def test_every_shape_of_mix_counts(plan):
    three = [peak(each, 9e6, mix="m") for each in (HOST, SOC, INSIDE)]
    assert plan(TENS + three, THREE).predicted.ops_per_s == pytest.approx(27e6)
    twice = [peak(HOST, 5e6, mix="m", threads=1), peak(HOST, 4e6, mix="m", threads=2), three[1]]
    expect(plan(TENS + twice, EITHER), 18, host=0.5, soc=0.5)
    starved = plan(TENS + splits(HOST, SOC, (2e6, 0)), request(both=[step(HOST), step(SOC)]))
    assert starved.predicted.ops_per_s == pytest.approx(1e7 / 6, rel=1e-3)


def test_a_card_is_planned_for_before_loopback(plan):
    card = peak(HOST, 1e7, source="imported", device="bluefield-2")
    others = [
        peak(HOST, 1e8, transport="shm"),
        *(delay(HOST, 9, s, device="unknown") for s in (8, 64)),
    ]
    expect(plan([card, *others], request(a=[step(HOST)])), 10, a=1)


def test_a_longer_reply_than_was_measured_is_not_free(plan):
    points = [peak(HOST, 1e9 / n, n, op="send", reply_bytes=2**16) for n in (2**16, 2**18)]
    made = plan(points, request(a=[step(HOST, "send", 2**16, reply_size=2**18)]))
    assert made.predicted.ops_per_s == pytest.approx(1e9 / 2**18)


def test_cores_limit_steps_that_have_work(plan):
    ways = request(host=[step(HOST, "send", cpu="2us")], soc=[step(SOC, "send", cpu="4us")])
    points = [peak(path, 1e9, op="send") for path in (HOST, SOC)]
    points += [peak(path, 1e9, op="send", mix="both") for path in (HOST, SOC)]
    made = plan(points, ways, limits={"host_cores": 2, "soc_cores": 8})
    expect(made, 3, host=1 / 3, soc=2 / 3)
    assert "20% more soc cores would give +13% in throughput." in made.explanation.sensitivities
    expect(plan(points, ways, limits={"host_cores": 0, "soc_cores": 8}), 2, soc=1)


def test_more_cores_than_the_machine_has_are_doubted(tmp_path):
    results = write_results(tmp_path / "r", TENS, nodes={"soc": {"role": "soc", "cpus": [0, 1]}})
    wanted = workload(request(a=[step(INSIDE, cpu="1us")]))
    expect(make_plan(results, read_workload(wanted)), 2, a=1)
    made = make_plan(results, read_workload(wanted | {"limits": {"soc_cores": 4}}))
    assert "measured has 2" in warning(made, "doubtful").text


def test_the_socs_memory_goes_to_the_class_that_gains_most(plan):
    def cached(name, weight):
        ways = {f"{name} cache": {"steps": [step(SOC)], "soc_memory": "1GiB"}, name: [step(HOST)]}
        return request(name, weight, **ways)

    made = plan(APART, cached("a", 0.8), cached("b", 0.2), limits={"soc_memory": "1536MiB"})
    expect(made, 150, **{"a cache": 5 / 12, "a": 7 / 12, "b": 1})
    assert [each.standby for each in made.requests[1].alternatives] == [True, False]


def test_for_latency_the_quickest_is_filled_first(plan):
    expect(plan(APART, EITHER, objective="latency", load="40M/s"), 40, soc=1)
    made = plan(APART, EITHER, objective="latency", load="80M/s")
    expect(made, 80, soc=5 / 8, host=3 / 8)
    assert made.predicted.latency_ns == pytest.approx(2375)
    assert "Queueing is not counted" in warning(made, "unmeasured-load").text


def loaded(path, *figures):
    return [
        peak(path, rate, mode="load", rate_per_s=rate, p50_ns=ns, p99_ns=2 * ns)
        for rate, ns in figures
    ]


QUEUES = loaded(SOC, (10e6, 2000), (30e6, 2100), (45e6, 9000)) + loaded(
    HOST, (10e6, 3000), (90e6, 3000)
)


def test_for_latency_load_spills_over_where_the_queue_outweighs_the_detour(plan):
    made = plan(APART + QUEUES, EITHER, objective="latency", load="40M/s")
    expect(made, 40, soc=0.75, host=0.25)
    assert made.predicted.latency_ns == pytest.approx(0.75 * 2100 + 0.25 * 3000)


def test_a_limit_on_p99_bars_what_is_slow_and_caps_what_queues(plan):
    idle = [delay(HOST, 3000, p99_ns=6000), delay(SOC, 2000, p99_ns=4000)]
    points = [each for each in APART if each["mode"] != "latency"] + idle + QUEUES
    made = plan(points, EITHER, limits={"p99": "4.2us"})
    expect(made, 30, soc=1)
    assert "p99 is limited to 4.2us" in made.requests[0].alternatives[1].excluded


def test_no_load_is_promised_beyond_the_highest_that_was_carried(plan):
    overloaded = peak(SOC, 31e6, mode="load", rate_per_s=45e6, p50_ns=1e7)
    points = [*ALONE, *QUEUES[:2], overloaded]
    expect(plan(points, request(a=[step(SOC)]), limits={"p99": "1ms"}), 30, a=1)
    with pytest.raises(InputError, match=r"most is 30M/s, .* measured to carry"):
        plan(points, request(a=[step(SOC)]), objective="latency", load="40M/s")


SIZED = [peak(HOST, 8e6, 1024), peak(HOST, 2e6, 4096)]


def test_sizes_are_interpolated_and_may_be_a_distribution(plan):
    expect(plan(SIZED, request(one=[step(HOST, size="2KiB")])), 4, one=1)
    mixed = step(HOST, size={"1KiB": 2, "4KiB": 1})
    expect(plan(SIZED, request(one=[mixed])), 1 / (2 / 3 / 8 + 1 / 3 / 2), one=1)


def test_far_extrapolation_is_refused_with_the_command_that_measures(plan):
    far = [step(HOST, size="1MiB")]
    with pytest.raises(InputError, match=r"(?s)too far .* 1KiB to 4KiB.*offpath run .*--workload"):
        plan(SIZED, request(far=far))
    made = plan(SIZED, request(far=far, near=[step(HOST, size="1KiB")]))
    assert '"far" of "get" was left out' in warning(made, "unmeasured-step").text


def test_a_transport_is_chosen_among_those_that_lose_nothing(plan):
    rates = {"rdma": 2e6, "emu-dma": 3e6, "rdma-ud": 9e6}
    points = [peak(INSIDE, rate, transport=name) for name, rate in rates.items()]
    expect(plan(points, request(any=[step(INSIDE)])), 3, any=1)
    for named, millions in (("rdma", 2), ("doca-dma", 3), ("rdma-ud", 9)):
        expect(plan(points, request(one=[step(INSIDE, transport=named)])), millions, one=1)


def test_findings_become_segments_batches_and_a_budget(plan):
    mib = 2**20
    points = [peak(SOC, 20e9 / size, size) for size in (mib, 8 * mib)]
    made = plan(
        [*points, peak(SOC, 10e9 / 32 / mib, 32 * mib)], request(a=[step(SOC, size="32MiB")])
    )
    assert made.requests[0].alternatives[0].steps[0].segment_bytes == 8 * mib
    assert made.predicted.ops_per_s == pytest.approx(20e9 / 32 / mib)

    points = [peak(HOST, 1e7), peak(INSIDE, 2e6, batch=1), peak(INSIDE, 1e7, batch=16)]
    points += splits(HOST, INSIDE, (9e6, 3e6), (4e6, 6e6))
    made = plan(points, request("a", 3, a=[step(HOST)]), request("b", 1, b=[step(INSIDE)]))
    inside = made.requests[1].alternatives[0].steps[0]
    assert (inside.batch, inside.budget_bytes_per_s) == (16, pytest.approx(3e6 * 64, rel=1e-3))


CACHED = {"steps": [step(SOC)], "soc_memory": "2GiB"}


@pytest.mark.parametrize(
    ("requests", "more", "message"),
    [
        ([EITHER], {"objective": "latency", "load": "200M/s"}, "load of 200M/s .* most is 150M/s"),
        ([EITHER], {"limits": {"p99": "1us"}}, "p99 is limited to 1us"),
        ([request(a=CACHED)], {"limits": {"soc_memory": "1GiB"}}, "soc_memory is 1GiB"),
        (
            [request("a", a=CACHED), request("b", b=CACHED)],
            {"limits": {"soc_memory": "3GiB"}},
            "fits all classes into soc_memory, 3GiB",
        ),
        (
            [request(a=[step(INSIDE, cpu="1us")])],
            {"load": "3M/s", "limits": {"soc_cores": 2}},
            "most is 2M/s, limited by soc cores",
        ),
    ],
)
def test_an_impossible_workload_names_the_limit(plan, requests, more, message):
    with pytest.raises(InputError, match=message):
        plan([*APART, peak(INSIDE, 1e8)], *requests, **more)


def fits(uses, frontiers):
    """The rule of docs/workloads.md, written apart from the planner. `uses` is by case and path."""
    allowed = (uses <= 1 + 1e-9).all(axis=1)
    pairs = list(itertools.combinations(range(3), 2))
    for group in (*pairs, (0, 1, 2)):
        if not any(pair in frontiers for pair in itertools.combinations(group, 2)):
            allowed &= uses[:, group].sum(axis=1) <= 1 + 1e-9
    for (a, b), (xs, ys) in frontiers.items():
        allowed &= uses[:, b] <= np.interp(uses[:, a], [0, *xs, 1], [1, *ys, 0]) + 1e-9
        if all(tuple(sorted((each, 3 - a - b))) not in frontiers for each in (a, b)):
            corners = [(0, 0), (0, 1), (1, 0), *zip(xs, ys, strict=True)]
            sides = np.array([each for each in ConvexHull(corners).equations if each[2] < -1e-9])
            turn = (uses[:, (a, b)] @ sides[:, :2].T / -sides[:, 2]).max(axis=1)
            allowed &= turn + uses[:, 3 - a - b] <= 1 + 1e-9
    return allowed


def highest_rates(costs, frontiers):
    low, high = np.zeros(len(costs)), 1 / costs.max(axis=1)
    for _ in range(30):
        middle = (low + high) / 2
        allowed = fits(costs * middle[:, None], frontiers)
        low, high = np.where(allowed, middle, low), np.where(allowed, high, middle)
    return low


@pytest.mark.parametrize("seed", range(40))
def test_no_split_on_a_fine_grid_beats_the_plan(plan, seed):
    rng, paths = random.Random(seed), (HOST, SOC, INSIDE)
    peaks = np.array([rng.uniform(1e6, 1e7) for _ in paths])
    points, frontiers = list(map(peak, paths, peaks)), {}
    for a, b in (pair for pair in itertools.combinations(range(3), 2) if rng.random() < 0.7):
        xs, ys = (sorted(rng.uniform(0.05, 1) for _ in range(3)) for _ in range(2))
        frontiers[a, b] = xs, ys[::-1]
        rates = np.transpose(frontiers[a, b]) * peaks[[a, b]]
        points += splits(paths[a], paths[b], *rates)
    weights = [weight := rng.uniform(0.1, 0.9), 1 - weight]
    ways = [
        {f"{c}{n}": rng.choices(paths, k=rng.randint(1, 3)) for n in range(count)}
        for c, count in (("a", 3), ("b", 2))
    ]
    classes = [
        request(str(n), weights[n], **{name: list(map(step, its)) for name, its in own.items()})
        for n, own in enumerate(ways)
    ]
    made = plan(points, *classes)

    names = [name for own in ways for name in own]
    per_share = np.array(
        [
            [weight * its.count(path) for path in paths] / peaks
            for weight, own in zip(weights, ways, strict=True)
            for its in own.values()
        ]
    )
    ticks = np.linspace(0, 1, 21)
    grid = [
        (x, y, 1 - x - y, z, 1 - z) for x in ticks for y in ticks[ticks <= 1 - x] for z in ticks
    ]
    own = [shares_of(made).get(name, 0) for name in names]
    reached, *others = highest_rates(np.array([own, *grid]) @ per_share, frontiers)
    assert made.predicted.ops_per_s == pytest.approx(reached, rel=1e-3)
    assert reached >= max(others) * (1 - 1e-3)
