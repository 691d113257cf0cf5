"""The lab: its guests, its kernel cache, and what it leaves behind."""

import gzip
import lzma
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from command import eventually
from offpath.errors import InputError, OffpathError
from offpath_bench.lab import GUESTS, Lab, boot, kernel, qemu

LAB_COMMAND = [sys.executable, "-m", "offpath_bench.lab"]


def in_guest(lab, guest, script):
    command = [*lab.launcher(guest), script]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=300)


def processes_naming(folder):
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (process / "cmdline").read_bytes().decode(errors="replace")
            if str(folder) in command:
                found[int(process.name)] = command.split("\0")[0]
    return found


@pytest.fixture
def provide(tmp_path, monkeypatch):
    """Puts a shell script ahead of a program on PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def write(program, body):
        (folder / program).write_text(f"#!/bin/sh\n{body}\n")
        (folder / program).chmod(0o755)

    return write


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where a lab of the test's own keeps its files, under an awkward name."""
    folder = tmp_path / "50% of a, b"
    folder.mkdir()
    monkeypatch.delenv("OFFPATH_LAB", raising=False)
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.lab
@pytest.mark.parametrize("guest", GUESTS)
def test_rxe0_is_active_on_the_data_path_address(lab, guest):
    port = "/sys/class/infiniband/rxe0/ports/1"
    state, gid = in_guest(lab, guest, f"cat {port}/state {port}/gids/1").stdout.splitlines()
    assert state == "4: ACTIVE"
    assert ".".join(map(str, bytes.fromhex(gid.replace(":", "")[-8:]))) == lab.address(guest)


@pytest.mark.lab
def test_a_full_roce_frame_crosses_the_wire_and_netem_can_drop_it(lab):
    ping = f"busybox ping -c 1 -s 4172 {lab.address('server')}"
    lossy = f"tc qdisc add dev eth1 root netem loss 100% && {{ {ping} -W 1 || echo lost; }}"
    assert in_guest(lab, "client", f"{ping} -W 60").returncode == 0
    assert in_guest(lab, "client", f"{lossy}; tc qdisc del dev eth1 root").stdout.endswith("lost\n")


@pytest.mark.lab
def test_guests_read_new_files_and_write_only_their_own(lab, tmp_path):
    file = tmp_path / "new"
    assert in_guest(lab, "server", f"test -e {file}").returncode == 1
    file.write_text("from the machine")
    assert in_guest(lab, "server", f"cat {file}").stdout == "from the machine"
    assert "Read-only" in in_guest(lab, "server", f"echo >{file}").stderr
    assert in_guest(lab, "server", "touch ~/a /dev/shm/a && rm ~/a /dev/shm/a").returncode == 0


@pytest.mark.lab
def test_a_changed_file_is_seen_once_the_guest_drops_its_cache(lab, tmp_path):
    file = tmp_path / "rebuilt"
    for content in ("first", "the second"):
        file.unlink(missing_ok=True)
        file.write_text(content)
        seen = in_guest(lab, "server", f"echo 3 >/proc/sys/vm/drop_caches; cat {file}")
        assert seen.stdout == content


@pytest.mark.lab
def test_boot_attaches_to_a_running_lab_and_leaves_it_up(lab, monkeypatch):
    monkeypatch.setenv("OFFPATH_LAB", str(lab.directory))
    with boot() as attached:
        assert attached == lab
    assert in_guest(lab, "client", "uname -n").stdout == "client\n"


@pytest.mark.lab
def test_ssh_listens_on_loopback_only(lab):
    ports = [line.split()[1] for line in lab.ssh_config.read_text().split("\n") if "Port " in line]
    listening = subprocess.check_output(["ss", "-Hltn"], text=True, timeout=60).split()
    addresses = [each for each in listening if each.rpartition(":")[2] in ports]
    assert sorted(addresses) == sorted(f"127.0.0.1:{port}" for port in ports)
    assert len(ports) == len(GUESTS)


@pytest.mark.lab
def test_the_command_runs_beside_a_lab_that_then_vanishes(temporary, tmp_path):
    (tmp_path / "program").write_text("uname -n; exit 7")
    script = f'ssh -F "$OFFPATH_LAB/ssh_config" server sh {tmp_path}/program'
    done = subprocess.run(
        [*LAB_COMMAND, "sh", "-c", script], input="", capture_output=True, text=True, timeout=900
    )
    assert (done.returncode, done.stdout) == (7, "server\n"), done.stderr
    assert (processes_naming(temporary), list(temporary.iterdir())) == ({}, [])


@pytest.mark.lab
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_owner(temporary, number):
    def guests():
        return list(processes_naming(temporary).values()).count("qemu-system-x86_64")

    owner = subprocess.Popen(
        [*LAB_COMMAND, "sleep", "600"],
        stderr=subprocess.PIPE,
        # A test run in the background of a shell inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert eventually(lambda: guests() == len(GUESTS))
        owner.send_signal(number)
        assert b"Traceback" not in owner.communicate(timeout=120)[1]
    finally:
        owner.kill()
    assert eventually(lambda: not processes_naming(temporary) and not any(temporary.iterdir()))


@pytest.mark.lab
def test_a_guest_that_dies_is_reported_with_its_console(temporary, provide):
    provide("qemu-system-x86_64", "echo no room for its memory >&2; exit 1")
    done = subprocess.run([*LAB_COMMAND, "true"], capture_output=True, text=True, timeout=900)
    assert done.returncode == 1
    assert "client guest stopped while booting. Its console ends:\nno room" in done.stderr
    assert list(temporary.iterdir()) == []


def test_a_guest_that_hangs_meets_a_deadline(tmp_path):
    (tmp_path / "console").write_text("last words")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        guest = qemu.Guest("server", 0, process, tmp_path / "console")
        with pytest.raises(OffpathError, match=r"did not boot within 0 s.*\nlast words"):
            guest.await_ready(0)


@pytest.mark.parametrize(
    ("behaviour", "chosen"),
    [("echo VFS: Unable to mount root fs", "kvm"), ("exit 1", "tcg"), ("echo SeaBIOS", "tcg")],
)
def test_kvm_is_used_only_if_a_kernel_runs_under_it(provide, monkeypatch, behaviour, chosen):
    monkeypatch.setattr(qemu, "_offers_kvm", lambda: True)
    provide("qemu-system-x86_64", behaviour)
    assert chosen in qemu.choose_accelerator(kernel.Kernel(Path()))


def test_missing_programs_are_named_with_their_packages(temporary, monkeypatch):
    monkeypatch.setenv("PATH", str(temporary))
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with pytest.raises(OffpathError, match="apt-get install qemu-system-x86 "), boot():
        pass


def test_a_lab_that_has_stopped_is_not_attached_to(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFPATH_LAB", str(tmp_path))
    with pytest.raises(OffpathError, match="no lab is running"), boot():
        pass


def test_an_unknown_guest_is_refused():
    with pytest.raises(InputError, match='Did you mean "server"'):
        Lab(Path()).launcher("sever")


class Archive:
    """Doubles of apt and dpkg, serving a kernel split and compressed as Ubuntu's is."""

    def __init__(self, folder, provide):
        self.cache = folder / "cache" / "offpath"
        self.stale = folder / "stale"
        self.downloads = folder / "downloads"
        self.packages = folder / "packages"
        modules = "lib/modules/6.8.0-1-generic"
        self.add("image", "boot/vmlinuz-6.8.0-1-generic", b"kernel")
        built_in = b"kernel/virtio_pci.ko\nkernel/virtio_net.ko\n"
        self.add("modules", f"{modules}/modules.builtin", built_in)
        for name in ("virtio-rng", "9pnet_virtio", "9p", "ib_uverbs", "rdma_ucm", "unused"):
            self.add("modules", f"{modules}/{name}.ko.gz", gzip.compress(b"\0depends=\0"))
        self.add("modules", f"{modules}/sch_netem.ko", b"\0depends=\0")
        self.add("modules", f"{modules}/udp_tunnel.ko.xz", lzma.compress(b"tunnel"))
        self.rxe = self.add(
            "modules-extra", f"{modules}/rdma_rxe.ko.xz", lzma.compress(b"\0depends=udp_tunnel\0")
        )
        provide(
            "apt-cache",
            """case "$*" in
            *linux-image-generic) echo '  Depends: linux-image-6.8.0-1-generic
              Depends: linux-modules-extra-6.8.0-1-generic
              Depends: linux-firmware' ;;
            *linux-image-6*) echo '  Depends: linux-modules-6.8.0-1-generic' ;;
            *) exit 100 ;;
            esac""",
        )
        provide(
            "apt-get",
            f"""case "$*" in
            *update) exit ;;
            *Dir::State::Lists*) ;;
            *) [ ! -e {self.stale} ] || exit 100 ;;
            esac
            echo >>{self.downloads}
            for each; do case $each in linux-*) touch "$each.deb" ;; esac; done""",
        )
        provide("dpkg-deb", f'cp -rT "{self.packages}/$(basename "$2" .deb)" "$3"')

    def add(self, part, name, content):
        file = self.packages / f"linux-{part}-6.8.0-1-generic" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file


@pytest.fixture
def archive(tmp_path, provide, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Archive(tmp_path, provide)


def test_the_cache_holds_the_needed_modules_unpacked_and_in_order(archive):
    cached = kernel.cached_kernel()
    modules = {file.stem[3:]: file.read_bytes() for file in cached.modules}
    assert list(modules)[-3:] == ["udp_tunnel", "rdma_rxe", "sch_netem"]
    assert "unused" not in modules
    assert (modules["udp_tunnel"], modules["9p"]) == (b"tunnel", b"\0depends=\0")
    assert cached.image.read_bytes() == b"kernel"


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_zstd_modules_are_unpacked(archive):
    packed = subprocess.check_output(["zstd"], input=b"rxe", timeout=60)
    archive.rxe.rename(archive.rxe.with_suffix(".zst")).write_bytes(packed)
    assert kernel.cached_kernel().modules[-2].read_bytes() == b"rxe"


def test_concurrent_boots_download_once(archive):
    with ThreadPoolExecutor() as pool:
        kernels = set(pool.map(lambda _: kernel.cached_kernel(), range(4), timeout=120))
    assert (len(kernels), archive.downloads.read_text()) == (1, "\n")


def test_an_interrupted_unpacking_is_swept(archive):
    (archive.cache / "lab-kernel.partial" / "kernel").mkdir(parents=True)
    cached = kernel.cached_kernel()
    assert [each for each in archive.cache.iterdir() if each.is_dir()] == [cached.directory]


def test_stale_package_lists_give_way_to_private_ones(archive):
    archive.stale.touch()
    assert kernel.cached_kernel().image.read_bytes() == b"kernel"


def test_a_failed_download_says_why(archive, provide):
    provide("apt-get", "echo E: no route >&2; exit 100")
    with pytest.raises(OffpathError, match=r"cannot download the lab's kernel: .*no route"):
        kernel.cached_kernel()


def test_a_kernel_without_rxe_is_not_cached(archive):
    archive.rxe.unlink()
    with pytest.raises(OffpathError, match="module rdma_rxe"):
        kernel.cached_kernel()
    assert not any(each.is_dir() for each in archive.cache.iterdir())
