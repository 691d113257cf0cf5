"""What both importers promise as commands. The other import tests borrow `run_import`."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from offpath.errors import InputError
from offpath.results import Results
from offpath_bench.commands import imports
from offpath_bench.importers import input_file

FIXTURES = Path(__file__).parent / "fixtures" / "perftest"
TABLE = "path,transport,op,mode,size_bytes,p50_ns\nclient-host,rdma,read,latency,64,2600\n"
VALID_INPUTS = {"perftest": (FIXTURES / "read-lat.txt").read_text(), "csv": TABLE}


class Outcome(NamedTuple):
    code: int
    messages: str
    rows: list
    out: Path


def run_import(folder, *arguments):
    """Imports into a new directory under `folder`. Any exception but `InputError` is raised."""
    out = Path(tempfile.mkdtemp(dir=folder)) / "results"
    try:
        result = CliRunner().invoke(
            imports.app, [*map(str, arguments), "--out", str(out)], catch_exceptions=False
        )
    except InputError as error:
        assert not out.exists()
        return Outcome(2, str(error), [], out)
    return Outcome(result.exit_code, result.output, Results(out).rows, out)


def import_text(folder, kind, text, *options):
    file = folder / "input.txt"
    file.write_bytes(text.encode() if isinstance(text, str) else text)
    return run_import(folder, kind, file, *options)


def offpath(*arguments, stdin=None):
    command = [sys.executable, "-c", "from offpath_bench.cli import main; main()"]
    return subprocess.run(
        [*command, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=60
    )


@pytest.mark.parametrize("kind", VALID_INPUTS)
def test_reads_a_pipe_and_never_overwrites_the_results(tmp_path, kind):
    arguments = ("import", kind, "/dev/stdin", "--out", tmp_path / "out")
    first = offpath(*arguments, stdin=VALID_INPUTS[kind])
    assert (first.returncode, first.stdout) == (0, "")
    points = (tmp_path / "out" / "points.jsonl").read_bytes()

    second = offpath(*arguments, stdin=VALID_INPUTS[kind])
    assert second.returncode == 2
    assert "never overwritten" in second.stderr
    assert (tmp_path / "out" / "points.jsonl").read_bytes() == points


def test_a_late_bad_row_leaves_no_folder_behind(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE + "client-host,rdma,reed,latency,64,2600\n")
    done = offpath("import", "csv", tmp_path / "in.csv", "--out", tmp_path / "new" / "out")
    assert done.returncode == 2
    assert 'line 3: op: "reed" is unknown. Did you mean "read"?' in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("kind", VALID_INPUTS)
def test_unusable_files_are_refused_with_the_cause(tmp_path, kind):
    assert "No such file" in run_import(tmp_path, kind, tmp_path / "absent").messages
    assert "not UTF-8" in import_text(tmp_path, kind, VALID_INPUTS[kind].encode("utf-16")).messages
    assert import_text(tmp_path, kind, "").code == 2


@pytest.mark.parametrize("kind", VALID_INPUTS)
def test_files_past_the_limits_are_refused(tmp_path, kind, monkeypatch):
    assert "lines. Split it" in import_text(tmp_path, kind, "\n" * 5_000_001).messages
    monkeypatch.setattr(input_file, "MAX_BYTES", 8192)
    assert "larger than 8KiB" in import_text(tmp_path, kind, "x" * 8193).messages


@pytest.mark.parametrize(
    ("option", "value"),
    [("--path", "host"), ("--op", "atomic"), ("--device", "a/b"), ("--cpu-mhz", "nan")],
)
def test_a_bad_option_is_named(tmp_path, option, value):
    outcome = run_import(tmp_path, "perftest", FIXTURES / "read-lat.txt", option, value)
    assert outcome.code == 2
    assert outcome.messages.startswith(option)
