"""`offpath app analytics` against pandas, and the reader of its input."""

import json
import random

import pandas as pd
import pytest

from command import offpath, written
from offpath.errors import InputError
from offpath_bench.apps.actors.lines import Window, read_lines

BY_LINES, BY_SECONDS = Window(4, 2, is_timed=False), Window(4 * 10**6, 2 * 10**6, is_timed=True)


def made_up(count):
    chance = random.Random(7)
    words = [f"w{n}" for n in range(300)] + ["né", "日本", "😀", "=cmd", 'a"b', "x" * 3000]
    weights = [1 / (1 + n % 100) for n in range(len(words))]
    return [
        " \t".join(chance.choices(words, weights, k=chance.randint(1, 9))) for _ in range(count)
    ]


def by_pandas(lines, pattern, ends, length, top):
    """`lines` has a text and a position. A window holds the positions in [end - length, end)."""
    kept = lines[lines.text.str.contains(pattern, na=False)]
    words = kept.assign(word=kept.text.str.split()).explode("word")
    for end in ends:
        inside = words[(words.position >= end - length) & (words.position < end)]
        counts = inside.groupby("word").size().reset_index(name="count")
        ranked = counts.sort_values(["count", "word"], ascending=[False, True]).head(top)
        for rank, (word, count) in enumerate(ranked.itertuples(index=False), 1):
            yield end, rank, word, count


def by_actors(out, file, flags):
    timing = "--mode latency --duration 5ms --repeat 1 --no-report"
    offpath("app", "analytics", "--input", file, *f"{flags} {timing}".split(), "--out", out)
    ranks = [json.loads(line) for line in (out / "rankings.jsonl").read_text().split("\n")[:-1]]
    assert {each["format"] for each in ranks} == {1}
    return [(each["window_end"], each["rank"], each["word"], each["count"]) for each in ranks]


def test_a_text_file_gives_pandas_rankings_wherever_the_actors_run(tmp_path):
    file = written(tmp_path / "in.txt", "\n".join(made_up(3000)))
    lines = pd.DataFrame({"text": file.read_text().split("\n"), "position": range(3000)})
    expected = list(by_pandas(lines, r"w1\d|né", range(100, 3001, 100), 500, 40))
    flags = r"--window 500 --slide 100 --top 40 --match w1\d|né"
    assert len(expected) == 30 * 40 and by_actors(tmp_path / "out", file, flags) == expected


def test_json_lines_out_of_order_and_with_gaps_give_pandas_rankings(tmp_path):
    chance, start = random.Random(3), pd.Timestamp("2025-03-01T23:55:00Z")
    records = [
        {"at": (start + pd.Timedelta(seconds=chance.choice((0, 400)) + chance.random() * 90))}
        | ({"body": text} if number % 50 else {})
        for number, text in enumerate(made_up(1000))
    ]
    text = "".join(json.dumps(each, default=pd.Timestamp.isoformat) + "\n" for each in records)
    file = written(tmp_path / "in.jsonl", text)
    lines = pd.read_json(file, lines=True).rename(columns={"body": "text"})
    lines["position"] = pd.to_datetime(lines["at"], format="ISO8601")
    ends = pd.date_range(start, lines.position.max().ceil("10s"), freq="10s")
    ranks = by_pandas(lines, "", ends, pd.Timedelta("30s"), 5)
    flags = "--field body --time-field at --window 30s --slide 10s --top 5 --alternative soc"
    found = by_actors(tmp_path / "out", file, flags)
    assert found and found == [(end.isoformat(), *rest) for end, *rest in ranks]


def test_a_pane_may_have_more_words_than_a_mailbox_holds(tmp_path):
    words = [f"{number:050000}" for number in range(1400)]
    file = written(tmp_path / "in.txt", "\n".join([*words, words[7], "a b a", *["c"] * 1402]))
    flags = "--window 1402 --slide 1402 --top 2 --server-threads 1 --alternative host"
    found = [(end, word, n) for end, _, word, n in by_actors(tmp_path / "out", file, flags)]
    assert found == [(1402, words[7], 2), (1402, "a", 2), (2804, "c", 1402)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffa b\r\n\r\nc\r\n  \r\nd"),
        ("a.txt", "a b\rc\rd\r"),
        ("a.log", '{"text": "a b"}\n{"Text": "c"}\n\n{" TEXT ": "d", "n": 1}\n'),
        ("a.JSONL", '\ufeff { "text": "a b" }\r\n{"text": "c"}\r\n{"text": "\\u0064"}'),
    ],
)
def test_files_as_people_save_them_give_the_same_lines(tmp_path, name, content):
    (file := tmp_path / name).write_bytes(content.encode())
    lines = read_lines(file, BY_LINES, None, None)
    assert (lines.texts, lines.panes, lines.end_of(1)) == (["a b", "c", "d"], [0, 0, 1], 3)


@pytest.mark.parametrize(
    "time",
    [
        "2025-01-01T00:00:03Z",
        "2025-01-01 01:00:03+01:00",
        1735689603,
        1735689603000,
        "1735689603.5",
    ],
)
def test_each_spelling_of_a_time_gives_the_same_window(tmp_path, time):
    file = written(tmp_path / "a.jsonl", json.dumps({"m": {"text": "a", "at": time}}))
    assert read_lines(file, BY_SECONDS, "m.text", "m.at").end_of(0) == "2025-01-01T00:00:04+00:00"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("\n \n", "it has no lines"),
        ('{"text": "a", "at": 1}\n{"text": ', "line 2: not a JSON object"),
        ("[" * 100_000, "line 1: not a JSON object"),
        ('{"txet": "a", "at": 1}', 'no line has the field "text".*txet'),
        ('{"text": 5, "at": 1}', '"text" is not text'),
        ('{"Text": "a", "TEXT": "b", "at": 1}', "any of the fields Text, TEXT"),
        ('{"text": "a"}', 'line 1: it has no "at"'),
        ('{"text": "a", "at": "01/02/2025"}', "must be a time such as"),
        ('{"text": "a", "at": 20250102}', "may be a date or seconds"),
        ('{"text": "a", "at": 1}\n{"text": "a", "at": "2025-01-01T00:00"}', "only some times"),
        (json.dumps({"text": "é" * 30_001, "at": 1}), "longer than 60,000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_for_sure_is_refused_with_its_cause(tmp_path, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read_lines(written(tmp_path / "a.jsonl", content), BY_SECONDS, None, "at")


def test_damaged_files_are_read_or_refused(tmp_path):
    chance, file = random.Random(1), tmp_path / "a.jsonl"
    clean = (
        b'{"text": "a \\ud83d b", "at": "2025-01-01T00:00:03Z"}\n{"text": "c", "at": 1735689609}\n'
    )
    read = 0
    for _ in range(500):
        damaged = bytearray(clean)
        damaged[chance.randrange(len(clean))] = chance.choice(b'\0\xff"\\{}[,9-e \n')
        file.write_bytes(damaged)
        try:
            lines = read_lines(file, BY_SECONDS, None, "at")
        except InputError:
            continue
        read += 1
        assert lines.panes[0] == 0 and list(lines.panes) == sorted(lines.panes)
        assert "".join(lines.texts).encode() and lines.end_of(lines.panes[-1])
    assert 50 < read < 450
