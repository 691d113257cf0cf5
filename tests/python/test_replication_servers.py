"""offpath-replication as people start it, with files going through the mount."""

import errno
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT, eventually

PROGRAM = str(Path(sys.executable).with_name("offpath-replication"))
ENVIRONMENT = os.environ | {"OFFPATH_REPLICATION_SECRET": "a test's secret"}
SMALL = ("--log-size", "2MiB")


def program(*arguments, status=0, env=ENVIRONMENT):
    command = [PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


class Servers:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}

    def start(self, name, *arguments, prefix=()):
        """Returns the first line that it prints."""
        with (self.folder / f"{name}.said").open("a") as said:
            process = subprocess.Popen(
                [*prefix, PROGRAM, *map(str, arguments)],
                env=ENVIRONMENT,
                stdout=subprocess.PIPE,
                stderr=said,
                text=True,
            )
        self.processes[name] = process
        with process.stdout:
            line = process.stdout.readline()
        assert line, self.said(name)
        return line

    def said(self, name):
        return (self.folder / f"{name}.said").read_text()

    def replica(self, name, **options):
        line = self.start(name, "replica", self.folder / name, "--port=0", *SMALL, **options)
        return f"127.0.0.1:{line.split()[-1]}"

    def mount(self, name, *flags, verb="mount", **options):
        (point := self.folder / f"{name}.mount").mkdir(exist_ok=True)
        size = SMALL if verb == "mount" else ()
        self.start(f"{verb} {name}", verb, self.folder / name, point, *size, *flags, **options)
        return point

    def end(self, name, kill=False):
        process = self.processes.pop(name)
        process.kill() if kill else process.terminate()
        return process.wait(60)


def require(what, *command):
    if subprocess.run(command, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine has no {what}")


@pytest.fixture
def servers(tmp_path):
    require("FUSE", "test", "-w", "/dev/fuse")
    started = Servers(tmp_path)
    yield started
    for name in list(started.processes):
        started.end(name, kill=True)
    for point in tmp_path.glob("*.mount"):
        subprocess.run(["fusermount3", "-uz", point], capture_output=True)


def on_small_disk(directory, size):
    """A prefix that gives a process a file system of its own there."""
    unshare = ("unshare", "--mount", "--propagation=unchanged")
    unshare += ("--map-root-user",) * (os.getuid() != 0)
    require("mount namespaces", *unshare, "true")
    directory.mkdir()
    mount = (
        f"mount --make-rslave / && mount -t tmpfs -o size={size} none {shlex.quote(str(directory))}"
    )
    return (*unshare, "sh", "-c", f'{mount} && exec "$@"', "sh")


def store(file, content):
    with file.open("wb", buffering=0) as stream:
        for at in range(0, len(content), 2**16):
            stream.write(content[at : at + 2**16])
        os.fsync(stream.fileno())


def test_fio_and_tar_through_the_mount_give_identical_replicas(servers, tmp_path):
    replicas = [servers.replica(name) for name in ("first", "second", "third")]
    soc = servers.start("soc", "soc", "--port=0", "--threads=2").split()[-1]
    flags = f"--replica {','.join(replicas)} --soc 127.0.0.1:{soc} --patience-ms 60000"
    point = servers.mount("primary", *flags.split())
    jobs = (
        "--name=random --rw=randwrite --bsrange=512-192k --numjobs=2 --fsync=16 "
        "--name=direct --rw=write --bs=1M --direct=1 --sync=1 "
        "--name=mapped --ioengine=mmap --rw=write"
    )
    fio = f"fio --directory={point} --size=8M --verify=crc32c --verify_fatal=1 --end_fsync=1 {jobs}"
    subprocess.run(fio.split(), check=True, capture_output=True, cwd=tmp_path)

    archive = tmp_path / "source.tar"
    folders = ("apps", "bench", "docs", "lib", "scripts")
    subprocess.run(["tar", "-cf", archive, "-C", ROOT, *folders], check=True)
    for place in (point / "source", tmp_path / "source"):
        place.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", place], check=True)
    subprocess.run(["cp", "-a", tmp_path / "source/bench", point / "copied"], check=True)
    subprocess.run(["sync", point], check=True)

    assert "5 copies are identical" in program("verify", point, tmp_path / "primary", *replicas)
    assert "soc 127.0.0.1" in servers.said("mount primary")
    assert "left out" not in servers.said("mount primary")
    assert [servers.end(name) for name in ("mount primary", "first", "second", "third")] == [0] * 4
    for name in ("first", "second", "third"):
        files = tmp_path / name / "files"
        subprocess.run(
            ["diff", "-r", "--no-dereference", tmp_path / "primary/files", files], check=True
        )
        subprocess.run(
            ["diff", "-r", "--no-dereference", tmp_path / "source", files / "source"], check=True
        )
        script = "source/scripts/install-packages"
        kept, due = ((each / script).stat() for each in (files, tmp_path))
        assert (kept.st_mode, kept.st_mtime) == (due.st_mode, due.st_mtime)


def test_an_open_file_outlives_its_name_and_leaves_no_trace(servers, tmp_path):
    replica = servers.replica("replica")
    point = servers.mount("primary", "--replica", replica)
    (point / "folder").mkdir()
    store(point / "folder/file", b"old")
    with (point / "folder/file").open("r+b", buffering=0) as replaced:
        store(point / "draft", b"new")
        (point / "folder").rename(point / "moved")
        replaced.write(b"O")
        (point / "draft").rename(point / "moved/file")
        replaced.write(b"L")
        assert (os.pread(replaced.fileno(), 9, 0), os.fstat(replaced.fileno()).st_size) == (
            b"OLd",
            3,
        )
        assert [file.name for file in (point / "moved").iterdir()] == ["file"]
        with (point / "moved/file").open("rb") as removed:
            subprocess.run(["rm", "-r", point / "moved"], check=True)
            assert removed.read() == b"new"
        scratch = os.open(point / "read-only", os.O_RDWR | os.O_CREAT, 0o444)
        (point / "read-only").unlink()
        assert (os.write(scratch, b"mine"), os.pread(scratch, 9, 0)) == (4, b"mine")
        os.close(scratch)
        os.fsync(replaced.fileno())
        assert "identical: 0 entries" in program("verify", point, replica)


def test_one_command_promotes_a_running_replica_and_the_old_primary_becomes_one(servers, tmp_path):
    first, second = servers.replica("first"), servers.replica("second")
    old = servers.mount("old", "--replica", first, "--replica", second)
    store(old / "acknowledged", b"kept")
    assert "Name each with --replica" in program("promote", tmp_path / "first", status=1)
    new = servers.mount("first", "--replica", second, verb="promote")
    assert servers.processes.pop("first").wait(60) == 0
    assert (new / "acknowledged").read_bytes() == b"kept"
    with pytest.raises(OSError) as refusal:
        store(old / "late", b"lost")
    assert refusal.value.errno in (errno.EROFS, errno.EIO)
    assert eventually(lambda: "no longer the primary" in servers.said("mount old"))
    assert servers.end("mount old") == 1
    assert "fenced out" in program("mount", tmp_path / "old", old, "--replica", second, status=1)

    servers.end("promote first", kill=True)
    assert "fusermount3 -u" in program(
        "mount", tmp_path / "first", new, "--min-replicas=0", status=2
    )
    subprocess.run(["fusermount3", "-u", new], check=True)
    returned = servers.replica("old")
    servers.mount("first", "--replica", second, "--replica", returned, "--min-replicas=2")
    assert eventually(lambda: f"{returned}: live" in servers.said("mount first"))
    store(new / "later", b"on all three")
    assert "identical: 2 entries" in program("verify", new, second, returned)


@pytest.mark.parametrize("full", ["primary", "replica"])
def test_a_full_disk_fails_the_write_and_loses_nothing(servers, tmp_path, full):
    small = {full: on_small_disk(tmp_path / full, "8m")}
    replica = servers.replica("replica", prefix=small.get("replica", ()))
    point = servers.mount("primary", "--replica", replica, prefix=small.get("primary", ()))
    # A mount that is made in another namespace is reached through its process.
    point = Path(f"/proc/{servers.processes['mount primary'].pid}/root{point}")
    store(point / "acknowledged", precious := os.urandom(2**20))
    with pytest.raises(OSError) as refusal:
        store(point / "too large", bytes(2**24))
    assert refusal.value.errno == errno.ENOSPC
    (point / "too large").unlink()
    store(point / "later", bytes(2**21))
    assert (point / "acknowledged").read_bytes() == precious
    assert "identical: 2 entries" in program("verify", point, replica)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("mount d m", "minimum of replicas is 1"),
        ("mount d m --replica host.example", "not a numeric IP address"),
        ("mount d m --replica 127.0.0.1:99999", "not 1 to 65535"),
        ("mount d m --replica [::1]:7580,::1", "given twice"),
        ("mount d m --min-replicas 0 --alternative soc-rdma", "needs a SoC"),
        ("mount d m --min-replicas 0 --chunk-size 1MiB", "4 KiB to 512 KiB"),
        ("mount d m --min-replicas 0 --plan absent.json", "absent.json"),
        ("mount m/d m --min-replicas 0", "within each other"),
        ("mount d absent --min-replicas 0", "is no directory"),
        ("replica d --log-size 4KiB", "1 MiB to 1 GiB"),
        ("verify m absent", "neither a directory"),
    ],
)
def test_bad_flags_are_named_before_anything_is_made(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").mkdir()
    assert complaint in program(*arguments.split(), status=2)
    assert [path.name for path in tmp_path.rglob("*")] == ["m"]
