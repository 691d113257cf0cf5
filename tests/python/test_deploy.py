"""`offpath deploy`, to nodes that are a home folder and a launcher."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from command import AGENT, ROOT, bench, offpath, written
from fake_nodes import bed, doctor, require, require_namespaces, script, unoptimized
from offpath import store
from offpath_bench.launcher import node_script


def node(home, settings=""):
    home.mkdir(exist_ok=True)
    return {"launcher": f"env -u XDG_CACHE_HOME 'HOME={home}' {settings}", "agent": None}


def old_sdk(prefix):
    for file in ("include/doca_dma.h", "lib/libdoca_dma.so", "lib/libdoca_common.so"):
        script(prefix / file, "")
    return prefix


def test_a_copy_is_used_where_it_runs_and_other_files_are_left_alone(tmp_path):
    home, mine = tmp_path / "a home", written(tmp_path / "notes", "mine")
    host = node(home, f"DOCA_PREFIX={old_sdk(tmp_path / 'doca')}")
    testbed = bed(tmp_path, client={"agent": None}, host=host, soc=host | {"agent": str(mine)})
    done = offpath("deploy", "--testbed", testbed, status=1)
    assert [line.split()[1] for line in done.stdout.splitlines()[1:]] == [
        "local",
        "copied",
        "failed",
    ]
    assert "older than 2.5" in done.stderr and "is not an agent" in done.stderr
    assert mine.read_text() == "mine"
    offpath("deploy", "--testbed", testbed, "--node", "host")
    (agent,) = (f for f in home.rglob("*") if f.is_file() and f.name != "offpath-micro")
    assert f"at {agent};" in doctor(testbed)["host", "versions"]
    assert '"soc"?' in offpath("deploy", "--testbed", testbed, "--node", "so", status=2).stderr


def test_the_build_leaves_out_a_doca_that_is_too_old(tmp_path):
    prefix = f"-DCMAKE_PREFIX_PATH={old_sdk(tmp_path / 'doca')}"
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, prefix], capture_output=True, text=True
    )
    assert done.returncode == 0
    assert "older than 2.5" in " ".join(done.stderr.split())


@pytest.mark.packaging
def test_a_node_with_an_sdk_builds_its_own_agent_without_a_network(tmp_path):
    require_namespaces()
    sdk = tmp_path / "doca"
    (sdk / "lib").mkdir(parents=True)
    shutil.copytree(ROOT / "build/asan/doca-double", sdk / "include")
    doubles = [ROOT / "tests/doubles/referee.cpp", *(ROOT / "tests/doubles/doca").glob("*.cpp")]
    flags = f"-std=c++20 -shared -fPIC -DDOCA_ALLOW_EXPERIMENTAL_API -I{ROOT}/tests -I{ROOT}/lib"
    library = ["-o", sdk / "lib/libdoca_dma.so", f"-I{ROOT}/lib/include"]
    subprocess.run(["g++", *flags.split(), *doubles, *library], check=True)
    broken = "Name: DPDK\nDescription: broken\nVersion: 24.11\nCflags: -include absent.h\n"
    written(sdk / "libdpdk.pc", broken)
    (sdk / "lib/libdoca_common.so").symlink_to("libdoca_dma.so")

    settings = (
        f"CXX={unoptimized(tmp_path)} DOCA_PREFIX={sdk} DOCA_DOUBLE=soc PKG_CONFIG_PATH={sdk}"
    )
    soc = node(tmp_path / "home", settings) | {"dma_device": "03:00.0"}
    offline = bed(tmp_path, host={}, soc=soc | {"launcher": f"unshare -rn {soc['launcher']}"})
    done = offpath("deploy", "--testbed", offline)
    assert "built there" in done.stdout
    assert re.search(r"dpdk-eth does not build with the SDK there: .*absent\.h", done.stderr)
    testbed = bed(tmp_path, host={"launcher": "env DOCA_DOUBLE=host"}, soc=soc)
    flags = "--path soc-host --transport doca-dma --op read --mode latency --size 64"
    assert bench(tmp_path / "out", flags, "--testbed", testbed)[0]["status"] == "ok"


@pytest.mark.arm64
def test_an_arm_node_without_a_compiler_gets_a_cross_built_agent(tmp_path):
    require(platform.machine() == "x86_64", "an x86-64 machine")
    require_namespaces()
    tools = "sh base64 tar gzip mkdir mktemp dirname basename mv rm grep sed"
    script(tmp_path / "bin/uname", "echo aarch64")
    script(tmp_path / "bin/ldconfig", "")
    for tool in tools.split():
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    # Its kernel runs Arm programs, through a table that only its namespace has.
    qemu = shutil.which("qemu-aarch64") or shutil.which("qemu-aarch64-static")
    rule = rf":arm:M:18:\xb7\x00::{qemu}:"
    inside = script(
        tmp_path / "inside",
        f"""set -e
        mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
        printf '%s' '{rule}' >/proc/sys/fs/binfmt_misc/register
        export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu HOME={tmp_path} XDG_CACHE_HOME=
        PATH={tmp_path}/bin exec "$@" """,
    )
    launcher = f"unshare -rm {inside}"
    require(subprocess.run([*launcher.split(), "sh", "-c", ""]).returncode == 0, "Linux 6.7")
    testbed = bed(tmp_path, client={"agent": None}, host={"launcher": launcher, "agent": None})

    no_cross = {"PATH": f"{tmp_path}/few"}
    for tool in ("unshare", "mount", "env", "sh"):
        script(tmp_path / "few" / tool, f'exec {shutil.which(tool)} "$@"')
    said = offpath("deploy", "--testbed", testbed, env=no_cross, status=1).stderr
    assert "this machine has no aarch64-linux-gnu-g++" in said

    cross = unoptimized(tmp_path / "cross", "aarch64-linux-gnu-g++")
    quickly = {"PATH": f"{cross.parent}:{os.environ['PATH']}"}
    assert "cross-built" in offpath("deploy", "--testbed", testbed, env=quickly).stdout
    flags = (
        "--path client-host,host-client --transport tcp --op read,send,faa --mode latency --size 8"
    )
    assert {row["status"] for row in bench(tmp_path / "out", flags, "--testbed", testbed)} == {"ok"}
    assert store.read_run(tmp_path / "out").nodes["host"]["architecture"] == "aarch64"


@pytest.mark.arm64
def test_the_kit_has_all_that_the_store_includes(tmp_path):
    require(platform.machine() == "x86_64", "an x86-64 machine")
    kit = shutil.copytree(Path(AGENT).parents[1] / "share/offpath/agent-source", tmp_path / "kit")
    # Without this machine's /usr/include, the cross compiler has only the standard libraries.
    check = """printf '#include "%s"\\n' $sources >all.cpp
    aarch64-linux-gnu-g++ --sysroot=/absent $flags -M all.cpp"""
    recipe = "".join(map(node_script, ("compile.sh", "offpath-kvs.sh")))
    done = subprocess.run(["sh", "-ec", recipe + check], cwd=kit, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "fallback-headers/xxhash.h" in done.stdout and "/usr/include/" not in done.stdout
