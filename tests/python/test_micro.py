"""Compute and accel points: their tables, offpath-micro on real and fake nodes, and the figures."""

import csv
import json
import os
import shutil
import subprocess
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
import tomli

from command import AGENT, ROOT, offpath, rows_of, written
from fake_nodes import bed, require, script, unoptimized
from offpath import compute_columns
from offpath.errors import InputError
from offpath.tables import Table
from offpath_bench.doctor.micro_check import check_micro
from offpath_bench.fleet import open_fleet
from offpath_bench.micro import parse_micro, program, run_micro, running
from offpath_bench.micro.headroom import headroom
from offpath_bench.testbed import load_testbed
from offpath_plot import drawing, style
from offpath_plot.compute_charts import compute_charts

MICRO = Path(AGENT).with_name("offpath-micro")
BLUEFIELD = {"name": "mlx5_2", "state": "active", "addresses": [], "local_cpus": None}
BLUEFIELD |= {"model": "bluefield-2", "pci_address": "0000:03:00.0"}


def points(kind, **keys):
    return parse_micro(kind, Table(keys, "s.toml", f"{kind}[1]."))


def point(benchmark, **keys):
    kind = "accel" if benchmark in compute_columns.ACCELERATED else "compute"
    (only,) = points(kind, benchmark=benchmark, **{"role": "soc", "duration": "1ms", **keys})
    return only


@pytest.fixture(scope="module")
def local():
    require(MICRO.exists(), '"make build"')
    with open_fleet(load_testbed("local")) as fleet:
        yield fleet


class FakeSoc:
    """A real agent, beside which a test puts a script in place of offpath-micro."""

    def __init__(self, fleet, folder):
        self.fleet, self.file = fleet, folder / "offpath-micro"
        self.node = fleet.testbed.nodes["soc"]
        self.greeting = fleet.agent(self.node).greeting

    def runs(self, body, release=None, benchmarks="echo deflate"):
        said = f"version: {release or version('offpath')}\ndpdk: no\nbenchmarks: {benchmarks}"
        script(self.file, f'if [ "$1" = --version ]; then echo "{said}"; exit; fi\n{body}')

    def prints(self, context=None, **totals):
        usual = {"name": "echo/real_time", "threads": 1, "ops": 1000, "bytes": 64000}
        usual |= {"busy_ns": 20000, "cpu_ns": 20000}
        report = {"context": {"offpath_micro": "0", **(context or {})}}
        printed = json.dumps(report | {"benchmarks": [usual | totals]}, indent=1)
        self.runs(f"echo \"$@\" >{self.file}.words; echo 'EAL: chatter'; echo '{printed}'")

    def doctor(self):
        return check_micro(self.fleet.testbed, self.node, self.greeting)


@pytest.fixture
def soc(tmp_path):
    agent = shutil.copy(AGENT, tmp_path)
    testbed = bed(tmp_path, client={"agent": None}, soc={"agent": agent, "launcher": "env"})
    with open_fleet(load_testbed(str(testbed))) as fleet:
        yield FakeSoc(fleet, tmp_path)


def test_a_table_is_a_cross_product_of_the_keys_that_apply():
    names = ["memory-latency", "kernels", "echo"]
    found = points("compute", benchmark=names, size=[64, "64B", "1KiB"], working_set="1MiB")
    assert len(found) == len({each.id for each in found}) == (1 + 11 * 2) * 2
    assert [str(each) for each in found[:3]] == [
        "host memory-latency 1MiB",
        "soc memory-latency 1MiB",
        "host echo 64B",
    ]
    assert point("echo").id == point("echo", size="1KiB").id != point("echo", label="x").id
    assert len(points("accel", benchmark=["regex", "hash"], prefer=["cpu", "dpdk"])) == 6


@pytest.mark.parametrize(
    ("kind", "keys", "message"),
    [
        ("compute", {}, r"s.toml: compute\[1\].benchmark: missing"),
        ("compute", {"benchmark": "firewal"}, '"firewall"'),
        ("compute", {"benchmark": "deflate"}, "unknown"),
        ("compute", {"benchmark": "echo", "sise": 64}, 'sise: unknown key.*"size"'),
        ("compute", {"benchmark": "echo", "size": 63}, "64B to 9KiB"),
        ("compute", {"benchmark": "echo", "link": "25Gb/s"}, "link: does not apply to echo"),
        ("compute", {"benchmark": "headroom", "link": "25"}, "not a bandwidth"),
        ("compute", {"benchmark": "echo", "role": "nic"}, "not a role"),
        ("compute", {"benchmark": "memory-read", "working_set": 1024, "threads": 9}, "each thread"),
        ("compute", {"benchmark": "kernels", "size": list(range(64, 600))}, "limit is 10,000"),
        ("accel", {"benchmark": "hash", "batch": 129}, "1 to 128"),
        ("accel", {"benchmark": "hash", "batch": 17, "size": "4MiB"}, "64MiB in all"),
    ],
)
def test_a_mistake_in_a_table_is_named(kind, keys, message):
    with pytest.raises(InputError, match=message):
        points(kind, **keys)


def test_the_built_in_suites_cover_every_benchmark_within_their_time():
    planned_ns = 0
    for kind, benchmarks in compute_columns.BENCHMARKS.items():
        tables = tomli.loads((ROOT / f"configs/suites/{kind}.toml").read_text())[kind]
        found = [each for table in tables for each in points(kind, **table)]
        assert {each.benchmark for each in found} == set(benchmarks)
        planned_ns += sum(each.planned_ns for each in found)
    assert 3 * planned_ns < 150e9


@pytest.mark.parametrize(
    ("suite", "wanted"), [("", False), ("quick", False), ("accel", True), ("full", True)]
)
def test_make_run_builds_it_only_for_a_suite_that_needs_it(suite, wanted):
    command = ["make", "--dry-run", "run", f"SUITE={suite}"]
    printed = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.defpath}, text=True)
    assert ("--target micro" in printed) == ("core compute" in printed) == wanted


def test_headroom_is_the_time_between_a_cores_packets_less_an_echo():
    # 10 GbE carries 14.88 million of the smallest frames a second: one in 67.2ns.
    assert headroom(100, 64, 4, 10e9 / 8) == pytest.approx(
        {"budget_ns": 268.8, "headroom_ns": 168.8, "cores_needed": 100 / 67.2}
    )
    assert headroom(100, 64, 1, 10e9 / 8)["headroom_ns"] == 0


@pytest.mark.parametrize(
    "name", [*compute_columns.BENCHMARKS["compute"], *compute_columns.ACCELERATED]
)
def test_every_benchmark_runs_and_its_figures_agree(local, name):
    if name == "regex":
        require(name in subprocess.check_output([MICRO, "--version"], text=True), "Vectorscan")
    on_memory = name.startswith("memory")
    outcome = run_micro(local, point(name, **{"working_set" if on_memory else "size": "4KiB"}))
    assert outcome.status == "ok", outcome.reason
    figures = outcome.metrics
    assert figures["window_ns"] > 0.5e6
    assert figures["mean_ns"] * figures["ops_per_s"] == pytest.approx(1e9)
    each = 0 if name == "memory-latency" else 64 if on_memory else 4096
    assert figures.get("bytes_per_s", 0) == pytest.approx(each * figures["ops_per_s"])
    assert ("headroom_ns" in figures) == (name == "headroom")
    assert (1.5 < figures.get("compression_ratio", 0) < 4) == (name == "deflate")


def test_a_larger_working_set_has_slower_loads(local):
    def cpu_ns_per_load(size):
        words = ["memory-latency", f"working_set_bytes={size}"]
        node = local.testbed.nodes["soc"]
        (totals,) = program.run(node, program.Program(str(MICRO)), words, 10**7, 60).benchmarks
        return totals.cpu_ns / totals.ops

    assert cpu_ns_per_load(2**26) > 3 * cpu_ns_per_load(2**13) > 3 * 0.3


def test_threads_add_up_and_each_needs_a_cpu(local):
    cpus = len(os.sched_getaffinity(0))
    outcome = run_micro(local, point("echo", threads=cpus))
    assert len(set(outcome.context["cpus"])) == cpus
    assert outcome.metrics["mean_ns"] * outcome.metrics["ops_per_s"] == pytest.approx(cpus * 1e9)
    assert f"has {cpus} CPU" in run_micro(local, point("echo", threads=cpus + 1)).reason
    absent = run_micro(local, point("echo", role="soc2"))
    assert (absent.status, "has no soc2" in absent.reason) == ("skipped", True)


def test_a_software_driver_is_named_and_is_not_a_card(local):
    require("dpdk: yes" in subprocess.check_output([MICRO, "--version"], text=True), "DPDK")
    driven = run_micro(local, point("deflate", prefer="dpdk", batch=8))
    assert driven.parameters["engine"] == "dpdk:compress_isal"
    assert (driven.parameters["engine_type"], driven.device) == ("software", "cpu")
    too_large = run_micro(local, point("deflate", prefer="dpdk", size="64KiB"))
    assert too_large.parameters["engine"] == "isa-l"
    assert "more than a DPDK buffer" in too_large.notes[0]


@pytest.mark.parametrize(
    ("words", "status"),
    [("", 2), ("echo size_bytes=1k", 2), ("echo sise=1", 2), ("ecko", 1), ("echo size_bytes=9", 1)],
)
def test_the_program_refuses_a_bad_command_line(local, words, status):
    done = subprocess.run([MICRO, *words.split()], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr[:14]) == (status, "", "offpath-micro:")


@pytest.mark.parametrize(
    ("on_card", "hardware", "device"),
    [(False, False, "cpu"), (False, True, "bluefield-2"), (True, False, "bluefield-2")],
)
def test_the_device_is_the_card_only_if_the_card_did_the_work(soc, on_card, hardware, device):
    soc.greeting["machine"] |= {"rdma_devices": [BLUEFIELD], "bluefield_soc": on_card}
    soc.prints({"engine": "dpdk:x", "hardware": str(hardware).lower()}, name="deflate", cpu_ns=9000)
    outcome = run_micro(soc.fleet, point("deflate"))
    assert (outcome.device, outcome.oversubscribed) == (device, True)
    assert (outcome.metrics["mean_ns"], outcome.metrics["bytes_per_s"]) == (20, 3.2e9)
    assert "card=0000:03:00.0" in Path(f"{soc.file}.words").read_text()


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda soc: None, "there is no /"),
        (lambda soc: script(soc.file, "echo libisal.so.2: absent >&2; exit 127"), "libisal.so.2"),
        (lambda soc: soc.runs("", release="0.0.1"), "is version 0.0.1"),
        (lambda soc: soc.runs(""), "built without regex"),
    ],
)
def test_without_the_program_points_are_skipped_and_doctor_says_why(soc, prepare, reason):
    prepare(soc)
    outcome = run_micro(soc.fleet, point("regex"))
    assert outcome.status == "skipped"
    for said in (outcome.reason, str(soc.doctor())):
        assert reason in said and "offpath deploy" in said


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda soc: soc.runs("echo hello"), "printed nonsense"),
        (lambda soc: soc.prints(ops=0), "benchmarks.0.ops"),
        (lambda soc: soc.prints(busy_ns=float("nan")), "benchmarks.0.busy_ns"),
        (lambda soc: soc.prints(error_occurred=True), "error_occurred"),
        (lambda soc: soc.prints(threads=2), "not asked for"),
        (lambda soc: soc.runs("echo wrong results >&2; exit 1"), "wrong results"),
    ],
)
def test_output_that_cannot_be_trusted_fails_the_point(soc, prepare, reason):
    prepare(soc)
    outcome = run_micro(soc.fleet, point("echo"))
    assert (outcome.status, outcome.metrics) == ("failed", {})
    assert reason in outcome.reason


def test_a_program_that_hangs_is_ended(soc, monkeypatch):
    soc.runs("sleep 600")
    soc.fleet.testbed = replace(soc.fleet.testbed, timeout_s=0.3)
    monkeypatch.setattr(running, "_SLOWNESS_ALLOWED", 0)
    began = time.monotonic()
    assert "did not finish" in run_micro(soc.fleet, point("echo")).reason
    assert time.monotonic() - began < 60


SUITE = """
[[compute]]
benchmark = "router"
role = "host"
duration = "1ms"

[[accel]]
benchmark = "deflate"
role = "soc"
duration = "1ms"
"""


def test_a_suite_is_run_resumed_reported_shown_and_imported(local, tmp_path):
    out = tmp_path / "out"
    run = ("run", written(tmp_path / "s.toml", f"repeat = 1\n{SUITE}"), "--out", out)
    assert "soc deflate 1KiB" in offpath(*run, "--dry-run").stdout and not out.exists()

    offpath(*run, "--no-report")
    points_file = out / "points.jsonl"
    first, _ = points_file.read_text().splitlines(keepends=True)
    points_file.write_text(first)
    offpath(*run, "--resume")
    kept, _ = points_file.read_text().splitlines(keepends=True)
    assert kept == first

    for shown in ((out / "report.html").read_text(), offpath("show", out).stdout):
        assert all(words in shown for words in ("router", "isa-l", "No SmartNIC took part"))
    drawn = {file.stem for file in out.glob("figures/*.png")}
    assert drawn == {"kernels_1KiB", "deflate-by-size"}

    table = offpath("show", out, "--format", "csv").stdout
    offpath("import", "csv", written(tmp_path / "t.csv", table), "--out", tmp_path / "again")
    rows = list(csv.DictReader(table.splitlines()))
    assert [(r["kind"], r["status"], r["device"], r["engine_type"]) for r in rows] == [
        ("compute", "ok", "cpu", ""),
        ("accel", "ok", "cpu", "software"),
    ]
    assert rows_of(tmp_path / "again") == rows


def test_deploy_copies_it_or_says_why_not(local, tmp_path):
    def node(name, settings=""):
        return {"launcher": f"env {settings}", "agent": str(tmp_path / name / "agent")}

    script(tmp_path / "notes/offpath-micro", "mine")
    testbed = bed(tmp_path, host=node("notes"), soc=node("soc"))
    done = offpath("deploy", "--testbed", testbed)
    assert [line.split()[3] for line in done.stdout.splitlines()[1:]] == ["no", "yes"]
    assert "host gets no offpath-micro" in done.stderr and "is left alone" in done.stderr
    with open_fleet(load_testbed(str(testbed))) as fleet:
        assert run_micro(fleet, point("router")).status == "ok"


@pytest.mark.packaging
def test_a_node_with_the_libraries_builds_its_own(local, tmp_path):
    from offpath_bench import deploying

    testbed = load_testbed(str(bed(tmp_path, host={}, soc={"agent": str(tmp_path / "agent")})))
    node = replace(testbed.nodes["soc"], launcher=("env",))
    shutil.copy(AGENT, node.agent)
    compiler = unoptimized(tmp_path)
    surveyed = {name: " ".join(rest) for name, *rest in deploying.survey(node, "tools.sh", 60)}
    require("dpdk" in surveyed, "DPDK")
    deploying._deploy_micro(node, surveyed | {"compiler": str(compiler)}, True, print)
    assert (tmp_path / "offpath-micro").read_bytes() != MICRO.read_bytes()
    with open_fleet(testbed) as fleet:
        outcome = run_micro(fleet, point("hash", prefer="dpdk"))
    assert outcome.parameters["engine"] == "dpdk:crypto_openssl"


def row(benchmark, role="host", **columns):
    kind = "accel" if benchmark in compute_columns.ACCELERATED else "compute"
    fixed = {"status": "ok", "source": "measured", "device": "cpu", "threads": 1}
    return {"kind": kind, "benchmark": benchmark, "role": role, **fixed, **columns}


def test_figures_keep_roles_and_engines_apart():
    engines = {"isa-l": "software", "dpdk:mlx5_pci": "hardware"}
    rows = [
        row("deflate", engine=e, engine_type=t, size_bytes=s, batch=b, bytes_per_s=s * b * 1e5)
        for e, t in engines.items()
        for s, b in ((64, 32), (1024, 32), (1024, 1))
    ]
    rows += [
        row(name, role, size_bytes=1024, mean_ns=ns)
        for role, name, ns in (("soc", "router", 90), ("soc", "echo", 60), ("host", "router", 30))
    ]
    rows += [
        row("headroom", size_bytes=size, line_bytes_per_s=25e9, headroom_ns=0, cores_needed=cores)
        for size, cores in ((64, 6), (1024, 1.5))
    ]
    rows.append(row("firewall", status="skipped"))
    kernels, room, by_size, by_batch = compute_charts(rows, lambda n: n.replace("soc", "Arm"))

    def drawn(chart):
        return {line.name: [(s.x, *s.ys) for s in line.samples] for line in chart.series}

    assert kernels.categories == ("echo", "router")
    assert drawn(kernels) == {"host": [(1, 30)], "Arm": [(0, 60), (1, 90)]}
    assert drawn(room) == {"host": [(64, 6), (1024, 1.5)]}
    assert "2 of 2 points miss line rate" in " ".join(room.footnotes)
    assert list(drawn(by_size)) == [f"host, {e} ({t})" for e, t in reversed(engines.items())]
    assert drawn(by_batch)["host, isa-l (software)"] == [(1, 1024e5), (32, 32768e5)]
    assert (by_size.title, by_size.section) == (
        "Deflate by size: 1 thread, batch 32",
        "Accelerators",
    )
    assert by_size.notice.startswith("No SmartNIC took part")
    with style.styled(None):
        (panel,) = drawing.compose(kernels, "").axes
        assert drawing.render(room, "")["png"]
    assert [bar.get_width() for bar in panel.patches] == [30, 60, 90]


def test_the_spread_of_a_time_is_inverted_for_a_rate():
    # Times of 0.5, 1 and 2.
    assert drawing.spread_bar(10, {"spread": 1.5, "spread_below": 0.5}, inverse=True) == (5, 20)
