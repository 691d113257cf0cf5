"""Testbed and suite files, and flags."""

import random
from importlib.resources import files

import pytest

from command import offpath, written
from offpath.errors import InputError
from offpath_bench import config_file, expansion, suite
from offpath_bench import testbed as beds

PAIR = "[nodes.client]\n[nodes.host]\n"
SWEEP = 'op = "read"\nmode = "latency"\nsize = 64\n'


def points(tmp_path, text):
    loaded = suite.load_suite(str(written(tmp_path / "s.toml", text)))
    return [
        each.parameters for each in expansion.expand(loaded, ["client", "host"], lambda _: ["tcp"])
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (PAIR + 'adress = "192.0.2.1"', ["nodes.host.adress", '"address"']),
        (PAIR + 'address = "server.example"', ["nodes.host.address", "numeric"]),
        (PAIR + 'address = "0.0.0.0"', ["nodes.host.address", "one interface"]),
        (PAIR + "[nodes.sco]", ["nodes.sco.role", '"soc"']),
        (PAIR + '[nodes.b]\nrole = "host"', ["nodes.b", "so has"]),
        (PAIR + "cpus = '4-2'", ["nodes.host.cpus"]),
        (PAIR + "launcher = 'ssh \"a'", ["nodes.host.launcher", "quotation"]),
        ('transports = ["rmda"]\n' + PAIR, ["transports", '"rdma"']),
        ("timeout = 10\n" + PAIR, ["timeout", "unit"]),
        ("[node.client]", ["node", '"nodes"']),
        ("[[nodes]]", ["nodes", "table"]),
        ("[nodes.client]", ["two or more"]),
        ("[nodes.client", ["not valid TOML"]),
        ("a = " + "[" * 100_000, ["not valid TOML"]),
        ("#" * 2**21, ["1 MiB"]),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_in_a_testbed_names_the_file_and_the_key(tmp_path, text, said):
    with pytest.raises(InputError) as raised:
        beds.load_testbed(str(written(tmp_path / "mine.toml", text)))
    for words in ["mine.toml", *said]:
        assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"[[sweep]]\n{SWEEP}[[sweep]]\n{SWEEP}treads = 2", ["sweep[2].treads", '"threads"']),
        (SWEEP.replace("read", "raed"), ["op", '"read"']),
        (SWEEP.replace("64", '"65MiB"'), ["size", "1B to 64MiB"]),
        (SWEEP.replace("64", "[]"), ["size", "empty"]),
        (SWEEP.replace("size = 64", ""), ["size", "missing"]),
        (SWEEP.replace("latency", "load"), ["rate"]),
        (SWEEP + "duration = 200", ["duration", "unit"]),
        (SWEEP + f"depth = {[*range(1, 1000)]}\nbatch = {[*range(1, 200)]}", ["100,000"]),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_in_a_suite_names_the_file_and_the_key(tmp_path, text, said):
    with pytest.raises(InputError) as raised:
        points(tmp_path, text)
    for words in ["s.toml", *said]:
        assert words in str(raised.value)


def test_a_suite_is_a_cross_product_without_points_that_differ_in_nothing(tmp_path):
    text = (
        'op = "read"\nmode = ["latency", "throughput"]\nsize = [64, "1KiB", 1024]\ndepth = [4, 8]'
    )
    assert [(p["mode"][0], p["size_bytes"], p["depth"]) for p in points(tmp_path, text)] == [
        *[("l", 64, 1), ("l", 1024, 1)],
        *[("t", 64, 4), ("t", 64, 8), ("t", 1024, 4), ("t", 1024, 8)],
    ]


def test_a_file_saved_on_windows_and_in_capitals_reads_the_same(tmp_path):
    saved = "\ufeff" + SWEEP.replace("read", "READ").replace("\n", "\r\n")
    assert points(tmp_path, saved) == points(tmp_path, SWEEP)


@pytest.mark.parametrize(
    ("folder", "load"), [("suites", suite.load_suite), ("testbeds", beds.load_testbed)]
)
def test_a_mangled_config_loads_or_is_refused(tmp_path, folder, load):
    chance = random.Random(1)
    values = ["1", "-1", "1.5", "nan", "true", '""', "[]", "[[1]]", "{}", "[{}]", "2026-01-01"]
    refused = 0
    for name in config_file.builtin_names(folder):
        assert load(name).name == name
        original = (files("offpath_bench") / f"configs/{folder}/{name}.toml").read_text()
        for _ in range(150):
            lines = original.splitlines()
            at = chance.randrange(len(lines))
            lines[at] = f"{lines[at].split('=')[0].strip('[]')} = {chance.choice(values)}"
            try:
                load(str(written(tmp_path / "mangled.toml", "\n".join(lines))))
            except InputError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--size 4XB", "--size"),
        ("--size 8 --path client-baseline", "has no baseline"),
        ("--size 8 --testbed locl", '"local"'),
        ("--size 8 --threads 0", "--threads"),
        ("", "--size"),
    ],
)
def test_a_bad_flag_exits_with_2_and_makes_nothing(tmp_path, flags, said):
    arguments = f"bench --op read --mode latency {flags}".split()
    assert said in offpath(*arguments, status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
