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
        "--type zpointer 0x40001922b08": "wrong type",
        f"--type zaddress {POINTER}": "wrong type",
        "--type zoffset --maximum 0x40000000 0x40000000": "wrong type",
        "0xdeadbeefdeadbeef": "likely memory corruption",
        f"--heap-base 0x100000000000 --maximum 0x200000 {POINTER[:-5]}": "likely memory corruption",
    }
    assert dict(zip(expected, (found["judgement"] for found in zaddr(*expected)), strict=True)) == expected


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
