"""Nodes that are not there: an agent on the doubles, in namespaces with a made-up /sys."""

import json
import os
import shutil
import subprocess
import uuid

import pytest

from command import ROOT, offpath, written

ON_DOUBLES = ROOT / "build/asan/bench/agent/offpath-agent"
BLUEFIELD_2 = "0xa2d6"


def require(condition, what):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


def require_namespaces():
    works = subprocess.run(["unshare", "-rmn", "true"], capture_output=True).returncode == 0
    require(works, "user namespaces")


def script(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    written(file, f"#!/bin/sh\n{text}\n").chmod(0o755)
    return file


def unoptimized(folder, compiler="c++"):
    """A compiler of that name in the folder, which builds in half the time."""
    return script(folder / compiler, f'exec {shutil.which(compiler)} "$@" -O0')


def card_files(device, scalable=False, numa_node=-1, width=16):
    """What /sys has for an RDMA device. A value that starts with "->" is a link."""
    pci = "devices/0000:03:00.0"
    files = {
        f"{pci}/vendor": "0x15b3",
        f"{pci}/device": BLUEFIELD_2,
        f"{pci}/uevent": "PCI_SLOT_NAME=0000:03:00.0",
        f"{pci}/numa_node": numa_node,
        f"{pci}/current_link_width": width,
        f"{pci}/max_link_width": 16,
        f"{pci}/mlx5_core.sf.2/sfnum": 0,
        f"class/infiniband/{device}/ports/1/state": "4: ACTIVE",
        f"class/infiniband/{device}/ports/1/link_layer": "Ethernet",
    }
    function = f"{pci}/mlx5_core.sf.2" if scalable else pci
    return files | {f"class/infiniband/{device}/device": f"->../../../{function}"}


def machine(folder, name, cards="", sysfs=None, interfaces=None, before=""):
    """The launcher of a machine of its own, on no network. It first runs the line `before`."""
    require_namespaces()
    home = folder / name
    (home / "sys").mkdir(parents=True)
    for path, content in (sysfs or {}).items():
        file = home / "sys" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        text = str(content)
        file.symlink_to(text[2:]) if text.startswith("->") else written(file, f"{text}\n")
    links = "".join(
        f"ip link add {link} type veth peer name peer{number}; ip addr add {address} dev {link}; "
        f"ip link set {link} up; ip link set peer{number} up; "
        for number, (link, address) in enumerate((interfaces or {}).items())
    )
    inside = script(
        home / "inside",
        f"""set -e
        export PATH="{home}/bin:$PATH:/usr/sbin:/sbin" HOME="{home}" VERBS_DOUBLE="{cards}"
        mount --bind "{home}/sys" /sys
        mount --bind "{written(home / "id", str(uuid.uuid4()))}" /proc/sys/kernel/random/boot_id
        {links}{before}
        exec "$@" """,
    )
    return f"unshare -rmn {inside}"


def bed(folder, top="", **nodes):
    """A testbed file. Each node is a table of its keys, and runs the agent on the doubles."""
    text = f"{top}\n"
    for name, keys in nodes.items():
        text += f"[nodes.{name}]\n"
        given = {"agent": str(ON_DOUBLES), **keys}
        text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items() if value)
    return written(folder / "bed.toml", text)


def doctor(testbed, status=1):
    """Each subject and topic's checks, as one line each."""
    found = {}
    printed = offpath("doctor", "--testbed", testbed, "--format", "json", status=status).stdout
    for check in json.loads(printed):
        who = " [administrator]" * check["needs_administrator"]
        line = f"{check['level']}: {check['found']} | {check['fix']}{who}\n"
        key = check["subject"], check["topic"]
        found[key] = found.get(key, "") + line
        assert check["fix"] or check["level"] in ("ok", "note")
    return found
