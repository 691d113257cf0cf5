"""Which tables are one run, one point or a failure, in files and in folders."""

import itertools
import os
import random
import shutil

import pytest

from offpath_bench.importers import input_file
from offpath_bench.importers.perftest import inputs, reading
from test_import_command import FIXTURES, import_text, run_import

READ_LAT = (FIXTURES / "read-lat.txt").read_text()
WRITE_BW = (FIXTURES / "write-bw.txt").read_text()
NO_SERVER = (FIXTURES / "no-server.txt").read_text()
SWEEP = (FIXTURES / "send-bw-ud-sweep.txt").read_text().replace(": UD", ": RC")
BARE_TABLE = WRITE_BW[WRITE_BW.index(" #bytes") :]


def summary(outcome, *columns):
    return [tuple(row.get(column) for column in columns) for row in outcome.rows]


def test_the_path_and_the_card_are_the_users_to_give(tmp_path):
    log = READ_LAT.replace("rxe0", "mlx5_0")
    default = import_text(tmp_path, "perftest", log)
    assert summary(default, "path", "device", "smartnic") == [("client-host", "unknown", False)]
    assert "No --path" in default.messages
    given = import_text(tmp_path, "perftest", log, "--path", "host-soc", "--device", "BlueField 2")
    assert summary(given, "path", "device", "smartnic") == [("host-soc", "bluefield-2", True)]
    assert "No --path" not in given.messages


def test_the_log_outranks_the_options(tmp_path):
    outcome = import_text(tmp_path, "perftest", READ_LAT, "--device", "bluefield-2", "--op", "send")
    assert summary(outcome, "device", "op", "p50_ns") == [("rxe", "read", 588_320)]
    assert outcome.messages.count("is ignored") == 2


def test_a_table_without_a_verb_needs_op(tmp_path):
    refused = import_text(tmp_path, "perftest", BARE_TABLE)
    assert refused.code == 2
    assert "--op" in refused.messages
    assert summary(import_text(tmp_path, "perftest", BARE_TABLE, "--op", "read"), "op") == [
        ("read",)
    ]
    named = import_text(tmp_path, "perftest", "Running ib_send_bw...\n" + BARE_TABLE)
    assert summary(named, "op", "label") == [("send", None)]


def test_runs_with_the_same_settings_are_repetitions(tmp_path):
    runs = (
        f"Mon Mar  3 10:00:0{n} UTC 2025\nRunning iteration {n}...\n"
        + READ_LAT.replace("588.32", typical).replace("PSN 0x", f"PSN 0x{n}")
        for n, typical in enumerate(["590.11", "700.12", "580.13"])
    )
    outcome = import_text(tmp_path, "perftest", "".join(runs))
    assert summary(outcome, "repetitions", "p50_ns", "label") == [(3, 590_110, None)]


@pytest.mark.parametrize(
    "other",
    [
        WRITE_BW.replace("4096[B]", "1024[B]"),
        WRITE_BW.replace("TX depth        : 128", "TX depth        : 64"),
        WRITE_BW.replace("192:00:02:02", "192:00:02:03"),
        "to the other card\n" + WRITE_BW,
        "$ ib_write_bw --rate_limit=5 peer\n" + WRITE_BW,
    ],
    ids=["mtu", "depth", "peer", "title", "option"],
)
def test_runs_that_differ_are_different_points(tmp_path, other):
    assert summary(import_text(tmp_path, "perftest", WRITE_BW + other), "repetitions") == [(1,)] * 2


@pytest.mark.parametrize("table", [WRITE_BW, BARE_TABLE])
def test_a_title_covers_the_tables_under_it(tmp_path, table):
    again = table.replace("PSN 0x", "PSN 0x1")
    log = "".join(f"=== {title} ===\n\nrun 1\n{table}run 2\n{again}done\n" for title in ("A", "B"))
    outcome = import_text(tmp_path, "perftest", log, "--op", "write")
    assert summary(outcome, "label", "repetitions") == [("A", 2), ("B", 2)]


def test_a_title_may_stand_over_rows_that_share_a_header(tmp_path):
    header, row, _ = BARE_TABLE.splitlines(keepends=True)
    outcome = import_text(tmp_path, "perftest", f"A\n{header}{row}B\n{row}", "--op", "write")
    assert summary(outcome, "label", "repetitions") == [("A", 1), ("B", 1)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["write-bw.server.txt", "write-bw.json", "write-bw.txt"], {"depth": 128}),
        (["write-bw.txt", "write-bw.txt"], {"depth": 128}),
        (["write-bw-reversed.txt", "write-bw-reversed.server.txt"], {"depth": 128}),
        (["write-bw-report-both.json", "write-bw-report-both.txt"], {"ops_per_s": 3046}),
        (["send-lat.server.txt", "send-lat.txt", "send-lat.json"], {"p50_ns": 2 * 631_140}),
        (["read-lat.server.txt", "read-lat.txt"], {"p50_ns": 588_320}),
    ],
)
def test_several_accounts_of_one_run_count_once(tmp_path, names, expected):
    files = [FIXTURES / name for name in names]
    joined = "".join(file.read_text() for file in dict.fromkeys(files))
    for outcome in (
        run_import(tmp_path, "perftest", *files),
        import_text(tmp_path, "perftest", joined),
    ):
        assert outcome.code == 0
        assert summary(outcome, "repetitions", *expected) == [(1, *expected.values())]


def test_a_copy_of_a_log_is_no_repetition(tmp_path):
    copy = shutil.copy(FIXTURES / "write-bw.txt", tmp_path)
    outcome = run_import(tmp_path, "perftest", FIXTURES / "write-bw.txt", copy)
    assert summary(outcome, "repetitions", "spread") == [(1, None)]
    assert f"passed over: {copy}: the same run as" in outcome.messages
    assert summary(import_text(tmp_path, "perftest", WRITE_BW * 2), "repetitions") == [(1,)]


def test_both_ends_without_addresses_are_paired_by_their_figures(tmp_path):
    lines = ((FIXTURES / "write-bw.server.txt").read_text() + WRITE_BW).splitlines(keepends=True)
    log = "".join(line for line in lines if "address" not in line)
    assert summary(import_text(tmp_path, "perftest", log), "repetitions", "depth") == [(1, 128)]


def test_both_ends_writing_to_one_terminal(tmp_path):
    server, client = (FIXTURES / "write-bw.server.txt").read_text(), WRITE_BW
    marks = (" local address", " #bytes", " 4096 ")
    cuts = [[0, *map(end.index, marks), None] for end in (server, client)]
    parts = [
        [end[a:b] for a, b in itertools.pairwise(cut)]
        for end, cut in zip((server, client), cuts, strict=True)
    ]
    outcome = import_text(tmp_path, "perftest", "".join(itertools.chain(*zip(*parts, strict=True))))
    assert summary(outcome, "status", "repetitions", "ops_per_s") == [("ok", 1, 2587)]


def test_a_server_that_prints_no_figures_is_not_a_failed_run(tmp_path):
    assert run_import(tmp_path, "perftest", FIXTURES / "read-lat.server.txt").code == 2


@pytest.mark.parametrize(
    ("name", "good_rows", "reason"),
    [
        ("no-server.txt", 0, "Couldn't connect to 192.0.2.2:18515"),
        ("no-device.txt", 0, "IB device mlx5_9 not found"),
        ("write-bw-uc-failed.txt", 0, "Can't produce a report"),
        ("write-bw-limit.txt", 1, "after 4KiB: Error: BW result is below bw limit"),
        ("send-bw-peer-failed.txt", 1, "Couldn't read remote address"),
    ],
)
def test_a_failed_run_keeps_its_good_rows_and_exits_1(tmp_path, name, good_rows, reason):
    outcome = run_import(tmp_path, "perftest", FIXTURES / name)
    assert outcome.code == 1
    assert summary(outcome, "status") == [("ok",)] * good_rows + [("failed",)]
    assert reason in outcome.rows[-1]["reason"] and reason in outcome.messages
    assert "bytes_per_s" not in outcome.rows[-1]


@pytest.mark.parametrize(
    ("log", "good_rows", "reason"),
    [
        (SWEEP[: SWEEP.index(" 512  ")], 8, "after 256B: the sweep stops short"),
        (SWEEP[: SWEEP.index("0.007820") + 5], 8, "in the middle of a row"),
        (SWEEP[: SWEEP.index("3.82")], 8, "does not fit its header"),
        (SWEEP[: SWEEP.index(" 2   ")], 0, "ends before any result"),
        (SWEEP.replace("3.82", "3,82"), 11, "does not fit its header"),
        (WRITE_BW.replace("10.11", "0.00").replace("0.002587", "0.000000"), 0, "zero"),
        (WRITE_BW.replace("10.11", "-nan").replace("0.002587", "inf"), 0, "not numbers"),
        ((FIXTURES / "write-bw.json").read_text()[:-30], 0, "the JSON ends inside"),
        ((FIXTURES / "write-bw.json").read_text() + NO_SERVER, 1, "Couldn't connect"),
        (WRITE_BW.replace("[Mpps]", "[Mpps] CPU_Util[%]").partition("587")[0], 0, "the middle"),
        (WRITE_BW + NO_SERVER + WRITE_BW, 1, "Couldn't connect"),
        (WRITE_BW + "VALIDATION: FAILED - 3 error(s)\n", 1, "VALIDATION: FAILED"),
    ],
    ids=lambda value: value if len(str(value)) < 40 else "log",
)
def test_damaged_output_is_a_failure(tmp_path, log, good_rows, reason):
    outcome = import_text(tmp_path, "perftest", log)
    (failed,) = (row for row in outcome.rows if row["status"] == "failed")
    assert (outcome.code, len(outcome.rows) - 1) == (1, good_rows)
    assert reason in failed["reason"]


@pytest.mark.parametrize("prefix", ["2025-03-03T10:00:00.123Z ", "[10:00:00] ", "> ", "\x1b[0m"])
def test_what_loggers_put_before_a_line_is_ignored(tmp_path, prefix):
    log = "".join(prefix + line for line in READ_LAT.splitlines(keepends=True))
    clean = import_text(tmp_path, "perftest", READ_LAT)
    assert import_text(tmp_path, "perftest", log).rows == clean.rows


@pytest.mark.parametrize("space", ["\N{NO-BREAK SPACE}", "\t", "  "])
@pytest.mark.parametrize("log", [SWEEP, READ_LAT, NO_SERVER], ids=["sweep", "latency", "failure"])
def test_any_white_space_is_a_space(tmp_path, log, space):
    pasted = import_text(tmp_path, "perftest", log.replace(" ", space))
    assert pasted.rows == import_text(tmp_path, "perftest", log).rows != []


@pytest.mark.parametrize("cause", ["larger than", "cannot be read", "cannot be listed"])
def test_what_may_hold_results_and_is_not_read_exits_1(tmp_path, monkeypatch, cause):
    logs = tmp_path / "logs"
    (logs / "locked").mkdir(parents=True)
    shutil.copy(FIXTURES / "write-bw.txt", logs)
    scandir = os.scandir

    def refuse_locked(folder):
        if str(folder).endswith("locked"):
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    if cause == "larger than":
        monkeypatch.setattr(input_file, "MAX_BYTES", 8192)
        (logs / "long.log").write_text(WRITE_BW * 10)
    elif cause == "cannot be read":
        (logs / "moved.log").symlink_to("absent")
    else:
        monkeypatch.setattr(os, "scandir", refuse_locked)
    outcome = run_import(tmp_path, "perftest", logs)
    assert (outcome.code, len(outcome.rows)) == (1, 1)
    assert cause in outcome.messages


def test_a_folder_lists_what_it_passes_over(tmp_path):
    logs = tmp_path / "logs"
    (logs / "day2").mkdir(parents=True)
    (logs / ".git").mkdir()
    shutil.copy(FIXTURES / "read-lat.txt", logs / os.fsdecode(b"caf\xe9.log"))
    shutil.copy(FIXTURES / "write-bw.txt", logs / "day2")
    (logs / "notes.md").write_text("Send BW Test\nFailed to book the machine on Monday.\n")
    (logs / "run.sh").write_text("ib_write_bw -a peer\n")
    (logs / "capture.bin").write_bytes(bytes(100))
    os.mkfifo(logs / "pipe")
    outcome = run_import(tmp_path, "perftest", logs)
    assert (outcome.code, summary(outcome, "op")) == (0, [("read",), ("write",)])
    for name in ("notes.md", "run.sh", "capture.bin", "pipe", ".git"):
        assert f"passed over: {logs / name}: " in outcome.messages

    (logs / "table.txt").write_text(BARE_TABLE)
    incomplete = run_import(tmp_path, "perftest", logs)
    assert (incomplete.code, len(incomplete.rows)) == (1, 2)
    assert "table.txt: line 1: the log does not name its verb" in incomplete.messages
    assert run_import(tmp_path, "perftest", logs / ".git").code == 2


def test_too_many_rows_or_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 11)
    assert "over 11 rows" in import_text(tmp_path, "perftest", SWEEP).messages
    monkeypatch.setattr(inputs, "MAX_FILES", 3)
    assert "more than 3 files" in run_import(tmp_path, "perftest", FIXTURES).messages


@pytest.mark.parametrize("name", ["send-lat.txt", "write-bw.txt", "write-bw.json"])
def test_a_log_cut_anywhere_never_gives_a_wrong_figure(tmp_path, name):
    log = (FIXTURES / name).read_text()
    (whole,) = import_text(tmp_path, "perftest", log).rows
    rng = random.Random(1)
    for length in (*rng.sample(range(len(log)), 20), *range(len(log) - 190, len(log), 2)):
        outcome = import_text(tmp_path, "perftest", log[:length])
        good = [row for row in outcome.rows if row["status"] == "ok"]
        assert good == ([whole] if outcome.code == 0 else []), length


@pytest.mark.parametrize("seed", range(10))
def test_mangled_logs_end_in_a_verdict_and_never_in_a_zero(tmp_path, seed):
    rng = random.Random(seed)
    logs = [file.read_text().splitlines(keepends=True) for file in sorted(FIXTURES.iterdir())]
    for _ in range(25):
        lines = rng.choice(logs) + rng.choice(logs)
        for _ in range(rng.randrange(1, 6)):
            at, other = rng.randrange(len(lines)), rng.choice(rng.choice(logs))
            cut = rng.randrange(len(lines[at]) + 1)
            junk = rng.choice(["", other, "0", "9" * 25, "1e999", "nan", "\n", ".", "{", "\u0663"])
            lines[at] = lines[at][:cut] + junk + rng.choice(["", lines[at][cut:]])
        outcome = import_text(tmp_path, "perftest", "".join(lines), "--op", "send")
        statuses = {row["status"] for row in outcome.rows}
        assert outcome.code == (2 if not statuses else 1 if "failed" in statuses else 0)
        for row in outcome.rows:
            headline = row.get("p50_ns") or row.get("mean_ns") or row.get("bytes_per_s")
            assert bool(headline) == (row["status"] == "ok")
