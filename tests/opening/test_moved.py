"""Cores whose JDK is gone, elsewhere, or replaced by another."""

import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard

from ddrshell.layout.ddr import read_blob
from ddrshell.target import elf_format as elf
from ddrshell.target.containers.contents import MANIFEST
from ddrshell.target.elf_core.core import Core
from ddrshell.target.sources import Sources
from support.altered import altered
from support.cores import core_of, java_home, truth_of
from support.rebuilt import rebuilt, with_paths
from support.running import session_of, shell

OLD, NEW = "8-serial-ask", "17-serial-ask"  # A core from JDK 8 holds only libjvm's data.
SURVEY = "--json", "-c", "!print scenario.Stage.specimen.count", "-c", "!deadlock"


def moved(name, folder, suffix="", change_load=lambda header: [header]):
    """The core as if its JDK had been in `folder/jdk`."""
    home = str(java_home(name.partition("-")[0]).resolve())

    def change(path):
        return path.replace(home, str(folder / "jdk")) + suffix

    image = session_of(name).core.image
    return rebuilt(image, folder / "core", change_load, lambda notes: with_paths(notes, change))


def libjvm_of(name):
    return Path(session_of(name).core.modules.named("libjvm.so")[0].path)


def recorded(core):
    path = Path(Core(core).modules.named("libjvm.so")[0].path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def assert_answers(name, *arguments):
    done = shell(*arguments, *SURVEY)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stdout + done.stderr
    assert found[0]["value"] == truth_of(name)["scenario.Stage.specimen"]["values"][".count"]
    assert sum(record["kind"] == "deadlock" for record in found) == 2


def refusal(*arguments):
    done = shell(*arguments, "-c", "help")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 3
    return line


def test_a_core_that_holds_libjvm_needs_no_jdk(cache, tmp_path):
    assert_answers(NEW, moved(NEW, tmp_path))


def test_the_missing_file_is_named_and_can_be_supplied(cache, tmp_path):
    core = moved(OLD, tmp_path, " (deleted)")
    assert f"{recorded(core)} is missing" in refusal(core)
    assert_answers(OLD, core, "--java-home", java_home(8))
    copy = tmp_path / "root" / recorded(core).relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(libjvm_of(OLD), copy)
    shutil.rmtree(cache)
    assert_answers(OLD, core, "--sysroot", tmp_path / "root")


def test_the_build_to_fetch_is_named_and_java_home_is_tried(cache, tmp_path, monkeypatch):
    core = moved(OLD, tmp_path)
    assert f"the JDK to fetch is {truth_of(OLD)['java_version']}" in refusal(core)
    monkeypatch.setenv("JAVA_HOME", str(java_home(8)))
    assert_answers(OLD, core)


def test_a_stripped_library_still_matches(cache, tmp_path):
    original = session_of(OLD).core.modules.named("libscenario.so")[0].path
    subprocess.run(["strip", "-o", tmp_path / "libscenario.so", original], check=True)
    (module,) = Core(core_of(OLD), Sources(java_home=tmp_path)).modules.named("libscenario.so")
    assert module.local_path == tmp_path / "libscenario.so"


def test_another_build_at_the_recorded_path_is_not_used(cache, tmp_path):
    core = moved(OLD, tmp_path)
    shutil.copy(libjvm_of(NEW), recorded(core))
    assert f"{recorded(core)} is another build" in refusal(core)


def test_a_library_is_compared_with_every_page_that_the_core_holds(cache, tmp_path):
    core = moved(NEW, tmp_path)
    content = bytearray(libjvm_of(NEW).read_bytes())
    code = next(header for header in elf.program_headers(bytes(content)) if header.flags & elf.PF_X)
    content[code.offset + code.file_size // 2] ^= 1
    recorded(core).write_bytes(content)
    assert "differs from the core near" in Core(core).modules.named("libjvm.so")[0].file


def test_a_fifo_at_the_recorded_path_is_not_opened(cache, tmp_path):
    core = moved(OLD, tmp_path)
    os.mkfifo(recorded(core))
    assert "not a regular file" in refusal(core)


def test_files_stand_in_for_all_that_a_strict_coredump_filter_leaves_out(cache, tmp_path):
    """Even libjvm's first page, and the read-only part of the class archive."""
    modules = session_of(NEW).core.modules

    def without_clean_pages(header):
        module = modules.at(header.address)
        if module is None or isinstance(module.file, str):
            return [header]
        start = modules.mapping_at(header.address).offset
        clean = module.file[start : start + header.file_size] == modules.core.own_bytes(
            header.address, header.file_size
        )
        return [header._replace(file_size=0) if clean else header]

    core = moved(NEW, tmp_path, change_load=without_clean_pages)
    assert "libjvm.so is missing" in refusal(core)
    assert not isinstance(modules.named("classes.jsa")[0].file, str)
    assert_answers(NEW, core, "--java-home", java_home(17))


def test_a_zip_brings_its_libraries(cache, tmp_path):
    core = moved(OLD, tmp_path)
    with zipfile.ZipFile(tmp_path / "core.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(libjvm_of(NEW), "another/libjvm.so")
        archive.write(core, "core.dmp")
        archive.write(libjvm_of(OLD), recorded(core))
    assert_answers(OLD, tmp_path / "core.zip")


def test_a_pack_opens_with_no_jdk(cache, tmp_path):
    pack = tmp_path / "case"
    assert shell(moved(OLD, tmp_path), "--java-home", java_home(8), "-c", f"!pack {pack}").returncode == 0
    shutil.rmtree(cache)
    assert_answers(OLD, pack)
    assert "exists" in shell(pack, "-c", f"!pack {tmp_path}/core").stderr


def test_a_pack_of_a_later_format_is_refused(cache, tmp_path):
    with zstandard.open(tmp_path / "case", "wb") as out, tarfile.open(fileobj=out, mode="w|") as archive:
        member = tarfile.TarInfo(MANIFEST)
        member.size = 14
        archive.addfile(member, io.BytesIO(b'{"format": 99}'))
    assert "format 99" in refusal(tmp_path / "case")


def test_a_lost_ddr_blob_can_be_supplied_and_travels_in_a_pack(cache, tmp_path):
    name, vm = "j9-8-gencon", session_of("j9-8-gencon").vm
    pointer = vm.ras.address_of("ddrData")
    (tmp_path / "j9ddr.dat").write_bytes(read_blob(vm.memory, vm.memory.u64(pointer)))
    core = core_of(altered(name, tmp_path, {pointer: bytes(8)}))
    assert "--ddr-blob" in shell(core, "-c", "!threads").stderr
    assert "bad header" in refusal(core, "--ddr-blob", __file__)
    assert_answers(name, core, "--ddr-blob", tmp_path / "j9ddr.dat")
    shell(core, "--ddr-blob", tmp_path / "j9ddr.dat", "-c", f"!pack {tmp_path}/case")
    assert_answers(name, tmp_path / "case")


def test_more_than_65535_segments_and_a_long_list_of_files(cache, tmp_path):
    def in_pages(header):
        starts = range(0, header.file_size, 512)
        return [
            header._replace(address=header.address + at, offset=header.offset + at, file_size=512, memory_size=512)
            for at in starts
        ] or [header]

    def lengthen(path):
        return "/" * 20_000 + path

    image = session_of(NEW).core.image
    core = rebuilt(image, tmp_path / "core", in_pages, lambda notes: with_paths(notes, lengthen))
    count = len(Core(core).regions)
    assert count > 65_535
    assert_answers(NEW, core)
    os.truncate(core, core.stat().st_size - 64)
    assert len(Core(core).regions) == count


@pytest.mark.parametrize("option", ["--sysroot", "--java-home", "--ddr-blob"])
def test_a_source_that_does_not_exist_is_wrong_usage(option):
    done = shell(option, "absent", "-c", "help")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{option} absent" in done.stderr
