"""`rankings.jsonl`: the top words of each window, one to a line."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from offpath_bench.apps.actors.lines import Lines

FILE = "rankings.jsonl"
FORMAT = 1
MAX_RANKS = 2_000_000


class Rank(NamedTuple):
    #: The window's last.
    pane: int
    occurrences: int
    word: str


def write(file: Path, ranks: Iterable[Rank], lines: Lines) -> None:
    with file.open("w", encoding="utf-8") as out:
        for pane, window in groupby(ranks, lambda each: each.pane):
            shared = {"format": FORMAT, "window_end": lines.end_of(pane)}
            for rank, (_, count, word) in enumerate(window, 1):
                own = {"rank": rank, "word": word, "count": count}
                print(json.dumps(shared | own, ensure_ascii=False), file=out)
