import re

import pytest

from ddrshell.backends.openj9.vm import find_vm
from ddrshell.backends.openj9_terms import split_argument
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.command_line import command_line
from support.cores import OPENJ9, truth_of
from support.openj9_model import jdmpview, poke, vm_of, writable_core, writable_vm


@pytest.mark.parametrize("name", OPENJ9)
def test_info_is_that_of_jdmpview(name):
    vm, report = vm_of(name), jdmpview(name, "!coreinfo")
    info = vm.info()
    assert f"COMMANDLINE\n{command_line(vm.target)}\n" in report
    assert f"JAVA VM NAME\t- {info.name}\nJAVA VM VERSION\t- {info.version}\n" in report
    assert info.java_version.startswith(truth_of(f"j9-{name}")["java_version"])
    policy = re.search(r"-Xgcpolicy:(\w+)", info.options)
    assert info.collector == (policy[1] if policy else "gencon")
    assert info.details["references"].startswith("compressed") == ("Compressed References" in report)
    assert (info.details["JIT"] == "loaded") == ("JIT enabled" in report)
    assert vm.startup_properties()["com.ibm.tools.attach.enable"] == "no"
    assert ("-Dcom.ibm.tools.attach.enable", "no", "command line") in vm.flags()
    assert vm.problems.drain() == []


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("-Xint", ("-Xint", None)),
        ("-Xmx64m", ("-Xmx", "64m")),
        ("-XX:-CompactStrings", ("-XX:CompactStrings", False)),
        ("-XX:MaxRAMPercentage=75", ("-XX:MaxRAMPercentage", "75")),
        ("-Xdump:system:events=gpf", ("-Xdump", "system:events=gpf")),
        ("-Da:b=c=d", ("-Da:b", "c=d")),
    ],
)
def test_arguments_split_into_name_and_value(argument, expected):
    assert split_argument(argument) == expected


def test_the_arguments_stand_in_for_a_missing_command_line():
    vm = writable_vm("8-gencon")
    poke(vm.memory, vm.ras.address_of("environment"), 0)
    assert "-Xmx64m" in vm.info().options


def test_a_damaged_environment_costs_no_argument():
    vm = writable_vm("8-gencon")
    poke(vm.memory, vm.ras.address_of("environment"), 0x10)
    assert [flag[:2] for flag in vm.flags()] == [flag[:2] for flag in vm_of("8-gencon").flags()]
    assert "-Xmx64m" in vm.info().options
    assert {problem.address for problem in vm.problems.drain()} == {0x10}


def test_damaged_properties_cost_only_their_part():
    vm = writable_vm("8-gencon")
    poke(vm.memory, vm.java_vm.address_of("systemProperties"), 0x10)
    assert (vm.info().version, vm.info().collector) == (None, "gencon")
    assert vm.problems.drain()


def unsearched(name, monkeypatch):
    core = writable_core(name)
    monkeypatch.setattr(core.facts, "get", lambda _, search: search())
    return core


def test_a_copy_of_j9ras_is_passed_over(monkeypatch):
    ras, core = vm_of("8-gencon").ras, unsearched("8-gencon", monkeypatch)
    (library,) = core.modules.named("libj9vm29.so")
    poke(core.memory, next(core.memory.held(library.start)).start, core.memory.read(ras.address, 256))
    assert find_vm(core, Problems()).ras.address == ras.address


def test_a_vm_without_its_blob_is_refused_with_the_reason(monkeypatch):
    ras, core = vm_of("8-gencon").ras, unsearched("8-gencon", monkeypatch)
    poke(core.memory, ras.address_of("ddrData"), 0)
    with pytest.raises(Damaged, match=f"J9RAS at {ras.address:#x} has no DDR blob"):
        find_vm(core, Problems())
