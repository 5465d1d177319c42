"""Cores whose VM is lost, cut off or not yet started still answer as gdb does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from ddrshell.target import elf_format as elf
from support.altered import altered
from support.cores import core_of, folder_of
from support.endings import SOURCE, crash_log, library
from support.programs import program
from support.rebuilt import rebuilt, with_paths, without_files
from support.running import session_of, shell

NATIVE = "!registers", "!nativestack --all", "!modules", "!mappings"


def run(core, *commands):
    done = shell(core, "--json", input="\n".join(commands))
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def of_kind(found, kind):
    return [record for record in found if record["kind"] == kind]


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_a_cut_core_has_the_registers_that_gdb_shows(share, cache, tmp_path):
    core = altered("21-g1-crash", tmp_path, {}) / "core"
    os.truncate(core, int(core.stat().st_size * share))
    done, found = run(core, "!registers --now", "!nativestack --all", "!modules")
    shown = subprocess.run(
        ["gdb", "-nx", "-batch", "-c", core, "-ex", "info registers"], capture_output=True, text=True
    )
    theirs = dict(re.findall(r"^(\w+) +(0x\w+)", shown.stdout, re.MULTILINE))
    ours = {record["name"]: record["value"] for record in of_kind(found, "register")}
    assert len(ours) == 18
    assert ours.items() <= theirs.items()
    assert {frame["native_id"] for frame in of_kind(found, "native_frame")} == set(
        session_of("21-g1-crash").core.threads
    )
    assert not of_kind(found, "error")
    assert "--java-home" not in done.stderr


def test_a_crash_is_found_under_a_vm_that_is_lost(cache, tmp_path):
    name = "21-g1-crash"
    session = session_of(name)
    table = session.core.symbols.exported(session.vm.libjvm.module)["gHotSpotVMStructs"]
    done, found = run(core_of(altered(name, tmp_path, {table: bytes(8)})), "!analyze")
    (crash,), log = of_kind(found, "crash"), crash_log(folder_of(name))
    assert f"{crash['signal']} (0xb) at pc={int(crash['pc'], 16):#018x}" in log
    assert f"si_addr: {int(crash['fault_address'], 16):#018x}" in log
    assert f"]  {crash['symbol']}+" in log
    assert (done.returncode, len(of_kind(found, "problem"))) == (4, 1)
    assert not {"!threads", "!heapcheck"} & {step["next"] for step in of_kind(found, "next_step")}


def test_openj9_without_its_anchor_opens_and_says_what_is_lost(cache, tmp_path):
    name = "j9-17-gencon"
    session = session_of(name)
    copies = dict.fromkeys(session.memory.find(b"J9VMRAS\0"), bytes(8))
    core = core_of(altered(name, tmp_path, copies))
    done, found = run(core, *NATIVE)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert "J9RAS" in done.stderr
    assert of_kind(found, "register")
    done, (error,) = run(core, "!threads")
    assert (done.returncode, "J9RAS" in error["message"]) == (1, True)


def test_a_crash_before_the_vm_has_started():
    agent = library(Path(__file__).with_name("agent.c"), 21)
    done, found = run(core_of(program(SOURCE, 21, f"-agentpath:{agent}", dies=True)), "!analyze", *NATIVE)
    (crash,) = of_kind(found, "crash")
    assert (crash["symbol"], crash["fault_address"]) == ("Agent_OnLoad", "0x48")
    assert not of_kind(found, "error")
    assert len(of_kind(found, "problem")) <= 1
    assert "had not yet started" in done.stdout + done.stderr


@pytest.mark.parametrize("suffix", [";5f3a", ".dpkg-new (deleted)"])
def test_a_library_that_an_upgrade_renamed_is_recognised(suffix, cache, tmp_path):
    def rename(notes):
        return with_paths(notes, lambda path: path + suffix * path.endswith("libjvm.so"))

    core = rebuilt(session_of("17-serial-ask").core.image, tmp_path / "core", change_notes=rename)
    assert len(of_kind(run(core, "!deadlock")[1], "deadlock")) == 2


def test_libraries_are_found_with_no_list_of_files_and_none_of_their_code(cache, tmp_path):
    def without_code(header):
        is_library = session.core.modules.at(header.address) and header.flags & elf.PF_X
        return [header._replace(file_size=0) if is_library else header]

    session = session_of("17-serial-ask")
    core = rebuilt(session.core.image, tmp_path / "core", without_code, without_files)
    assert len(of_kind(run(core, "!deadlock")[1], "deadlock")) == 2
