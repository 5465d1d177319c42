"""Locals and references, held against the values that Locals.java sets."""

from functools import cache
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from ddrshell.model.objects import JavaObject
from support.cores import JVM_OPTIONS
from support.frames import LOCALS_OPTIONS, check_locals, how, thread_named
from support.programs import program
from support.running import shell

CORES = ["8-parallel", "11-g1-c1", "17-serial", "21-zgc-generational", "25-g1", "27-g1"]
THREADS = ["cold", "hot", "deoptimised"]


def core(name):
    jdk, *words = name.split("-")
    options = " ".join(JVM_OPTIONS[word] for word in words).split()
    return program(Path(__file__).with_name("Locals.java"), int(jdk), *options, *LOCALS_OPTIONS) / "core"


@cache
def vm_of(name):
    return Session(core(name)).vm


@pytest.mark.parametrize("thread", THREADS)
@pytest.mark.parametrize("name", CORES)
def test_locals_have_their_names_and_values(name, thread):
    check_locals(vm_of(name), thread, replaces_objects="c1" not in name)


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
    for line in ("long wide = 7000000000000", "short point.x = 8", "int a = optimised away"):
        assert line in done.stdout
