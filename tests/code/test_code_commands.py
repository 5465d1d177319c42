"""!disassemble, !sym, !modules and !mappings, against binutils and the crash log."""

import re
import subprocess
import sys

import pytest

from support.cores import core_of, folder_of
from support.running import records, session_of, text

CRASH = "25-g1-crash"


def tool(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def library(name):
    return session_of(CRASH).core.modules.named(name)[0]


def crash_log():
    return next(folder_of(CRASH).glob("hs_err*.log")).read_text()


def test_a_function_agrees_with_objdump():
    module, function = library("libjli.so"), "JavaMain"
    listing = tool("objdump", f"--disassemble={function}", "--no-show-raw-insn", module.path)
    lines = {module.bias + int(at, 16): rest for at, rest in re.findall(r"^ +(\w+):\t(.*)", listing, re.MULTILINE)}
    ours = {int(each["address"], 16): each for each in records(CRASH, f"!disassemble {function}", kind="instruction")}
    assert list(ours) == list(lines)
    calls = {at: match[1] for at, line in lines.items() if (match := re.match(r"call +\w+ <([\w.]+)>", line))}
    assert calls and {at: ours[at]["comment"] for at in calls} == calls
    assert any((each["comment"] or "").startswith("'") for each in ours.values())  # a string


@pytest.mark.parametrize("name", [CRASH, "8-g1-crash", "j9-8-crash", "j9-17-balanced-jit"])
def test_compiled_code_has_the_lines_of_its_frame(name):
    frames = records(name, "!stack hot-holder", kind="frame")
    inner, outer = (next(f for f in frames if f["method"] == f"scenario.Locks.{n}") for n in ("hotInner", "hotOuter"))
    # The compiler may have inlined hotOuter too, and then it has no code of its own.
    compiled = next(frame for frame in frames[frames.index(outer) :] if frame["frame_kind"] != "inlined")
    whole = records(name, f"!disassemble {compiled['method']}", kind="instruction")
    assert (inner["method"], inner["line"]) in {(each["method"], each["line"]) for each in whole}
    shown = text(name, f"!disassemble {outer['pc']}")
    assert f"=> {outer['pc']}" in shown and "guess" not in shown
    assert f"hotInner(Locks.java:{inner['line']}) in scenario.Locks.hotOuter(Locks.java:{outer['line']})" in shown


def test_each_generated_pc_is_reached_from_a_known_boundary():
    frames = records(CRASH, "!nativestack --all", kind="native_frame")
    pcs = {frame["pc"] for frame in frames if frame["module"] is None}
    found = records(CRASH, *(f"!disassemble {pc}" for pc in pcs))
    assert {each["kind"] for each in found} == {"instruction"}
    assert {each["address"] for each in found if each["marked"]} == pcs


def test_an_address_inside_an_instruction_is_said_to_be_a_guess():
    listing = records(CRASH, "!disassemble JavaMain --limit 40", kind="instruction")
    inside = next(
        int(each["address"], 16) + 1 for each in listing[8:] if len(each["bytes"]) > 8 and each["bytes"][:2] == "48"
    )
    found = records(CRASH, f"!disassemble {inside:#x}")
    assert len(listing) == 40
    assert "a guess" in found[0]["message"] if found[0]["kind"] == "note" else found[0]["marked"]


def test_what_has_no_code_is_refused():
    commands = ["!disassemble 0x1230", "!disassemble scenario.Stage.main", "!disassemble nothing", "!sym nothing"]
    commands += ["!disassemble JavaMain --limit 0", "!sym 0x1230", "!mappings 0x1230", "!modules nothing"]
    complaints = ["not mapped", "no compiled code", "no function", "no symbol", "outside", "no library", "not mapped"]
    errors = records(CRASH, *commands, status=1)
    for error, complaint in zip(errors, [*complaints, "no mapped file"], strict=True):
        assert complaint in error["message"]


def test_symbols_agree_with_nm():
    module = library("libjvm.so")
    rows = re.findall(r"^(\w+) (\w+) [a-zA-Z] (VMError::.*)", tool("nm", "-CS", module.path), re.MULTILINE)
    expected = {(module.bias + int(value, 16), int(size, 16), name.partition("(")[0]) for value, size, name in rows}
    found = records(CRASH, "!sym VMError::* --module libjvm.so")
    assert expected and {(int(s["address"], 16), s["size"], s["name"].partition("(")[0]) for s in found} == expected
    (abort,) = records(CRASH, "!sym _ZN2os5abortEb")
    (again,) = records(CRASH, f"!sym {abort['address']}+3")
    assert (again["name"], again["offset"]) == ("os::abort(bool)", 3)


def test_a_reopened_dump_names_addresses_without_lief():
    text(CRASH, "!nativestack")
    command = [sys.executable, "-X", "importtime", "-m", "ddrshell", core_of(CRASH), "-c", "!nativestack"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "JavaCalls::call_helper" in done.stdout and not re.search(r"\| +lief$", done.stderr, re.MULTILINE)


def test_modules_have_build_ids_and_say_what_matches():
    found = {each["name"]: each for each in records(CRASH, "!modules")}
    assert f"Build ID: {found['libc.so.6']['build_id']}\n" in tool("readelf", "-n", found["libc.so.6"]["path"])
    assert (found["libjvm.so"]["matches"], found["libjvm.so"]["symbols"]) == (True, "all")
    (absent,) = records("j9-8-crash", "!modules libscenario")
    assert (absent["matches"], absent["symbols"]) == (False, "exported")


def test_mappings_agree_with_the_crash_log():
    logged = re.findall(r"^(\w+)-(\w+) (r.x)p \w+ \S+ \d+ +(/\S+)$", crash_log(), re.MULTILINE)
    ours = {(m["address"], m["end"], m["permissions"], m["file"]) for m in records(CRASH, "!mappings")}
    assert logged and {(f"0x{start}", f"0x{end}", *rest) for start, end, *rest in logged} <= ours


@pytest.mark.parametrize("name", [CRASH, "25-zgc", "j9-8-crash"])
def test_mappings_say_what_an_address_is_for(name):
    frame = next(f for f in records(name, "!stack hot-holder", kind="frame") if f["frame_kind"] == "compiled")
    commands = [f"!mappings {address}" for address in ("scenario.Stage.specimen", frame["pc"], frame["sp"])]
    heap, code, stack = (each["uses"] for each in records(name, *commands))
    assert (heap, code) == (["Java heap"], ["code cache"]) and stack[0].endswith("stack of hot-holder")
