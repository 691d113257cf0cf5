"""The `[replication]` table, and what the results settle of it."""

import pytest

from offpath.errors import InputError
from offpath_paths.plan import make_plan
from offpath_paths.planning.workload import read_workload
from synthetic import point, write_results

KIB = 1024
NODES = {"soc": {"role": "soc", "cpus": [0, 1, 2, 3]}}


def peaks(path, op, bytes_per_s, transport="rdma", full_from=0):
    return [
        point(transport, size, path=path, op=op, ops_per_s=bytes_per_s / max(size, full_from))
        for size in (4 * KIB, 16 * KIB, 64 * KIB, 128 * KIB, 256 * KIB)
    ]


def deflating(bytes_per_s, **columns):
    own = {"kind": "accel", "role": "soc", "benchmark": "deflate", "engine_type": "software"}
    unset = {"path": None, "op": None, "mode": None, "engine": "isa-l"}
    return point(None, 64 * KIB, bytes_per_s=bytes_per_s, **own | unset | columns)


def planned(folder, settings, *more, read_full_from=0):
    paths = [
        *peaks("host-client", "send", 1e9),
        *peaks("soc-client", "send", 50e9),
        *peaks("soc-host", "read", 100e9, full_from=read_full_from),
    ]
    results = write_results(folder, [*paths, *more], nodes=NODES)
    plan = make_plan(results, read_workload({"replication": settings}))
    return plan, {each.name: each for each in plan.requests[0].alternatives}


def test_the_soc_s_measured_rate_and_its_cores_limit_its_share(tmp_path):
    others = (deflating(9e9, role="host"), deflating(9e9, engine_type="hardware"))
    plan, ways = planned(tmp_path, {"compression_ratio": 4}, deflating(4e8, threads=2), *others)
    soc = ways["soc-rdma"]
    assert soc.peak_per_s * 64 * KIB == pytest.approx(4 * 2e8, rel=0.001)
    assert soc.limited_by == "soc cores"
    assert [step.size_bytes for step in soc.steps] == [64 * KIB, 16 * KIB]
    assert soc.share == pytest.approx(0.8 / 1.8, abs=0.01)
    assert "soc-host doca-dma read" in ways["soc-dma"].excluded
    assert any(
        "deflates 1.6Gb/s, as measured with isa-l" in note for note in plan.explanation.summary
    )
    # What was settled is kept, so that the plan can be checked and followed.
    assert read_workload(plan.workload).steps[1].cpu_ns == soc.steps[0].cpu_ns


def test_data_that_does_not_shrink_costs_the_soc_little_and_goes_whole(tmp_path):
    _, ways = planned(tmp_path, {"compression_ratio": 1.05, "deflate_rate": "8Gb/s"})
    fetch, send = ways["soc-rdma"].steps
    assert (fetch.cpu_ns, send.size_bytes) == (round(64 * KIB / 33), 64 * KIB)


def test_a_chunk_is_as_large_as_the_hungriest_path_needs(tmp_path):
    _, ways = planned(tmp_path, {"deflate_rate": "8Gb/s"}, read_full_from=128 * KIB)
    assert ways["host-direct"].steps[0].size_bytes == 128 * KIB


def test_a_rate_from_another_testbed_is_not_the_soc_s(tmp_path):
    assert list(planned(tmp_path, {}, deflating(1e9, testbed="laptop"))[1]) == ["host-direct"]


def test_without_a_rate_the_soc_is_left_out_and_the_plan_says_why(tmp_path):
    plan, ways = planned(tmp_path, {})
    assert list(ways) == ["host-direct"]
    assert any("Set deflate_rate" in note for note in plan.explanation.summary)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ({"replication": {"compression_ratio": 0.5}}, "must be 1 to 100"),
        ({"replication": {"chunk_size": "1MiB"}}, "4KiB to 512KiB"),
        ({"replication": {"ratio": 2}}, "unknown key"),
        ({"replication": {}, "limits": {"soc_cores": 2}}, "Set soc_threads"),
        ({"replication": {}, "kvs": {}}, "one application"),
    ],
)
def test_mistakes_are_named(content, complaint):
    with pytest.raises(InputError, match=complaint):
        read_workload(content)
