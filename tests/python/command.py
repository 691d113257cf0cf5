"""The installed command, run as a user would."""

import csv
import io
import os
import subprocess
import sys
import time
from pathlib import Path

from preloaded import Preloaded

ROOT = Path(__file__).parents[2]
OFFPATH = str(Path(sys.executable).with_name("offpath"))
AGENT = str(Path(sys.executable).with_name("offpath-agent"))
_preloaded = Preloaded()


def offpath(*arguments, status=0, env=None, cwd=None, fresh=False):
    """With `fresh` or `env` it starts from nothing, with its own imports and hash seed."""
    command = [OFFPATH, *map(str, arguments)]
    options = {"env": os.environ | (env or {}), "cwd": cwd, "timeout": 600}
    done = None if fresh else _preloaded.run(command, **options)
    done = done or subprocess.run(command, capture_output=True, text=True, **options)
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
