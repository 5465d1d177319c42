"""--pid adds nothing to the JVM, keeps to what its container can spare, and misses nothing."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from ddrshell.plumbing import cgroups
from ddrshell.plumbing.errors import Fault
from ddrshell.target.live import planning, ranges
from support.cores import full_tier, missing
from support.endings import library
from support.live import running, status
from support.running import DDRSHELL, shell

HERE = Path(__file__).parent
MIB = 1 << 20
BUFFERS = {"sparse": 1, "written": 2, "readOnly": 3, "copied": 4, "classCache": 5}  # and the last byte of each
UNPRIVILEGED = ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]


def mapping(folder, size="small"):
    options = ("-Xmx64m", "-Xint", "-XX:+UseSerialGC")
    return running(HERE / "Mapping.java", size, library(HERE / "pages.c", 17), options=options, cwd=folder)


def kilobytes(jvm):
    counts = {name: int(status(jvm.pid, name)) for name in ("RssAnon", "RssFile", "RssShmem")}
    return counts | {"private": int(status(jvm.pid, "Private_Dirty", "smaps_rollup"))}


def freeze(jvm):
    """Stop every thread, so that any page that the process gains from now on is our doing."""
    jvm.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, jvm.pid, os.WSTOPPED)


def last_byte_of(buffer):
    return f"!hexdump Mapping.{buffer}.address+Mapping.{buffer}.capacity-1 1"


def require_root(why):
    if os.geteuid():
        missing(f"only root can {why}")


def test_every_mapping_is_read_and_the_jvm_gains_no_page(tmp_path):
    require_root("read a deleted file that the JVM has closed")
    with mapping(tmp_path) as jvm:
        freeze(jvm)
        before = kilobytes(jvm)
        session = Session(pid=jvm.pid)
        assert all(size <= before[name] for name, size in kilobytes(jvm).items()), before
    memory = session.vm.memory
    for name, mark in BUFFERS.items():
        start, size = (session.value(f"Mapping.{name}.{field}") for field in ("address", "capacity"))
        first = 9 if name in ("sparse", "written", "copied") else 0
        assert [memory.u8(start + at) for at in (0, size // 2, size - 1)] == [first, 0, mark], name
    assert memory.read(int(jvm.printed["inherited"], 16) + 63 * MIB, MIB) == bytes([8]) * MIB
    assert session.core.plain_path.stat().st_blocks * 512 < 200 * MIB and not session.core.remarks
    if jvm.printed["guarded"] != "(nil)":  # Linux 6.13 and later
        assert [memory.u8(int(jvm.printed["guarded"], 16) + page * 4096) for page in (1, 3, 5, 7)] == [7] * 4


def test_without_privilege_only_the_unmapped_pages_of_a_deleted_file_are_unknown(tmp_path):
    require_root("drop a capability")
    commands = [word for name in BUFFERS for word in ("-c", last_byte_of(name))]
    with mapping(tmp_path) as jvm:
        command = [*UNPRIVILEGED, *DDRSHELL, "--pid", str(jvm.pid), "--json", *commands]
        done = subprocess.run([*command, "-c", "!hexdump Mapping.sparse.address 1"], capture_output=True, text=True)
        assert int(status(jvm.pid, "RssShmem")) < 1024
    unknown, *known = map(json.loads, done.stdout.splitlines())
    assert "left out" in unknown["message"] and "only the mapped pages of /dev/shm/sparse" in done.stderr
    assert [record["bytes"] for record in known] == ["02", "03", "04", "05", "09"]


def test_a_huge_mapped_file_is_left_out_and_named(tmp_path):
    with (tmp_path / "index").open("wb") as file:
        for _ in range(planning.MAX_PROGRAM_FILE_BYTES // MIB + 1):
            file.write(bytes(MIB))
    with mapping(tmp_path, "large") as jvm:
        session = Session(pid=jvm.pid)
    (tmp_path / "index").unlink()
    assert any(f"leaves out {tmp_path}/index" in remark for remark in session.core.remarks)
    assert session.vm.memory.u8(session.value("Mapping.written.address")) == 9
    with pytest.raises(Fault, match="left out"):
        session.vm.memory.u8(session.value("Mapping.index.address"))


@contextmanager
def huge_pages(count):
    """They are allowed as surplus, so that the kernel takes them back by itself."""
    require_root("allow huge pages")
    setting = Path("/proc/sys/vm/nr_overcommit_hugepages")
    before = setting.read_text()
    setting.write_text(str(int(before) + count))
    try:
        yield
    finally:
        setting.write_text(before)


def test_a_heap_in_huge_pages():
    full_tier()
    options = ["-Xms128m", "-Xmx128m", "-XX:+UseLargePages", "-XX:ReservedCodeCacheSize=16m", "-XX:-UseTLAB"]
    for collector in ("-XX:+UseSerialGC", "-XX:+UseZGC"):  # anonymous memory, and a file of hugetlbfs
        with huge_pages(256), running(HERE / "Running.java", 20, jdk=25, options=[*options, collector]) as jvm:
            freeze(jvm)
            before = int(status(jvm.pid, "HugetlbPages"))
            if not before:
                missing("the kernel gave no huge pages")
            done = shell("--pid", jvm.pid, "-c", "!print Running.ballast[19].length", "-c", "!stack starter")
            assert int(status(jvm.pid, "HugetlbPages")) == before
        assert done.returncode == 0 and done.stdout.startswith("524288")


@contextmanager
def container(megabytes):
    """A launcher that runs a command in a new control group, and that group's folder."""
    require_root("make a control group")
    parent = next(
        (folder for folder in cgroups.folders_of("self", "memory") if (folder / "memory.stat").exists()), None
    )
    group = (parent or missing("this process is in no memory cgroup")) / f"ddrshell-test-{os.getpid()}"
    group.mkdir()
    try:
        limit = next((group / name for name in cgroups.LIMITS_AND_USES if (group / name).exists()), None)
        (limit or missing("the memory controller is not delegated to this group")).write_text(str(megabytes * MIB))
        yield ["/bin/sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$0" "$@"']
    finally:
        while (group / "cgroup.procs").read_text():
            time.sleep(0.01)
        group.rmdir()


def inside(launcher, jvm, *commands, **options):
    command = [*launcher, *DDRSHELL, "--pid", str(jvm.pid), *(word for each in commands for word in ("-c", each))]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert jvm.poll() is None and "Traceback" not in done.stderr
    return done


def filled(launcher, megabytes):
    options = [f"-Xms{megabytes}m", f"-Xmx{megabytes}m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"]
    return running(HERE / "Running.java", 1, options=options, launcher=launcher)


def test_a_container_near_its_limit_is_refused_from_inside_and_served_from_outside():
    with container(300) as launcher, filled(launcher, 220) as jvm:
        done = inside(launcher, jvm, "!threads")
        assert done.returncode == 3
        assert re.search(r"its container can spare \d\d\.\d MiB of its 300\.0 MiB .*on the host", done.stderr)
        assert "starter" in inside([], jvm, "!threads").stdout


def test_a_snapshot_larger_than_what_the_container_can_spare_goes_to_disk():
    with container(740) as launcher, filled(launcher, 400) as jvm:
        done = inside(launcher, jvm, "!threads", "!nativestack main", "!leaks")
        assert "starter" in done.stdout and "JavaCalls::call_helper" in done.stdout
        assert "the shell's share of the JVM's container" in done.stderr and done.returncode == 1
        cache = Path("/dev/shm", f"ddrshell-test-{os.getpid()}")
        try:
            done = inside(launcher, jvm, "!threads", env=os.environ | {"DDRSHELL_CACHE": str(cache)})
        finally:
            shutil.rmtree(cache)
        assert done.returncode == 3 and "the cache lies in memory" in done.stderr


def test_ranges_behave_as_sets():
    rng = random.Random(1)
    for _ in range(500):
        one, other = ([range(rng.randrange(40), rng.randrange(40)) for _ in range(rng.randrange(5))] for _ in "ab")
        left = [number for part in ranges.without(one, other) for number in part]
        assert left == sorted(set().union(*one) - set().union(*other))
