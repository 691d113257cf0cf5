"""The verbs code on Soft-RoCE, and launching through ssh."""

import re
import shlex
import subprocess
from collections import Counter

import pytest

from command import ROOT, bench, offpath, rows_of
from offpath import store, words

pytestmark = pytest.mark.lab


@pytest.mark.parametrize(
    ("transport", "excuses"),
    [
        ("rdma", {"the device cannot tell"}),
        ("rdma-ud", {"the transport cannot tell", "the transport only sends"}),
    ],
)
def test_conformance(lab, transport, excuses):
    program = ROOT / "build/asan/tests/cpp/conformance-tests"
    assert program.exists(), 'run "make test", which builds it'
    command = [*lab.launcher("server"), shlex.join([str(program), transport])]
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert set(re.findall(r": Skipped\n(.*)", done.stdout)) == excuses


def test_the_smoke_suite_runs_on_all_four_paths(lab, tmp_path):
    offpath(
        "run", "smoke", "--testbed", "lab", "--out", tmp_path, "--no-report", env=lab.environment
    )
    rows = rows_of(tmp_path)
    measured = Counter(
        (r["path"], r["transport"], r["device"]) for r in rows if r["status"] == "ok"
    )
    assert measured == {
        (path, *carrier): count
        for path in words.CARD_PATHS
        for *carrier, count in (("rdma", "rxe", 16), ("rdma-ud", "rxe", 6), ("tcp", "virtual", 16))
    }
    assert all("rdma-ud cannot do" in row["reason"] for row in rows if row["status"] != "ok")
    (port,) = store.read_run(tmp_path).nodes["soc"]["rdma_devices"]
    assert (port["name"], port["mtu_bytes"]) == ("rxe0", 4096)


def test_batching_signalling_inlining_and_several_queue_pairs(lab, tmp_path):
    flags = "--testbed lab --transport rdma --op write,send --mode throughput --size 200"
    flags += " --threads 2 --queue-pairs 2 --depth 16 --batch 4 --signal-every 2,8 --inline 0,220"
    rows = bench(tmp_path, flags, env=lab.environment)
    assert Counter((r["status"], r["signal_every"], r["inline_bytes"]) for r in rows) == {
        ("ok", every, inline): 2 for every in ("2", "8") for inline in ("0", "220")
    }


def test_a_datagram_above_the_mtu_is_skipped_and_a_large_message_is_not(lab, tmp_path):
    flags = "--testbed lab --transport rdma-ud,rdma --op send --mode latency --size 4097,1MiB"
    rows = bench(tmp_path, flags, env=lab.environment)
    assert [row["status"] for row in rows] == ["skipped", "skipped", "ok", "ok"]
    assert "at most 4KiB" in rows[0]["reason"]
