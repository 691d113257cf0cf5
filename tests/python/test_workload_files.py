"""Workload files, and the plans that are stored for them."""

import json
import random

import jsonschema
import pytest

import offpath_paths
from command import ROOT, offpath, written
from offpath.errors import InputError
from offpath_paths.planning.workload import read_workload
from synthetic import write_results
from workloads import HOST, SOC, request, shares_of, step, workload

TABLE = """\
path,transport,op,mode,size_bytes,mix,ops_per_s,p50_ns
client-host,rdma,read,throughput,64,,100e6,
client-soc,rdma,read,throughput,64,,50e6,
client-host,rdma,read,latency,64,,,3000
client-soc,rdma,read,latency,64,,,2000
client-host,rdma,read,throughput,64,both,90e6,
client-soc,rdma,read,throughput,64,both,30e6,
"""
WORKLOAD = """\
objective = "throughput"
[[request]]
name = "<b>get</b>"
weight = 1
[[request.alternative]]
name = "host"
steps = [{ path = "client-host", op = "read", size = "64B" }]
[[request.alternative]]
name = "[red]soc"
steps = [{ path = "client-soc", op = "read", size = "64B" }]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("workload")
    offpath("import", "csv", written(made / "table.csv", TABLE), "--out", made / "results")
    written(made / "w.toml", WORKLOAD)
    done = offpath("plan", "results", "--workload", "w.toml", "--out", "plan.json", cwd=made)
    written(made / "printed", done.stdout)
    return made


def test_the_command_and_python_make_the_same_plan(folder, caplog):
    stored = offpath_paths.load_plan(folder / "plan.json")
    assert "No SmartNIC is known to have taken part" in caplog.text
    assert shares_of(stored) == {"host": 0.75, "[red]soc": 0.25}
    assert stored == offpath_paths.plan_for(folder / "results", folder / "w.toml")


def test_the_terminal_and_the_report_explain_it(folder):
    offpath("plot", "results", "--workload", "w.toml", cwd=folder)
    page, printed = (folder / "results/report.html").read_text(), (folder / "printed").read_text()
    for words in ("serves 120M/s", "+20% in throughput", "Bottleneck", "would give", "[red]soc"):
        assert words in page and words in printed
    assert "<b>get" in printed and "<b>get" not in page


def test_plans_keep_to_the_schema(folder):
    schema = json.loads((ROOT / "docs/plan.schema.json").read_text())
    content = json.loads((folder / "plan.json").read_text())
    jsonschema.validate(content, schema)
    content["requests"][0]["alternatives"][0]["share"] = 2
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(content, schema)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ('"format": 1', '"format": 2', "format: it is 2.*Upgrade"),
        ('"format": 1,', "", "format: missing"),
        ('"requests"', '"request"', "requests: Field required"),
        ('"share": 0.75', '"share": "most"', r"requests\[0\].alternatives\[0\].share"),
        ('"share": 0.75', '"share": 0.5', r"requests\[0\].*add up to 0.75"),
        ('"share": 0.75', '"share": "0.75"', "share: Input should be a valid number"),
        ('"latency_ns": 3000', '"latency_ns": -3000', r"alternatives\[0\].latency_ns"),
        ('"name": "host"', '"name": "[red]soc"', r"requests\[0\].*comes twice"),
    ],
)
def test_a_wrong_plan_is_refused_by_field(folder, tmp_path, before, after, message):
    text = (folder / "plan.json").read_text().replace(before, after, 1)
    with pytest.raises(InputError, match=message):
        offpath_paths.load_plan(written(tmp_path / "plan.json", text))


def test_a_plan_cut_off_anywhere_is_refused(folder, tmp_path):
    text = (folder / "plan.json").read_text().strip()
    for length in random.Random(1).sample(range(len(text)), 50):
        with pytest.raises(InputError, match="cut off"):
            offpath_paths.load_plan(written(tmp_path / "plan.json", text[:length]))


def test_results_without_the_steps_name_the_command_that_measures_them(tmp_path):
    write_results(tmp_path / "r", [{**POINT, "op": "write"}])
    done = offpath("plan", tmp_path / "r", "--workload", "gets", status=2)
    assert f"offpath run --resume --out {tmp_path / 'r'} --workload gets" in done.stderr


POINT = {"path": HOST, "transport": "tcp", "mode": "throughput", "size_bytes": 64, "status": "ok"}
POINT |= {"ops_per_s": 1e6, "source": "measured", "device": "loopback"}
GET = request(host=[step(HOST)])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({}, "request: missing"),
        (workload(GET, objective="latency"), "load: missing"),
        (workload(GET, objective="speed"), "objective: .*throughput"),
        (workload(GET, GET), '"get" comes twice'),
        (workload(GET, request("put", -1, a=[step(HOST)])), "weight: "),
        (workload(GET, p99="5us"), r"goes under \[limits\]"),
        (workload(GET, limits={"p99": 5}), "p99: .*with its unit"),
        (workload(request(a=[])), "steps: missing"),
        (workload(request(a=[step("client-nic")])), "path: "),
        (workload(request(a=[step(SOC, size=[64, 128])])), "a distribution is a table"),
        (workload(request(a=[step(SOC, reply_size=64)])), "only a send is answered"),
        (workload(request(a=[step(SOC, cpus="1us")])), 'Did you mean "cpu"'),
        (workload(request(a=[step(SOC)] * 33)), "32"),
    ],
)
def test_a_wrong_workload_is_refused_with_the_key(content, message):
    with pytest.raises(InputError, match=message):
        read_workload(content)


def test_a_workload_with_any_value_replaced_is_read_or_refused():
    rng, refused = random.Random(1), 0
    odd = [0, -1, 1e308, float("nan"), "", "x", True, [], [1], {}, {"x": {}}, [{}], "1e999B"]
    for _ in range(1500):
        sized = step(SOC, "send", {"64B": 1}, reply_size=8, cpu="1us", transport="rdma")
        content = workload(request(a=[sized]), request("put", a=[step(HOST)]), load="1M/s")
        content["limits"] = {"host_cores": 1, "soc_memory": "1GiB", "p99": "5us"}
        parent = content
        while True:
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if not isinstance(parent[key], dict | list) or rng.random() < 0.1:
                break
            parent = parent[key]
        parent[key] = rng.choice(odd)
        try:
            assert sum(each.weight for each in read_workload(content).classes) == pytest.approx(1)
        except InputError:
            refused += 1
    assert 1000 < refused < 1500


def test_a_name_that_the_terminal_cannot_show_is_escaped(folder):
    written(folder / "other.toml", WORKLOAD.replace('"host"', '"h\u00f4te"'))
    flags = ("plan", "results", "--workload", "other.toml")
    assert "h\\xf4te" in offpath(*flags, cwd=folder, env={"PYTHONIOENCODING": "ascii"}).stdout
