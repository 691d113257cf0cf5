"""Steering datagrams by OpenFlow rules, on Open vSwitch."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.active

PATH = f"{os.environ['PATH']}:/usr/sbin"


@pytest.mark.alone
def test_the_switch_follows_the_shares_a_hog_and_the_soc_s_death():
    probe = ["unshare", "-rn", "ip", "tuntap", "add", "mode", "tap"]
    can_run = shutil.which("ovs-vswitchd", path=PATH) and not subprocess.run(probe).returncode
    if not can_run or len(os.sched_getaffinity(0)) < 2:
        reason = "it takes Open vSwitch, user namespaces, /dev/net/tun and two cores"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    # Its own /sys shows its interfaces, and with its first process all the others end.
    inside = ["unshare", "-rmnpf", "--kill-child", "--mount-proc", "sh", "-ec"]
    script = 'mount -t sysfs none /sys; exec "$@"'
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        scene = [sys.executable, Path(__file__).with_name("switch_scene.py"), folder]
        done = subprocess.run(
            [*inside, script, "sh", *scene],
            env=os.environ | {"PATH": PATH},
            capture_output=True,
            text=True,
            timeout=400,
        )
    assert "none was lost" in done.stdout, done.stderr
    print(done.stdout)
