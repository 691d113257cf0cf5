"""The project as its users install it, outside the checkout."""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig

import pytest

from command import ROOT, written

pytestmark = pytest.mark.packaging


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
    run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, f"git+file://{source}")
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


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first, moved = (tmp_path_factory.mktemp("install") / name for name in ("first", "moved"))
    run("cmake", "--install", ROOT / "build/core", "--component", "library", "--prefix", first)
    return first.rename(moved)


def test_the_examples_build_with_find_package(prefix, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "remote_read", "shm") == "read over shm: hello\n"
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
