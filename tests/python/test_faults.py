"""Agents that die, freeze or cannot be reached, and a command that is interrupted."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from command import AGENT, OFFPATH, bench, eventually, offpath, rows_of, written

POINT = "--transport tcp --op read --mode latency --size 8"


def state_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    return None


def threads_of(pid):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


class Sweep:
    """A run of three points, whose second lasts long enough to be disturbed."""

    def __init__(self, folder, transport, launcher=""):
        self.folder, self.out = folder, folder / "out"
        testbed = 'timeout = "3s"\n'
        for role in ("client", "host"):
            script = f'#!/bin/sh\necho $$ >>"{folder}/{role}.pids"\nexec "{AGENT}" "$@"\n'
            written(folder / role, script).chmod(0o755)
            testbed += f'[nodes.{role}]\nagent = "{folder / role}"\nlauncher = "{launcher}"\n'
        self.testbed = written(folder / "bed.toml", testbed)
        self.suite = written(
            folder / "suite.toml",
            f"""
            repeat = 1
            transport = "{transport}"
            op = "send"
            mode = "latency"
            size = 64
            warmup = 0
            duration = ["5ms", "3s", "6ms"]
            """,
        )

    def agents(self, role):
        return [int(pid) for pid in (self.folder / f"{role}.pids").read_text().split()]

    def is_gone(self):
        return all(state_of(p) in (None, "Z") for r in ("client", "host") for p in self.agents(r))

    @contextmanager
    def in_second_point(self):
        command = [OFFPATH, "run", self.suite, "--testbed", self.testbed, "--out", self.out]
        with subprocess.Popen(
            [*command, "--no-report"],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background of a shell inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                points = self.out / "points.jsonl"
                assert eventually(lambda: points.exists() and points.read_text().endswith("\n"))
                assert eventually(lambda: threads_of(self.agents("client")[0]) > 2)
                yield process
            finally:
                process.kill()

    def statuses(self):
        return [row["status"] for row in rows_of(self.out)]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("role", ["client", "host"])
@pytest.mark.parametrize(("fault", "said"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "frozen")])
def test_a_lost_agent_fails_its_point_and_the_sweep_goes_on(tmp_path, transport, role, fault, said):
    sweep = Sweep(tmp_path, transport)
    with sweep.in_second_point() as process:
        os.kill(sweep.agents(role)[0], fault)
        assert process.wait(60) == 1
    assert sweep.statuses() == ["ok", "failed", "ok"]
    failed = rows_of(sweep.out)[1]
    assert failed["reason"].startswith(f"{role}, while ")
    assert said in failed["reason"]
    assert failed["p50_ns"] == ""
    assert len(sweep.agents(role)) == 2
    assert eventually(sweep.is_gone)


@pytest.mark.parametrize("launcher", ["", "env"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing_behind_and_resumes(tmp_path, ending, launcher):
    sweep = Sweep(tmp_path, "shm", launcher)
    with sweep.in_second_point() as process:
        mapped = Path(f"/proc/{sweep.agents('host')[0]}/maps").read_text().splitlines()
        os.killpg(process.pid, ending)
        said = process.communicate(timeout=60)[1]
    assert eventually(sweep.is_gone)
    writable_shared = [line for line in mapped if " rw-s " in line]
    assert writable_shared
    assert all(line.endswith("/memfd:offpath (deleted)") for line in writable_shared)
    assert "Traceback" not in said
    assert ("--resume" in said) == (ending == signal.SIGINT)

    assert sweep.statuses() == ["ok"]
    first = (sweep.out / "points.jsonl").read_text()
    with (sweep.out / "points.jsonl").open("a") as stream:
        stream.write(first[:40])
    offpath("run", "--resume", "--out", sweep.out, "--no-report")
    assert sweep.statuses() == ["ok"] * 3
    assert (sweep.out / "points.jsonl").read_text().startswith(first)


def test_a_frozen_agent_does_not_outlive_a_killed_command(tmp_path):
    sweep = Sweep(tmp_path, "shm")
    with sweep.in_second_point():
        os.kill(sweep.agents("host")[0], signal.SIGSTOP)
    assert eventually(sweep.is_gone)


def test_a_directory_in_use_cannot_be_resumed(tmp_path):
    sweep = Sweep(tmp_path, "shm")
    with sweep.in_second_point() as process:
        process.send_signal(signal.SIGSTOP)
        assert "is writing" in offpath("run", "--resume", "--out", sweep.out, status=2).stderr


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 'No route to host' >&2; exit 255", "status 255: No route to host"),
        ("exec sleep 600", "frozen or unreachable"),
        ("""echo '{"offpath_agent": "9.0", "protocol": 99}'; cat""", "protocol 99"),
        ("""echo '{"offpath_agent": "0.1.0", "protocol": 3}'; cat""", "nonsense"),
    ],
)
def test_an_unreachable_node_fails_only_its_points_until_it_is_back(tmp_path, script, said):
    launcher = written(tmp_path / "launch", f"#!/bin/sh\n{script}\n")
    launcher.chmod(0o755)
    nodes = f'[nodes.client]\n[nodes.host]\n[nodes.soc]\nlauncher = "{launcher}"\n'
    testbed = written(tmp_path / "bed.toml", f'timeout = "2s"\n{nodes}')
    flags = f"{POINT} --path client-soc,client-host"
    failed, measured = bench(tmp_path / "out", flags, "--testbed", testbed, status=1)
    assert (failed["status"], measured["status"]) == ("failed", "ok")
    assert failed["reason"].startswith("soc, while starting")
    assert said in failed["reason"]

    written(
        launcher, '#!/bin/sh\necho "Welcome {to the cluster}"\nprintf "no newline"\nexec "$@"\n'
    )
    offpath("run", "--resume", "--out", tmp_path / "out", "--no-report")
    assert [row["status"] for row in rows_of(tmp_path / "out")] == ["ok", "ok"]


def test_a_set_up_error_names_the_node_and_the_cause(tmp_path):
    testbed = written(tmp_path / "bed.toml", '[nodes.client]\n[nodes.big]\nrole="host"\ncpus=1023')
    (row,) = bench(tmp_path / "out", POINT, "--testbed", testbed, status=1)
    assert row["reason"].startswith("host (big), while connecting: cannot pin a thread to CPU 1023")
