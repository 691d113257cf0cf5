"""Runs clang-tidy on C++ sources: tidy.py BUILD_FOLDER FILE...

Most checks spend their time in the system's headers. They therefore see the sources of a target as
one translation unit. Only those in `PER_FILE` see a source by itself, if it has work for them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

#: These look only at the main file, or let a use in one source excuse another.
PER_FILE = (
    "bugprone-forward-declaration-namespace",
    "bugprone-suspicious-include",
    "misc-unused-alias-decls",
    "misc-unused-using-decls",
    "readability-redundant-preprocessor",
)
#: A name brought in that never comes again; two conditions; a bare class; an included source.
PER_FILE_WORK = re.compile(
    r"\b(?:using [\w:]*::|namespace (?=\w+ =))(\w+)\b(?![\s\S]*\b\1\b)|\busing [\w:]+,"
    r"|^#\s*if[\s\S]*^#\s*if|^\s*(class|struct) \w+;|^#include .*\.c",
    re.M,
)
ANALYZER = "clang-analyzer-"
#: With the default of 225,000 nodes, the analyzer spends most of its time in the standard library.
FLAGS = ("-fno-caret-diagnostics", "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")


def ask(option: str, folder: Path) -> str:
    return subprocess.check_output(["clang-tidy", option, folder / "any.cpp", "--"], text=True)


@cache
def config_in(folder: Path) -> str:
    return ask("--dump-config", folder)


@cache
def with_only(checks: tuple[str, ...], folder: Path) -> str:
    enabled = ask("--list-checks", folder).split(":", 1)[1].split()
    return "--checks=" + ",".join(f"-{name}" for name in enabled if not name.startswith(checks))


def tidy(database: Path, file: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = ["clang-tidy", "--quiet", *(f"--extra-arg={each}" for each in FLAGS), *options]
    return subprocess.run(
        [*command, "-p", database, file],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def groups_of(build: Path, files: list[Path]) -> list[tuple[dict, list[Path]]]:
    """Sources that share a target, flags and checks, with the compile command of the first."""
    entries = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        entries[Path(entry["file"]).resolve()].append(entry)
    groups = defaultdict(list)
    for file in files:
        if len(entries[file]) == 1 and not re.search(r"^int main\(", file.read_text(), re.M):
            flags, _, output = entries[file][0]["command"].rpartition(" -o ")
            groups[flags, output.partition(".dir/")[0], config_in(file.parent)].append(file)
    return [(entries[group[0]][0], group) for group in groups.values() if len(group) > 1]


def check_together(entry: dict, group: list[Path]) -> tuple[str, ...]:
    """Returns how the names begin of the checks that each source must still get."""
    config = config_in(group[0].parent)
    headers = re.findall(r"^HeaderFilterRegex: *['\"](.+)['\"]$", config, re.M)
    with tempfile.TemporaryDirectory() as name:
        # Only under this name does the analyzer enter the included sources.
        unit = Path(name, "UnifiedSource.cpp")
        unit.write_text("".join(f'#include "{file}"\n' for file in group))
        arguments = [*shlex.split(entry["command"].rpartition(" -o ")[0]), "-c", str(unit)]
        command = {"directory": entry["directory"], "file": str(unit), "arguments": arguments}
        Path(name, "compile_commands.json").write_text(json.dumps([command]))
        done = tidy(
            unit.parent,
            unit,
            f"--config={config}",
            "--checks=" + ",".join(f"-{check}*" for check in PER_FILE),
            "--header-filter=" + "|".join([*headers, r"\.cpp$"]),
        )
    if not done.returncode:
        return ()
    errors = re.findall(r".*error: .*", done.stdout) or [""]
    print(f"Checking {len(group)} sources one by one, since together: {errors[0]}", flush=True)
    # Two names may merely have met, and the analyzer guesses at more paths across sources.
    return (ANALYZER,) if all(ANALYZER in each for each in errors) else ("",)


def main(build: Path, files: list[Path]) -> bool:
    def passes(file: Path) -> bool:
        checks = left.get(file, ("",)) + PER_FILE * bool(PER_FILE_WORK.search(file.read_text()))
        if not checks:
            return True
        done = tidy(build, file, with_only(checks, file.parent))
        print(done.stdout, end="", flush=True)
        return done.returncode == 0

    groups = sorted(groups_of(build, files), key=lambda each: -len(each[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = [(group, pool.submit(check_together, entry, group)) for entry, group in groups]
        left = {file: verdict.result() for group, verdict in verdicts for file in group}
        return all(list(pool.map(passes, files)))


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]) else 1)
