"""The project as its users install it, outside the checkout."""

import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig

import pytest

from captures import Packet, write_capture
from command import ROOT, offpath, written
from pools import pool_in
from synthetic import write_results
from workloads import HOST, SOC, peak

pytestmark = pytest.mark.packaging

LIBRARIES = ("replication", "actor", "active", "pool")
#: The other tests have the optimized programs.
QUICKLY = ("-DCMAKE_CXX_FLAGS_RELEASE=-O0", "-DCMAKE_UNITY_BUILD=ON")


def run(*command, cwd=None, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_built_from_git_runs_on_its_own(tmp_path):
    source, venv, wheels = tmp_path / "source", tmp_path / "venv", tmp_path / "wheels"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in ("init", "add --all", "commit --no-gpg-sign --message=test"):
        run(*git, *step.split())
    pip = (sys.executable, "-m", "pip")
    quickly = [each.replace("-D", "-Ccmake.define.") for each in QUICKLY]
    run(*pip, "wheel", "--no-deps", *quickly, "--wheel-dir", wheels, f"git+file://{source}")
    shutil.rmtree(source)

    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*pip, "--python", venv / "bin/python", "install", "--no-deps", *wheels.iterdir())
    # Borrows the dependencies. The editable install beside them is not activated this way.
    (packages,) = venv.glob("lib/*/site-packages")
    written(packages / "dependencies.pth", sysconfig.get_path("purelib"))
    bare = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    suite = written(tmp_path / "s.toml", 'op="send"\nmode="latency"\nsize=[8, 64]\nduration="2ms"')
    printed = run(venv / "bin/offpath", "run", suite, cwd=tmp_path, env=bare)
    assert "(16 ok)" in printed
    assert len(list(tmp_path.glob("results/*/report.html"))) == 1
    assert (venv / "bin/offpath-agent").is_file()
    assert (packages / "offpath_bench/configs/suites/quick.toml").is_file()
    assert (packages / "offpath_bench/lab/init.sh").is_file()
    assert (packages / "offpath_bench/node_scripts/build.sh").is_file()
    assert (venv / "share/offpath/agent-source/headers/fmt/core.h").is_file()
    assert not (venv / "share/offpath/agent-source/headers/CLI").exists()
    for command in (("app", "kvs"), ("deploy", "--app", "kvs")):
        options = {"cwd": tmp_path, "env": bare, "capture_output": True, "text": True}
        done = subprocess.run([venv / "bin/offpath", *command], **options)
        assert done.returncode == 1 and "-C cmake.define.OFFPATH_APPS=ON" in done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first, moved = (tmp_path_factory.mktemp("install") / name for name in ("first", "moved"))
    for component in ("library", *(f"{each}-library" for each in LIBRARIES)):
        run("cmake", "--install", ROOT / "build/core", "--component", component, "--prefix", first)
    return first.rename(moved)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """For `gets`, where the SoC's cache takes a quarter of the hot ones."""
    folder = tmp_path_factory.mktemp("plan")
    resources = ((HOST, "read", 130e6), (SOC, "read", 200e6), (SOC, "send", 15e6))
    points = [
        peak(path, rate, op=op, mix=mix)
        for path, op, rate in resources
        for mix in (None, "all", *(f"without {other}" for other in resources if other[2] != rate))
    ]
    write_results(folder / "results", points)
    offpath("plan", folder / "results", "--workload", "gets", "--out", folder / "plan.json")
    return folder / "plan.json"


def test_the_router_builds_alone_and_exports_only_its_own(plan, tmp_path):
    source, prefix = shutil.copytree(ROOT / "paths/router", tmp_path / "source"), tmp_path / "p"
    run("cmake", "-S", source, "-B", tmp_path / "build", "-G", "Ninja")
    run("cmake", "--build", tmp_path / "build")
    run("cmake", "--install", tmp_path / "build", "--prefix", prefix)
    (library,) = prefix.rglob("liboffpath-router.so")
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    declared = re.findall(r"(offpath_\w+)\(", (source / "include/offpath/router.h").read_text())
    assert sorted(exported) == sorted(declared)
    assert "verbs" not in run("ldd", library)

    flags = run("pkg-config", "--cflags", "--libs", *prefix.rglob("offpath-router.pc")).split()
    flags += ["-std=c99", "-Wall", "-Wpedantic", "-Werror", f"-Wl,-rpath,{library.parent}"]
    run("cc", ROOT / "examples/route.c", *flags, cwd=tmp_path)
    done = subprocess.run([tmp_path / "a.out", plan], capture_output=True, text=True, check=True)
    assert re.findall(r"(\d+)%", done.stdout) == ["25", "0", "25"]
    assert "No SmartNIC took part" in done.stderr


def test_the_examples_build_with_find_package(prefix, plan, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "remote_read", "shm") == "read over shm: hello\n"
    assert run(tmp_path / "tuned_read", plan).splitlines() == [
        "read on client-soc by rdma",
        "read on client-host by rdma",
        "the last byte is 42",
    ]
    assert (
        "usage" in subprocess.run([tmp_path / "replicate"], capture_output=True, text=True).stderr
    )
    assert run(tmp_path / "first_actor") == "1\n3\n6\n"
    offpath("compile", ROOT / "examples/list_sum.c", cwd=tmp_path)
    assert run(tmp_path / "active_list", cwd=tmp_path) == "ok 42\n" * 3
    capture = write_capture(tmp_path / "in.pcap", [Packet().frame] * 9)
    with pool_in(tmp_path / "pool", "--program", tmp_path / "rate_limit") as pool:
        said = pool.run("rate-limit --set most=5 --replicas source-window=2 --input", capture)
    assert (said["sent"], said["dropped"]) == ({"passed": 5}, {"too_fast": 4})
    assert len((ROOT / "examples/first_actor.cpp").read_text().splitlines()) < 40
    assert len((ROOT / "examples/echo.cpp").read_text().splitlines()) < 60
    for transport in ("shm", "tcp"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            meeting = (transport, "a shared secret", str(probe.getsockname()[1]))
        with subprocess.Popen([tmp_path / "echo", "serve", *meeting]) as server:
            assert run(tmp_path / "echo", "ask", *meeting) == "hello\ngoodbye\n"
        assert server.returncode == 0


def test_the_example_builds_with_pkg_config(prefix, tmp_path):
    (file,) = prefix.rglob("offpath.pc")
    flags = run("pkg-config", "--cflags", "--libs", file).split()
    run("g++", "-std=c++20", ROOT / "examples/remote_read.cpp", *flags, cwd=tmp_path)
    assert run(tmp_path / "a.out", "tcp") == "read over tcp: hello\n"
