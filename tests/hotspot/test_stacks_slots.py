"""Locals and references, held against the values that Locals.java sets."""

from functools import cache
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject
from support.cores import JVM_OPTIONS
from support.programs import program
from support.running import shell

CORES = ["8-parallel", "11-g1-c1", "17-serial", "21-zgc-generational", "25-g1"]
THREADS = ["cold", "hot", "deoptimised"]
OPTIONS = ["-Xbatch", "-XX:CompileCommand=quiet"]
OPTIONS += [f"-XX:CompileCommand=dontinline,Locals::{method}" for method in ("outer", "held", "use", "stop")]
NUMBERS = {
    "negative": -7,
    "wide": 7_000_000_000_000,
    "half": 3.5,
    "quarter": 1.75,
    "flag": True,
    "letter": "h",
    "small": -7,
    "medium": -7000,
    "constant": -42,
    "wideConstant": -5_000_000_000,
    "realConstant": 0.1,
}


def core(name):
    jdk, *words = name.split("-")
    options = " ".join(JVM_OPTIONS[word] for word in words).split()
    return program(Path(__file__).with_name("Locals.java"), int(jdk), *options, *OPTIONS) / "core"


@cache
def vm_of(name):
    return Session(core(name)).vm


def thread_named(vm, name):
    return next(thread for thread in vm.threads.platform() if thread.name == name)


def how(held):
    return string_text(held.reference("how"))


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("name", CORES)
def test_locals_have_their_names_and_values(name, thread):
    vm = vm_of(name)
    frames = {frame.method.name: frame for frame in vm.threads.frames(thread_named(vm, thread))}
    inner, outer = ({slot.name: slot for slot in vm.threads.slots(frames[method])} for method in ("inner", "outer"))
    kinds = frames["inner"].kind, frames["outer"].kind
    assert kinds == (("inlined", "compiled") if thread != "cold" else ("interpreted", "interpreted"))
    if thread != "cold":
        activation, callee = frames["outer"].activation, frames["stop"].activation.interpreted
        returns_to = callee.caller.pc if callee else vm.memory.u64(activation.cursor.sp - 8)
        assert (returns_to in activation.code.deopt_handlers) == (thread == "deoptimised")
    assert inner["nine"].value == 9
    assert {local: outer[local].value for local in NUMBERS} == NUMBERS
    assert [how(outer[local].value) for local in ("argument", "local")] == ["argument", "local"]
    assert string_text(outer["text"].value) == "a constant"
    assert (outer["nothing"].word, outer["nothing"].value) == (0, None)
    if thread != "cold" and "c1" not in name:
        assert (outer["point.x"].value, outer["point.y"].value) == (8, -NUMBERS["wide"])
        assert outer["a"].word is None
    else:
        assert outer["point"].value.field("x") == 8
    assert [how(JavaObject(vm.objects, lock.object)) for lock in frames["outer"].locks] == ["monitor"]
    assert vm.problems.drain() == []


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("name", CORES)
def test_every_object_that_a_frame_holds_is_a_reference(name, thread):
    vm = vm_of(name)
    held = {
        (how(JavaObject(vm.objects, reference.object)), reference.frame.method.name)
        for reference in vm.threads.stack_references(thread_named(vm, thread))
        if vm.objects.class_of(reference.object).name == "Locals$Held"
    }
    assert held >= {(way, "outer") for way in ("argument", "local", "monitor", "operand")}
    assert held & {("receiver", "wait"), ("receiver", "wait0")}
    assert vm.problems.drain() == []


def test_the_command_prints_named_locals():
    done = shell(core("25-g1"), "-c", "!stackslots hot")
    assert done.returncode == 0
    for line in ("long wide = 7000000000000", "int point.x = 8", "int a = optimised away"):
        assert line in done.stdout
