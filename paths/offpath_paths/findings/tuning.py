"""`skew`, `batching` and `unstable`: how a path answers to the way in which it is used."""

from collections import defaultdict
from collections.abc import Iterator

from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.findings import phrases
from offpath_paths.findings.finding import Finding, finding_on
from offpath_paths.findings.study import Line, Study, merit
from offpath_paths.sweeps import FOLLOWERS

_LEAST_SKEW = 1.25
_LEAST_BATCHING = 1.05
_UNSTABLE_SPREAD = 0.3


def _first_near_best(study: Study, line: Line) -> Row:
    best = max(line, key=merit)
    return next(row for row in line if not study.beats(best, row, _LEAST_BATCHING))


def find_skew(study: Study) -> Iterator[Finding]:
    for line in study.lines("range_bytes"):
        narrow, wide = line[0], _first_near_best(study, line)
        if study.beats(wide, narrow, _LEAST_SKEW):
            ratio, enough = merit(narrow) / merit(wide), phrases.value(wide, "range_bytes")
            yield finding_on(
                narrow,
                "skew",
                ratio - 1,
                (narrow, wide),
                evidence=f"Within {phrases.value(narrow, 'range_bytes')} of addresses the rate is "
                f"{phrases.figure(narrow)}; over {enough} it is {phrases.figure(wide)}.",
                advice=f"Spread {phrases.ops(wide)} on {wide['path']} over {enough} or more, by "
                f"copying hot data if need be: {phrases.change(1 / ratio)}.",
                reproduce=study.command(narrow, wide),
            )


def find_batching(study: Study) -> Iterator[Finding]:
    for line in study.lines("batch", *FOLLOWERS["batch"]):
        plain, other = line[0], _first_near_best(study, line)
        if not study.beats(other, plain, _LEAST_BATCHING):
            worse = [row for row in line[1:] if study.beats(plain, row, _LEAST_BATCHING)]
            if not worse or worse[-1] is not line[-1]:
                continue
            other = worse[0]
        ratio = merit(other) / merit(plain)
        batch, where = phrases.value(other, "batch"), f"{phrases.ops(plain)} on {plain['path']}"
        better = other if ratio > 1 else line[line.index(other) - 1]
        how = f"in batches of {phrases.value(better, 'batch')}"
        how = "one at a time" if better["batch"] == 1 else how
        gain = merit(better) / min(merit(plain), merit(other))
        yield finding_on(
            plain,
            "batching",
            ratio - 1,
            (plain, other),
            evidence=f"The rate is {phrases.figure(plain)} in batches of "
            f"{phrases.value(plain, 'batch')}, and {phrases.figure(other)} in batches of {batch}.",
            advice=f"Post {where} {how}: {phrases.change(gain)}.",
            reproduce=study.command(plain, other),
        )


def find_unstable(study: Study) -> Iterator[Finding]:
    by_subject: dict[str, list[Row]] = defaultdict(list)
    for row in study.sound:
        by_subject[phrases.subject(row)].append(row)
    for rows in by_subject.values():
        shaky = [row for row in rows if (row_values.spread(row) or 0) > _UNSTABLE_SPREAD]
        if shaky:
            worst = max(shaky, key=lambda row: row_values.spread(row) or 0)
            spread = row_values.spread(worst) or 0
            yield finding_on(
                worst,
                "unstable",
                spread,
                shaky,
                evidence=f"At {len(shaky)} of {len(rows)} points the repetitions differ by over "
                f"{_UNSTABLE_SPREAD:.0%}; at {phrases.size(worst)} in {worst['mode']} mode, by "
                f"{spread:.0%} of {phrases.figure(worst)}.",
                advice=f"{phrases.ops(worst)} on {worst['path']} vary by up to {spread:.0%}. Stop "
                'other work, check "offpath doctor", and measure them 9 times.',
                reproduce=f"{study.command(worst)} --repeat 9",
            )
