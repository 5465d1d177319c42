"""The commands on modules, against jdmpview, the launcher's description, and the class library's own records."""

import re
import subprocess

import pytest

from ddrshell.javalib.modules import LibraryModules
from support.cores import java_home, wide
from support.running import session_of
from support.sample import ask, refusal
from support.transcript import RECORDED, answer, pointer, recorded

SAME = {
    "!findallmodules": "!findmodules",
    "!findmodules name java.sql": "!findmodules java.sql",
    "!findmodulebyname java.*": "!findmodules java.*",
    "!findmodules requires java.xml": "!findmodules --reading java.xml",
    "!findallreads {module}": "!findmodules --reading java.sql",
    "!findmodules package java/sql": "!findmodules java.sql",
    "!dumpmodule all {module}": "!dumpmodule java.sql",
    "!dumpmodulereads {module}": "!dumpmodule requires java.sql",
    "!dumpmoduleexports {module}": "!findmodules java.sql | !dumpmodule exports",
    "!dumpallclassesinmodule {module}": "!dumpmodule java.sql --only classes",
    "!dumppackage all {package}": "!dumppackage sun.nio.fs",
    "!dumpmoduledirectedexports {package}": "!dumppackage exportsTo sun/nio/fs",
}


def test_the_modules_are_jdmpviews():
    ((line, theirs),) = recorded("!findmodules")
    expected = {name: pointer(address) for name, address in re.findall(r"(\S+) +!j9module (\w+)", theirs)}
    assert {module["name"]: module["address"] for module in answer(line, "java_module")} == expected


@pytest.mark.parametrize("theirs", SAME)
def test_jdmpviews_forms_take_addresses(theirs):
    module, package = (answer(line)[0]["address"] for line in ("!findmodules java.sql", "!dumppackage sun.nio.fs"))
    assert answer(theirs.format(module=module, package=package)) == answer(SAME[theirs])


@pytest.mark.parametrize("core", ["j9-11-tomcat-aot", "j9-17-fullrefs-jit", RECORDED, *wide("j9-21-gencon")])
def test_the_vms_tables_agree_with_the_class_librarys(core):
    session = session_of(core)

    def described(modules):
        packages = (package for module in modules.all() for package in modules.packages(module))
        return (
            {(module.name, module.object, module.loader, module.version) for module in modules.all()},
            {(reader.name, read.name) for reader, read in modules.reads()},
            {p.name: p.to_all or (p.to_unnamed, {target.name for target in p.targets}) for p in packages},
        )

    assert described(session.vm.java_modules) == described(LibraryModules(session.vm.objects, session.problems))
    assert not session.problems.drain()


@pytest.mark.parametrize("jdk", [11, 25, *wide(17, 21, 27)])
def test_hotspots_modules_are_as_the_launcher_describes_them(jdk):
    core, java = f"{jdk}-g1-ask", java_home(jdk) / "bin" / "java"
    theirs = subprocess.check_output([java, "--describe-module", "java.sql"], text=True)
    reads = {module["name"] for module in answer("!dumpmodule requires java.sql", "java_module", core)}
    assert reads == set(re.findall(r"^requires (\S+)", theirs, re.MULTILINE))
    theirs = subprocess.check_output([java, "--describe-module", "java.base"], text=True)
    loaded = {module["name"] for module in answer("!findmodules", "java_module", core)}
    packages = {package["name"]: package for package in answer("!dumpmodule packages java.base", "package", core)}
    assert {name for name, package in packages.items() if package["to_all"]} == set(
        re.findall(r"^exports (\S+)$", theirs, re.MULTILINE)
    )
    for name, targets in re.findall(r"^qualified exports (\S+) to (.*)", theirs, re.MULTILINE):
        assert set(targets.split()) & loaded <= set(packages[name]["targets"])
    assert set(re.findall(r"^contains (\S+)", theirs, re.MULTILINE)) <= packages.keys()


@pytest.mark.parametrize("core", [RECORDED, "sample"])
def test_a_package_has_its_loaded_classes(core):
    names = [each["class"] for each in answer("!dumppackage classes java.lang.ref", "module_class", core)]
    loaded = [each.name for each in session_of(core).classes() if each.name.startswith("java.lang.ref.")]
    assert names == sorted(name for name in loaded if not name.endswith("]"))
    in_base = {each["class"] for each in answer("!dumpmodule classes java.base", "module_class", core)}
    assert set(names) <= in_base and "scenario.Order" not in in_base


@pytest.mark.parametrize("core", ["j9-8-jit", "8-g1-ask"])
def test_java_8_has_none(core):
    assert "no named module" in ask("!findmodules all", session=session_of(core)).out


def test_misuse_is_named():
    assert "did you mean java.base" in refusal("!dumpmodule java.bas")
    assert "no named module has a package 'scenario'" in refusal("!dumppackage scenario")
    assert "needs a name after 'requires'" in refusal("!findmodules requires")
