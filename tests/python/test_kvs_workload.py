"""The workload `kvs`, and YCSB's workloads as the store's traffic."""

import pytest

from command import written
from offpath.errors import InputError
from offpath_bench.apps.kvs.workloads import read_traffics
from offpath_bench.commands.options import Flags, load_workload
from offpath_paths.planning.kvs_workload import ALTERNATIVES, Settings
from offpath_paths.planning.workload import read_workload
from workloads import HOST, SOC, peak, planned, request, shares_of, step, workload


def classes_of(**settings):
    return {each.name: each for each in read_workload({"kvs": settings}).classes}


def steps_of(request_class):
    return {
        each.name: [(s.path, s.op, s.mean_bytes, s.reply_bytes) for s in each.steps]
        for each in request_class.alternatives
    }


def test_each_alternative_has_the_steps_and_sizes_of_the_layout():
    classes = classes_of(key_size=20, value_size="1000B")
    hot, cold, put = map(steps_of, classes.values())
    assert tuple(hot) == ALTERNATIVES
    assert hot.keys() - cold.keys() == {"soc-cache-send", "soc-cache-read"}
    assert hot["soc-index-read"] == [(SOC, "read", 64, None), (HOST, "read", 1040, None)]
    assert hot["soc-index-proxy"] == [(SOC, "send", 28, 1008), ("soc-host", "read", 1040, None)]
    assert put["host-send"] == [
        (HOST, "send", 1028, 8),
        ("host-soc", "send", 16, 8),
        ("host-soc", "send", 80, None),
        ("soc-host", "read", 1040, None),
    ]
    without_cache = classes_of(soc_memory=Settings().soc_index_bytes)["put"]
    assert [each.op for each in without_cache.alternatives[0].steps] == ["send"] * 3
    for each in classes["hot-get"].alternatives:
        assert each.steps[-1].accepts("emu-dma") == each.name.endswith("-dma")
        assert each.steps[-1].accepts("rdma") != each.name.endswith("-dma")
    assert [each.name for each in load_workload("kvs").classes] == ["hot-get", "cold-get", "put"]


@pytest.mark.parametrize("skew", [0, 0.5, 1, 1.5])
def test_hot_gets_are_those_of_the_keys_that_the_cache_has_room_for(skew):
    settings = Settings(keys=50_000, skew=skew, soc_memory_bytes=2 * 2**20)
    assert 7_000 < settings.hot_keys < (2 * 2**20 - 50_000 * 64 / 3) / 96
    popularity = [rank**-skew for rank in range(1, 50_001)]
    hot = sum(popularity[: settings.hot_keys]) / sum(popularity)
    classes = classes_of(keys=50_000, skew=skew, soc_memory="2MiB", write_ratio="20%")
    weights = [each.weight for each in classes.values()]
    assert weights == pytest.approx([0.8 * hot, 0.8 * (1 - hot), 0.2], rel=1e-4)


@pytest.mark.parametrize("memory", [0, "1MiB"])
def test_a_soc_without_room_for_the_index_is_left_out_and_both_get_classes_stay(memory):
    classes = classes_of(soc_memory=memory, write_ratio=0)
    assert [list(steps_of(each)) for each in classes.values()] == [
        *[["host-read", "host-send"]] * 2,
        ["host-send"],
    ]
    assert len(classes["put"].alternatives[0].steps) == 1


def test_a_step_without_dma_keeps_the_planner_off_it(tmp_path):
    points = [peak("soc-host", 1e6), peak("soc-host", 9e6, transport="doca-dma")]
    plan = planned(tmp_path, points, workload(request(way=[step("soc-host", dma=False)])))
    assert shares_of(plan) == {"way": 1}
    assert plan.predicted.ops_per_s == pytest.approx(1e6)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"kvs": {"key": 5}}, 'kvs.key: unknown key. Did you mean "keys"'),
        ({"kvs": {"write_ratio": 5}}, "kvs.write_ratio: .* out of range"),
        ({"kvs": {}, "limits": {"soc_memory": 1}}, "limits.soc_memory: beside"),
        ({"kvs": {}, "request": []}, "request: .kvs. gives the requests"),
    ],
)
def test_a_bad_table_is_refused_by_its_key(content, said):
    with pytest.raises(InputError, match=said):
        read_workload(content)


def traffic(*names, files=(), overrides=(), **flags):
    (one,) = read_traffics([*map(str, names)], files, overrides, Flags(flags, ""), Settings())
    return one


def test_the_letters_are_the_core_workloads(caplog):
    found = read_traffics(["a,B", "c,d,f"], (), (), Flags({}, ""), Settings())
    assert [(each.name, each.mix, each.distribution) for each in found] == [
        ("YCSB A", "read 50%, update 50%", "zipfian"),
        ("YCSB B", "read 95%, update 5%", "zipfian"),
        ("YCSB C", "read 100%", "zipfian"),
        ("YCSB D", "read 95%, insert 5%", "latest"),
        ("YCSB F", "read 50%, read-modify-write 50%", "zipfian"),
    ]
    assert {(t.settings.keys, t.settings.value_bytes, t.settings.skew) for t in found} == {
        (1000, 1000, 0.99)
    }
    assert found[-1].settings.write_ratio == pytest.approx(1 / 3)
    assert not caplog.text


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_a_property_file_is_read_as_java_reads_it(tmp_path, caplog, ending, encoding):
    lines = [
        "recordcount = 5\\",
        "    00",
        "# Zoë's, which does not go on \\",
        "readproportion:0.7",
        "  ! insertproportion=0.5",
        "updateproportion 0.9",
        "update\\u0070roportion\t0.3  ",
        "",
        "workload=com.yahoo.ycsb.workloads.CoreWorkload",
        "fieldcount=1",
        "requestdistribution=latest",
    ]
    (tmp_path / "mine").write_bytes(ending.join(lines).encode(encoding))
    read = traffic(tmp_path / "mine")
    assert (read.name, read.mix, read.distribution) == ("mine", "read 70%, update 30%", "latest")
    assert (read.settings.keys, read.settings.value_bytes) == (500, 100)
    assert not caplog.text


def test_later_files_then_properties_then_flags_win(tmp_path):
    large = str(written(tmp_path / "large.dat", "recordcount=7000\nfieldlength=8\nfieldcount=3"))
    read = traffic("a", files=[large], overrides=["fieldcount=4"]).settings
    assert (read.keys, read.value_bytes) == (7000, 32)
    read = traffic(files=[large], overrides=["recordcount=5"], keys="9", value_size="1KiB").settings
    assert (read.keys, read.value_bytes, read.skew, read.write_ratio) == pytest.approx(
        (9, 1024, 0, 0.05)
    )


def test_a_file_may_be_named_like_a_letter(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for name in "ae":
        written(tmp_path / name, "recordcount=7\nfieldcount=1")
        for read in (traffic(files=[name]), traffic(f"./{name}")):
            assert (read.name, read.settings.keys) == (name, 7)
    assert not caplog.text
    assert traffic("a").name == "YCSB A" and "give ./a" in caplog.text
    with pytest.raises(InputError, match='-P: cannot read "b"'):
        traffic(files=["b"])


def test_what_is_not_heeded_is_named(tmp_path, caplog):
    text = "recordcount=9\nreadproportion=0.5\nUpdateProportion=0.5\nthreadcount=4\ntable=t"
    assert traffic(written(tmp_path / "w", text)).mix == "read 90.91%, update 9.091%"
    assert len(caplog.records) == 4
    for said in (
        "line 4: threadcount is not used",
        'line 3: UpdateProportion is unknown, and is not used. Did you mean "updateproportion"?',
        "add up to 0.55, and are scaled: readproportion 0.5, updateproportion 0.05 by default",
        "writeallfields is taken as true",
    ):
        assert said in caplog.text


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("scanproportion=0.01", "line 2: scanproportion: it must be 0: .* no scans"),
        ("requestdistribution=hotspot", "hotspot is not supported"),
        ("fieldlengthdistribution=zipfian", "must be constant"),
        ("workload=site.ycsb.workloads.TimeSeriesWorkload", "only YCSB's CoreWorkload"),
        ("insertstart=5", "insertstart: it must be 0"),
        ("readproportion=0,5", '"0,5" is not a number'),
        ("readproportion=0.5 # half", "A comment needs a line of its own"),
        ("readproportion=nan", "out of range"),
        ("readproportion=0\nupdateproportion=0", "every proportion is 0"),
        ("fieldlength=200000", "a record of 10 x .* is not 16B to 1MiB"),
        ("recordcount=0", "recordcount: .* out of range"),
        ("\0", "not UTF-8 or Latin-1"),
    ],
)
def test_what_cannot_be_run_as_written_is_refused(tmp_path, line, said):
    with pytest.raises(InputError, match=said):
        traffic(written(tmp_path / "w", f"recordcount=10\n{line}"))
