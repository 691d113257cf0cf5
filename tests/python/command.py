"""The installed command, run as a user would."""

import csv
import io
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
OFFPATH = str(Path(sys.executable).with_name("offpath"))
AGENT = str(Path(sys.executable).with_name("offpath-agent"))


def offpath(*arguments, status=0, env=None, cwd=None):
    done = subprocess.run(
        [OFFPATH, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "internal error" not in done.stderr
    return done


def rows_of(directory):
    return list(csv.DictReader(io.StringIO(offpath("show", directory, "--format", "csv").stdout)))


def bench(out, flags, *more, **options):
    """The rows of a short run on client-host. `flags` may override what is given here."""
    given = flags.split()
    defaults = {"--path": "client-host", "--repeat": "1", "--duration": "10ms"}
    given += [f"{flag}={value}" for flag, value in defaults.items() if flag not in given]
    offpath("bench", "--out", out, *given, *more, **options)
    return rows_of(out)


def written(file, text):
    file.write_text(text, encoding="utf-8")
    return file


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return result
