"""!zaddr on values from a crash log."""

import json
import re

import pytest

from support.cores import folder_of
from support.running import records, session_of, shell

POINTER = "0x020000c915844910"


def zaddr(*arguments):
    done = shell("--json", input="\n".join(f"!zaddr {text}" for text in arguments))
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_each_judgement():
    expected = {
        POINTER: "sound",
        "0x4910": "sound",
        "--cpu aarch64 0x04000192b080b910": "sound",
        "--layout legacy 0x100000477ff0": "sound",
        "0x020000c91584f910": "broken colour",
        "--layout legacy 0x1c0000477ff0": "broken colour",
        "--layout generational --type zpointer 0x40001922b08": "wrong type",
        f"--type zaddress {POINTER}": "wrong type",
        "--type zoffset --maximum 0x40000000 0x40000000": "wrong type",
        "0xdeadbeefdeadbeef": "likely memory corruption",
        f"--heap-base 0x100000000000 --maximum 0x200000 {POINTER[:-5]}": "likely memory corruption",
    }
    assert dict(zip(expected, (found["judgement"] for found in zaddr(*expected)), strict=True)) == expected


def sound_in(record):
    found = (one for one in record["layouts"] if one["judgement"] == "sound")
    return {(one["layout"], one["cpu"], int(one["heap_base"], 16).bit_length() - 1) for one in found}


def test_every_layout_is_weighed():
    expected = {
        "0x0000400012345678": {("legacy", None, 44), ("legacy", None, 45)},
        "0x110012345678ea20": {("generational", "aarch64", 44)},
        "0x1000123456881a20": {("generational", "ppc", 44), ("generational", "riscv", 44)},
        POINTER: {("generational", "x86", 42)},
    }
    found = zaddr(*expected)
    assert [sound_in(record) for record in found] == list(expected.values())
    assert {(record["judgement"], record["depends_on_layout"]) for record in found} == {("sound", True)}


def test_two_colours_in_one_layout_are_an_address_in_another():
    word = "0x0000140012345678"
    open_, settled, hopeless = zaddr(word, f"--maximum 4096G --layout legacy {word}", "0xdeadbeefdeadbeef")
    assert (open_["judgement"], open_["layout"], open_["heap_base"]) == ("broken colour", "legacy", hex(1 << 42))
    assert "depends on the layout" in open_["reason"] and ("generational", "x86", 44) in sound_in(open_)
    assert (settled["judgement"], settled["depends_on_layout"]) == ("broken colour", False)
    assert "sound in none" in hopeless["reason"] and not hopeless["depends_on_layout"]


def test_values_work_as_a_crash_log_prints_them():
    word = "0x0000040012345678"
    pasted = [f"RAX={word}", f"RAX={word},", f"R8 ={word} is an unknown value", f"x0={word}"]
    assert [record["value"] for record in zaddr(*pasted)] == [word] * len(pasted)
    sizes = ["16384G", "16t", "'16384G (0x0000100000000000)'"]
    for record in zaddr(*(f"--maximum {size} --good 0x0000100000000000 0x0000400012345678" for size in sizes)):
        assert sound_in(record) == {("legacy", None, 44)} and record["good"] == {"load": False, "weak load": True}


def test_an_address_is_given_only_for_a_colour_known_to_be_good():
    found = zaddr(POINTER, f"--good 0x1000 {POINTER}", f"--good 0x4000 {POINTER}")
    assert [(record["address"], record["good"]) for record in found] == [
        (None, None),
        (None, {"load": False}),
        ("0x40001922b08", {"load": True}),
    ]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--heap-base 0x12345 8", "0x0000000000012345"),
        ("--maximum 0x1234 8", "0x0000000000001234"),
        ("--maximum 64T 8", "0x0000400000000000"),
        ("--maximum 4096X 8", "4096X"),
        ("--log /no/such/hs_err.log 8", "/no/such/hs_err.log"),
        (f"--log '{__file__}' 8", "not a HotSpot crash log"),
        ("--good 0x3000 8", "0x0000000000003000"),
        ("--good 0x4930 8", "0x0000000000004930"),
        ("--layout legacy --good 0x4910 8", "0x0000000000004910"),
        ("0x10000000000000000", "0x10000000000000000"),
        ("--type zoffset --to zbacking_index 8", "zbacking_index"),
        ("--type zoffset --to zpointer 8", "--good"),
    ],
)
def test_bad_input_is_named(arguments, named):
    (record,) = zaddr(arguments)
    assert record["kind"] == "error" and named in record["message"]


def test_text_fits_80_columns():
    lines = shell("-c", "!zaddr 0x4142434445464748", "-c", "!zaddr 0", "-c", f"!zaddr {POINTER}").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.startswith("Judgement: ") for line in lines) == 3


def test_masks_agree_with_the_vms_crash_log():
    log = next(folder_of("25-zgc-crash").glob("hs_err*.log")).read_text()
    logged = {name: int(value, 16) for name, value in re.findall(r"^ (\w+(?:Good|Bad)): +(0x\w+)$", log, re.M)}
    layout = session_of("25-zgc-crash").vm.z_heap.layout
    assert layout.good == logged["StoreGood"]
    assert layout.bad_masks() == {name: logged[f"{name.title()}Bad"] for name in ("load", "mark", "store")}
    assert layout.offset_max == int(re.search(r"Offset Max: .*\((0x\w+)\)", log)[1], 16)


@pytest.mark.parametrize("name", ["25-g1", "j9-8-gencon"])
def test_another_collector_is_refused_with_a_remedy_that_works(name):
    error, answer = records(name, f"!zaddr {POINTER}", f"!zaddr --layout generational {POINTER}", status=1)
    assert "does not use ZGC" in error["message"] and "--layout generational" in error["message"]
    assert answer["judgement"] == "sound"
