"""scripts/install-packages, on a PATH that holds only doubles of the system's tools."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "install-packages"
INSTALL = "install -y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=600"
SERVICES = ("redis-server", "memcached")


class System:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log"
        self.log.touch()
        for program in ("bash", "env"):
            (folder / program).symlink_to(shutil.which(program))
        self.provide("apt-get", f'echo "$DEBIAN_FRONTEND apt-get $*" >>"{self.log}"')
        self.provide("sudo", f'echo sudo >>"{self.log}"; exec "$@"')
        self.provide("debconf-set-selections", f'read -r line; echo "$line" >>"{self.log}"')
        self.provide("id", "echo 0")
        self.know()

    def provide(self, program, body):
        (self.folder / program).write_text(f"#!/bin/sh\n{body}\n")
        (self.folder / program).chmod(0o755)

    def know(self, *installed, removed=""):
        lines = [f"installed {name}" for name in installed] + [f"config-files {removed}"]
        self.provide("dpkg-query", "\n".join(f"echo {line}" for line in lines))

    def run(self, *arguments):
        return subprocess.run(
            [SCRIPT, *arguments],
            env={"PATH": str(self.folder)},
            capture_output=True,
            text=True,
            timeout=60,
        )

    @property
    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def system(tmp_path):
    return System(tmp_path)


def test_nothing_missing_is_silent_and_calls_nothing(system):
    system.know("libgtest-dev", "libgmock-dev", "git", "redis-tools", "fio")
    done = system.run("test")
    assert (done.returncode, done.stdout, done.stderr, system.calls) == (0, "", "", [])


def test_root_installs_only_what_is_missing_without_sudo(system):
    system.know("libgtest-dev", "git-lfs", removed="libgmock-dev")
    assert system.run("test").returncode == 0
    assert system.calls == [
        "noninteractive apt-get update -qq",
        f"noninteractive apt-get {INSTALL} libgmock-dev git redis-tools fio",
    ]


def test_says_what_it_installs_before_asking_for_a_password(system):
    system.provide("id", "echo 1000")
    system.provide("sudo", "echo password: >&2")
    assert system.run("test").stderr.splitlines()[:2] == [
        "Installing with sudo apt-get: libgtest-dev libgmock-dev git redis-tools fio",
        "password:",
    ]


def test_a_user_goes_through_sudo(system):
    system.provide("id", "echo 1000")
    assert system.run("test").returncode == 0
    assert [call.split()[0] for call in system.calls] == ["sudo", "noninteractive"] * 2


def test_a_user_without_sudo_is_given_the_command(system):
    system.provide("id", "echo 1000")
    (system.folder / "sudo").unlink()
    done = system.run("test")
    assert (done.returncode, system.calls) == (1, [])
    assert "no sudo" in done.stderr
    assert (
        "apt-get install --no-install-recommends libgtest-dev libgmock-dev git redis-tools fio"
        in done.stderr
    )


def test_list_names_each_package_once_and_changes_nothing(system):
    system.know("make", "pkgconf", "busybox")
    listed = system.run("--list", "core", "lab", "lint").stdout.split()
    assert len(listed) == len(set(listed))
    assert {"g++", "ibverbs-providers", "qemu-system-x86", "clang-tidy"} <= set(listed)
    assert not {"make", "pkg-config", "busybox-static"} & set(listed)
    assert system.calls == []


@pytest.mark.parametrize(("status", "listed"), [(0, []), (1, ["python3", "python3-venv"])])
def test_python_is_wanted_only_when_it_cannot_make_a_venv(system, status, listed):
    system.provide("python3", f"exit {status}")
    assert system.run("--list", "python").stdout.split() == listed


def test_lint_wants_the_headers_of_the_newest_gcc(system):
    system.know("clang-format", "clang-tidy", "g++", "libcaf-dev", "libgcc-12-dev", "libgcc-9-dev")
    assert system.run("--list", "lint").stdout.split() == ["libstdc++-12-dev"]


@pytest.mark.parametrize(
    ("offered", "listed"),
    [
        ("libbenchmark-dev|libvectorscan-dev|libhyperscan-dev", ["libvectorscan-dev"]),
        ("libbenchmark-dev|libhyperscan-dev", ["libhyperscan-dev"]),
        ("libbenchmark-dev", []),
        ("nothing", ["libvectorscan-dev"]),
    ],
)
def test_compute_takes_the_regex_library_that_the_release_has(system, offered, listed):
    system.know("libisal-dev", "libssl-dev", "libxxhash-dev")
    system.provide("apt-cache", f'case $2 in {offered}) echo "Package: $2" ;; *) exit 100 ;; esac')
    assert system.run("--list", "compute").stdout.split() == ["libbenchmark-dev", *listed]


@pytest.mark.parametrize(
    ("offered", "listed"),
    [("clang|libclang-rt-dev", ["libclang-rt-dev"]), ("clang", []), ("none", ["libclang-rt-dev"])],
)
def test_sanitizers_take_clang_s_runtime_where_it_is_a_package(system, offered, listed):
    system.provide("apt-cache", f'case $2 in {offered}) echo "Package: $2" ;; *) exit 100 ;; esac')
    assert system.run("--list", "sanitizers").stdout.split() == ["clang", *listed]


def test_iperf3_is_told_not_to_start_before_it_is_installed(system):
    system.know(
        "perftest", "ucx-utils", "sockperf", "valgrind", "dpdk-dev", "libcaf-dev", *SERVICES
    )
    system.run("peers")
    assert system.calls[1:] == [
        "iperf3 iperf3/start_daemon boolean false",
        f"noninteractive apt-get {INSTALL} iperf3 rsync",
    ]


@pytest.mark.parametrize(("known", "new"), [SERVICES, SERVICES[::-1]])
def test_only_a_service_that_it_installed_is_stopped(system, known, new):
    system.know(known)
    for tool in ("update-rc.d", "invoke-rc.d"):
        system.provide(tool, f'echo "{tool} $*" >>"{system.log}"')
    assert system.run("peers").returncode == 0
    calls = [call for call in system.calls if "-rc.d" in call]
    assert calls == [f"update-rc.d {new} disable", f"invoke-rc.d {new} stop"]


@pytest.mark.parametrize(("failing", "status"), [("update", 0), ("install", 1)])
def test_only_a_failed_install_is_fatal(system, failing, status):
    system.provide("apt-get", f'[ "$1" != {failing} ] || exit 100')
    assert system.run("test").returncode == status


def test_another_system_is_told_what_is_needed(system):
    (system.folder / "apt-get").unlink()
    done = system.run("test")
    assert (done.returncode, system.calls) == (0, [])
    assert "libgtest-dev libgmock-dev git redis-tools fio" in done.stderr


@pytest.mark.parametrize("arguments", [[], ["--list"], ["test", "cor"], ["--lst", "test"]])
def test_a_bad_command_line_installs_nothing(system, arguments):
    done = system.run(*arguments)
    assert (done.returncode, system.calls) == (2, [])
    assert "usage:" in done.stderr
