"""!whatis and !registers. Each address comes from another command, from the scenario's truth, or from gdb."""

import random
import re
import subprocess

import pytest

from ddrshell_plugins import registers, whatis
from support.cores import core_of, java_home, truth_of
from support.endings import by_kind
from support.running import records, session_of, shell

CORES = ["j9-8-crash", "j9-17-fullrefs-jit", "8-g1-crash", "25-g1-crash", "25-zgc-crash"]


def meaning(name, value):
    session = session_of(name)
    return by_kind(session, whatis.run(session, value))["meaning"][0]


def thread_named(vm, name):
    return next(thread for thread in vm.threads.platform() if thread.name == name)


@pytest.mark.parametrize("name", CORES)
def test_objects_fields_classes_methods_and_threads(name):
    session = session_of(name)
    vm, specimen = session.vm, session.evaluate("scenario.Stage.specimen").content
    (locks,) = vm.classes.named("scenario.Locks")
    rest = next(method for method in locks.methods if method.name == "rest")
    holder = thread_named(vm, "holder")
    expected = {
        specimen.address: ("object", "scenario.Specimen"),
        specimen.field_slot("latin").address: ("field", "field latin of scenario.Specimen"),
        locks.address: ("class", "class scenario.Locks"),
        locks.mirror: ("object", "the Class object of scenario.Locks"),
        rest.address: ("method", "method scenario.Locks.rest()V"),
        holder.address: ("thread", f'the {vm.thread_type} of "holder"'),
        0: ("number", "null, or the number 0"),
        (1 << 64) - 5: ("number", "the number -5"),
    }
    found = {value: meaning(name, value) for value in expected}
    assert {value: (each["what"], each["meaning"]) for value, each in found.items()} == expected
    records(name, *(each["next"] for each in found.values() if each["next"]))


@pytest.mark.parametrize(("name", "kind"), [("25-zgc-crash", "coloured"), ("21-g1-align16-based-ask", "compressed")])
def test_a_reference_as_it_is_stored(name, kind):
    session = session_of(name)
    value = session.evaluate("scenario.Stage.specimen.grid")
    found = meaning(name, session.memory.integer(value.slot.address, session.vm.objects.reference_size))
    assert found["meaning"].startswith(f"{kind} reference to ")
    assert found["next"] == f"!elementinfo {value.content.address:#x}"


@pytest.mark.parametrize("name", CORES)
def test_compiled_code_and_stack_slots(name):
    vm = session_of(name).vm
    compiled = next(frame for frame in vm.threads.frames(thread_named(vm, "hot-holder")) if frame.kind == "compiled")
    assert meaning(name, compiled.pc)["meaning"].startswith(f"compiled {compiled.method.full_name}+")
    main = thread_named(vm, "main")
    frames = vm.threads.frames(main)
    slot = next(slot for slot in vm.threads.slots(frames[-1]) if slot.role == "local" and slot.number == 0)
    found = meaning(name, slot.address)
    assert re.fullmatch(
        r'(Java )?stack of "main", local 0 \(\w+\) of scenario\.Stage\.main\(Stage.java:\d+\)', found["meaning"]
    )
    assert hex(slot.address) in [each["slot"] for each in records(name, found["next"], kind="slot")]


@pytest.mark.parametrize("name", ["j9-8-gencon", "25-g1-nmt-damage-free"])
def test_a_tagged_block(name):
    block = next(block for block in truth_of(name)["native_blocks"] if block["verdict"] == "VALID_TAG")
    found = meaning(name, int(block["address"], 16) + 100)
    assert found["meaning"].startswith(f"100 bytes into the data of a tagged block of {block['size']:,} bytes")
    assert found["next"] == f"!memtag {block['address']}"


def test_registers_and_symbols_agree_with_gdb():
    name = "25-g1-crash"
    questions = ["-ex", "info registers", "-ex", "print/x (long) &JVM_SleepNanos"]
    command = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *questions]
    said = subprocess.run(
        [*command, java_home(25) / "bin" / "java", core_of(name)], capture_output=True, text=True
    ).stdout
    session = session_of(name)
    now = by_kind(session, registers.run(session, now=True))["register"]
    assert {(each["name"], each["value"]) for each in now} <= set(re.findall(r"^(\w+) +(0x\w+)", said, re.MULTILINE))
    assert len(now) == 18
    found = meaning(name, int(re.search(r"\$1 = (\w+)", said)[1], 16) + 4)
    assert (found["what"], found["meaning"]) == ("symbol", "JVM_SleepNanos+0x4 in libjvm.so")


@pytest.mark.parametrize("name", ["j9-8-crash", "25-g1-crash"])
def test_the_crashed_thread_has_the_registers_of_the_fault(name):
    found = records(name, "!registers", "!registers main", kind="register")
    faults = [(each["command"], each["value"]) for each in found if each["meaning"] == "the fault address"]
    assert faults == [(1, "0x1230"), (2, "0x1230")]


def test_a_fork_has_no_registers_for_other_threads():
    done = shell(core_of("j9-8-gencon"), "-c", "!registers holder")
    assert done.returncode == 1
    assert "has only the dumping thread" in done.stderr


@pytest.mark.parametrize("name", ["j9-8-crash", "8-g1-crash", "25-zgc-crash"])
def test_any_address_has_a_meaning_and_none_is_damage(name):
    session, chance = session_of(name), random.Random(5)
    for region in chance.sample(session.core.regions, 60):
        assert meaning(name, chance.randrange(region.start, region.end))["what"] != "number"
