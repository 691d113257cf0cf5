"""`offpath import csv`: the round trip, and files as people save or type them."""

import io
import random
import time

import pytest

from offpath import store, words
from offpath.records import Record, Run
from offpath.results import Results
from offpath.text import write_csv
from test_import_command import FIXTURES, import_text, run_import

HEADER = "path,transport,op,mode,size_bytes,p50_ns,ops_per_s\n"
ROWS = "client-host,rdma,read,latency,4096,2612.5,\nclient-soc,rdma,write,throughput,64,,1250000\n"
CLEAN = HEADER + ROWS
#: A summary's row is one record, however many repetitions it stood for.
NOT_KEPT = ("repetitions",)


def shown(directory):
    results, text = Results(directory), io.StringIO()
    write_csv(text, results.columns, (map(row.get, results.columns) for row in results.rows))
    return text.getvalue()


def filled(rows):
    return [{k: v for k, v in row.items() if v is not None and k not in NOT_KEPT} for row in rows]


def one_row(tmp_path, header, cells):
    table = f"path;transport;op;mode;{header}\nclient-host;rdma;read;throughput;{cells}\n"
    return import_text(tmp_path, "csv", table)


def test_the_least_that_a_file_needs(tmp_path):
    outcome = import_text(tmp_path, "csv", CLEAN)
    latency, throughput = outcome.rows
    assert (outcome.code, latency["p50_ns"], latency.get("ops_per_s")) == (0, 2612.5, None)
    assert (latency["source"], latency["device"], latency["status"]) == (
        "imported",
        "unknown",
        "ok",
    )
    assert throughput["bytes_per_s"] == 64 * 1_250_000


def random_record(rng, number):
    size = rng.choice([1, 64, 4096, 2**30])
    rate = rng.choice([rng.uniform(1, 1e8), round(rng.uniform(1, 999), 3), 5e-05])
    texts = [
        "=SUM(A1)",
        "-x",
        "'+y",
        'a "b", c',
        "two\nlines",
        "n/a",
        "caf\u00e9; 1,5",
        "# 7",
        None,
    ]
    status = rng.choice(["ok", "ok", *words.STATUSES])
    metrics = {"ops_per_s": rate, "bytes_per_s": rate * size, "p50_ns": rng.uniform(1, 1e7)}
    return Record(
        run="r",
        request=str(number),
        parameters={
            "path": rng.choice([*words.CARD_PATHS, "soc-soc2"]),
            "transport": rng.choice([*words.TRANSPORTS, "cxl"]),
            "op": rng.choice(words.OPS),
            "mode": rng.choice(words.MODES),
            "size_bytes": size,
            "threads": number + 1,
            "bidirectional": rng.random() < 0.5,
            "inline_bytes": 0,
            "load_share": rng.random(),
            "duration_ns": 200_000_000,
        },
        settings=rng.choice([{}, {"mtu": "4096", "link": "a=b"}]),
        mix=rng.choice(texts),
        label=rng.choice(texts),
        source=rng.choice(words.SOURCES),
        device=rng.choice(["bluefield-2", "rxe", "loopback"]),
        status=status,
        reason=None if status == "ok" else "it broke, twice",
        metrics={**metrics, "lost_ops": 0} if status == "ok" else {},
        oversubscribed=rng.choice([None, True, False]),
        notes=rng.choice([[], ["One.", "Two."]]),
    )


@pytest.mark.parametrize("seed", range(10))
def test_what_show_writes_comes_back(tmp_path, seed):
    rng = random.Random(seed)
    with store.create(tmp_path / "original", Run(origin="run")) as writer:
        for number in range(30):
            writer.append(random_record(rng, number))
    outcome = import_text(tmp_path, "csv", shown(tmp_path / "original"))
    assert outcome.code == 0 and "warning" not in outcome.messages
    assert filled(outcome.rows) == filled(Results(tmp_path / "original").rows)


def test_imported_logs_come_back_with_their_failures_and_spread(tmp_path):
    logs = run_import(tmp_path, "perftest", FIXTURES)
    assert any(row.get("spread") for row in logs.rows)
    assert filled(import_text(tmp_path, "csv", shown(logs.out)).rows) == filled(logs.rows)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.upper(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("2612.5", "2.612,5"),
        'Results, "March\n\n,,,\n' + CLEAN.replace("\n", "\n,,,,,,\n\n") + "Measured by Ana\n",
        "# made by a script, with care\n" + HEADER + HEADER + "# warm, quiet\n" + ROWS,
        CLEAN.replace("4096,2612.5,", "4KiB,2.6125us,n/a").replace("1250000", "1.25M/s"),
        CLEAN.replace("4096", '"4,096"').replace("1250000", '"1,250,000"'),
        CLEAN.replace("4096", "4096.0").replace("1250000", "1.25E+06"),
        CLEAN.replace("1250000", "1\u00a0250\u00a0000").replace("2612.5,", "2612.5"),
        CLEAN.replace("client-host", "Client -> Host").replace("client-soc", "client_soc"),
        "Path,Transport,Op,Mode,Size (bytes),p50 [ns],ops/s\n" + ROWS,
        "path,transport,op,mode,size,p50_us,ops_per_s\n" + ROWS.replace("2612.5", "2.6125"),
        "".join(f"|{line.replace(',', '|')}|\n" for line in (HEADER + "---,---\n" + ROWS).split()),
        HEADER + ROWS.replace("\n", ",\n"),
    ],
    ids=range(17),
)
def test_files_as_people_save_them(tmp_path, text):
    outcome = import_text(tmp_path, "csv", text)
    assert outcome.rows == import_text(tmp_path, "csv", CLEAN).rows, outcome.messages


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("size_bytes;bytes_per_s", "1GiB;200Gb/s", {"size_bytes": 2**30, "bytes_per_s": 25e9}),
        ("size_bytes;bandwidth (Gb/s)", "1000;8", {"ops_per_s": 1e6}),
        ("size_bytes;ops_per_s", "0;5", {"size_bytes": 0, "bytes_per_s": None}),
        ("size_bytes;p50_ns;p99_ns", "64;1.234;2,5", {"p50_ns": 1234}),
        ("size_bytes;p50_ns;p99_ns", "64;1.234;2.5", {"p50_ns": 1.234}),
        ("size_bytes;p50_ns;ops_per_s", "64;0;5", {"p50_ns": None}),
        ("size_bytes;ops_per_s;mix", "64;0;a", {"ops_per_s": 0}),
        ("size_bytes;ops_per_s;status", "64;5;Failed", {"status": "failed", "ops_per_s": None}),
    ],
)
def test_cells(tmp_path, header, cells, expected):
    (row,) = one_row(tmp_path, header, cells).rows
    assert {column: row.get(column) for column in expected} == expected


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("size_bytes;p50_ns", "64;1,234", 'line 2: p50_ns: "1,234" can mean 1234 or 1.234. Write'),
        ("size_bytes;p50_ns", "64;1.234", 'line 2: p50_ns: "1.234" can mean'),
        ("size_bytes;p50", "64;2.6", 'line 2: p50_ns: "2.6" is not a time with its unit'),
        ("size_bytes;bandwidth", "64;90", '"90" is not a bandwidth'),
        ("size_bytes;p50_ns", "64;-5", "negative"),
        ("size_bytes;p50_ns", "64;1e999", "too large"),
        ("size_bytes;p50_ns", "64.5;5", "not a whole number"),
        ("size_bytes;p50_ns", ";5", "line 2: no value for size_bytes"),
        ("size_bytes;ops_per_s", "64;0", "no figure above 0"),
        ("size_bytes;p50_ns", "64;2;6", "7 cells under 6 headings"),
        ("size_bytes;p50_ns;threads", "64;2;0", "threads: it must be 1 or more"),
        ("size_bytes;p50_ns;source", "64;2;guessed", '"guessed" is unknown'),
        ("size_bytes;p50_ns;p50_us", "64;2;2", "line 1: 2 columns stand for p50_ns"),
        ("sise_bytes;p50_ns", "64;2", 'Is "sise_bytes" meant to be size_bytes?'),
        ("size_bytes;label", "64;a", "the header has no figure"),
        ("size_bytes;p50_ns;label", '64;2;"a\na;b;c;d;e;f;g', "line 2: not valid CSV: a quote"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, header, cells, message):
    outcome = one_row(tmp_path, header, cells)
    assert outcome.code == 2
    assert message in outcome.messages


@pytest.mark.parametrize("rows", [ROWS, "".join(reversed(ROWS.splitlines(keepends=True)))])
def test_a_split_number_that_pushes_out_an_empty_cell_is_refused(tmp_path, rows):
    text = HEADER + rows.replace("2612.5", "2,612")
    line = 1 + text[: text.index("2,612")].count("\n")
    assert f"line {line}: 8 cells under 7 headings" in import_text(tmp_path, "csv", text).messages


@pytest.mark.parametrize("separator", ",;\t|")
def test_only_commas_between_cells_prove_a_decimal_point(tmp_path, separator):
    outcome = import_text(tmp_path, "csv", CLEAN.replace("2612.5", "2.612").replace(",", separator))
    assert ('"2.612" can mean' in outcome.messages) == (separator != ",")


def test_a_label_that_starts_with_a_hash_is_no_comment(tmp_path):
    rows = "".join(f"#{n} of 2,{row}\n" for n, row in enumerate(ROWS.split(), 1))
    outcome = import_text(tmp_path, "csv", f"label,{HEADER}{rows}")
    assert [row["label"] for row in outcome.rows] == ["#1 of 2", "#2 of 2"]


def test_a_file_cut_inside_its_last_row_is_refused(tmp_path):
    outcome = import_text(tmp_path, "csv", CLEAN + "client-host,rdma,read,latency,8,26")
    assert "line 4: the file ends in the middle" in outcome.messages


def test_equal_rows_are_repetitions_and_an_unknown_column_is_pointed_out(tmp_path):
    rows = "".join(f"client-host,rdma,read,latency,64,{ns},,{ns}\n" for ns in (10, 30, 20))
    outcome = import_text(tmp_path, "csv", HEADER.replace("\n", ",treads\n") + rows)
    assert [(row["repetitions"], row["p50_ns"]) for row in outcome.rows] == [(3, 20)]
    assert 'the column "treads" is left out. Did you mean "threads"?' in outcome.messages
    assert "repetitions" in outcome.messages


@pytest.mark.parametrize("seed", range(10))
def test_mangled_files_end_in_results_or_a_message(tmp_path, seed):
    rng = random.Random(seed)
    junk = [*',;"\n\t.-#e0\0', "9" * 400, "nan", "1e99", "\u0663", "\u00b2", "KiB", "%"]
    for _ in range(40):
        text = CLEAN
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(HEADER) - 9, len(text))
            text = text[:at] + rng.choice(junk) + text[at + rng.randrange(3) :]
        outcome = import_text(tmp_path, "csv", text)
        assert (outcome.code, bool(outcome.rows)) in ((0, True), (2, False))


def test_time_grows_with_the_rows_and_no_faster(tmp_path):
    def seconds(count):
        rows = "".join(f"client-host,rdma,read,latency,{n + 1},1.234,\n" for n in range(count))
        start = time.process_time()
        assert len(import_text(tmp_path, "csv", HEADER + rows).rows) == count
        return time.process_time() - start

    assert seconds(10_000) < 30 * seconds(1000)
