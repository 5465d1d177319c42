"""!constantpool, !vtable, !classfile and !romclasssummary, against jdmpview, javap and the VM's other tables."""

import re
import subprocess
from functools import cache

import pytest

from ddrshell.backends.openj9.classes.rom_classes import rom_classes
from support.altered import altered
from support.cores import OPENJ9, OPENJ9_BUSY, SHORT_LIVED, java_home, scenario_classes, wide
from support.running import session_of
from support.sample import ask, refusal
from support.transcript import RECORDED, answer, dotted, pointer, recorded

FEW = ["j9-8-jit", "j9-11-tomcat-aot", "j9-17-fullrefs-jit", RECORDED]
OPENJ9_CORES = FEW + wide(*sorted({f"j9-{name}" for name in OPENJ9 + OPENJ9_BUSY} - {*FEW, "j9-8-big"}))
HOTSPOT_CORES = ["8-g1-ask", "25-g1-ask", *wide("11-g1-ask", "17-g1-ask", "21-g1-ask", "27-g1-ask", "s390x-17-g1")]
HEADER = 4  # of an object with compressed references, which jdmpview's offsets leave out


@cache
def javap(jdk):
    home = java_home(jdk)
    command = [home / "bin" / "javap", *SHORT_LIVED, "-v", "-p", "-cp", scenario_classes(home), "scenario.Locks"]
    return subprocess.check_output(command, text=True)


def jdk_of(core):
    return int(re.search(r"(?:^|-)(\d+)-", core)[1])


def some_classes(session):
    return [each for each in session.classes() if not each.is_array and "." in each.name][::7]


def test_a_constant_pool_is_jdmpviews():
    for line, theirs in recorded("!constantpool"):
        ours, rows = {entry["index"]: entry for entry in answer(line, "pool_entry")}, theirs.splitlines()[1:]
        assert list(ours) == list(range(1, len(rows) + 1))
        for entry, text in zip(ours.values(), rows, strict=True):
            resolved, value = text[58:108].strip(), re.sub(r" #\d+$", "", text[128:]).replace(":(", "(")
            if not value.startswith("["):
                assert str(entry["value"]).replace("/", ".") == value.replace("/", ".")
            if resolved.startswith("!j9") and "ConstantRef" not in resolved:
                assert entry["address"] == pointer(resolved.split()[1]), text
            elif "instance offset" in resolved:
                assert entry["offset"] == int(resolved.split()[0], 16) + HEADER
            elif "static offset" in resolved:
                statics = session_of(RECORDED).vm.classes.at(int(entry["address"], 16)).static_base
                assert int(entry["slot"], 16) - statics == int(resolved.split()[0], 16) % (1 << 63)
            elif "ITable" in resolved:
                assert entry["itable_index"] == int(resolved.split()[-1])
            else:
                assert entry["resolved"] is (False if resolved == "(unresolved)" else None), text


@pytest.mark.parametrize("core", OPENJ9_CORES + HOTSPOT_CORES)
def test_what_an_entry_is_resolved_to_has_its_name(core):
    session, kinds = session_of(core), set()
    for java_class in some_classes(session):
        for _, _, (kind, value), resolution in session.vm.class_files.pool(java_class):
            target = resolution.target
            if not resolution.is_resolved:
                continue
            kinds.add(kind)
            if kind == "String":
                assert session.plain(target) == value
            elif kind == "class":
                assert target.name.partition("/")[0] == value.partition("/")[0] or "/" in target.name
            elif kind == "field":
                owner, _, name = value.partition(":")[0].rpartition(".")
                if resolution.slot:
                    assert session.static_slot(target.static_field(name)).address == resolution.slot
                elif owners := [java_class] if "$$Lambda" in owner else session.classes(owner):
                    assert resolution.offset in [each.instance_field(name).offset for each in owners]
            elif kind == "method" and hasattr(target, "owner") and "java.lang.invoke." not in value:
                assert value.endswith(f".{target.name}{target.signature}")
    assert {"String", "class"} <= kinds and not session.problems.drain()


@pytest.mark.parametrize("core", HOTSPOT_CORES)
def test_hotspots_pool_is_the_class_files(core):
    kinds = {"Class": "class", "String": "String", "Fieldref": "field", "Methodref": "method", "Long": "long"}
    rows = re.findall(r"^ +#(\d+) = (\w+) +(?:.*// +)?(.*)$", javap(jdk_of(core)), re.MULTILINE)
    ours = {entry["index"]: entry for entry in answer("!constantpool scenario.Locks", "pool_entry", core)}
    assert list(ours) == [int(index) for index, kind, _ in rows if kind not in ("Utf8", "NameAndType")]
    for index, kind, text in (row for row in rows if row[1] in kinds and '"[' not in row[2]):
        plain = text.removesuffix("l") if kind == "Long" else text.replace('"', "").replace(":(", "(")
        entry = ours[int(index)]
        assert (entry["type"], str(entry["value"]).replace("/", ".").rstrip()) == (kinds[kind], plain.replace("/", "."))


def test_the_address_of_hotspots_structure_still_shows_it():
    (address,) = (
        record["address"]
        for record in answer("!instanceklass scenario.Order", "field", "sample")
        if record["name"] == "_constants"
    )
    assert ask(f"!constantpool {address}") == ask(f"!struct --as ConstantPool {address}")


def test_a_virtual_table_is_jdmpviews():
    """jdmpview prints each compiled entry beside the next method."""
    for line, theirs in recorded("!j9vtables"):
        rows = re.findall(r"^ (\d+)\t!j9method (\w+)\t(\w+)\t(\S+)", theirs, re.MULTILINE)
        ours = answer(line, "vtable_entry")
        expected = [(int(index), pointer(method), dotted(name)) for index, method, _, name in rows]
        assert [(each["index"], each["address"], each["method"] + each["signature"]) for each in ours] == expected
        assert [each["pc"] for each in ours[:-1]] == [pointer(entry) for _, _, entry, _ in rows[1:]]


@pytest.mark.parametrize("core", OPENJ9_CORES + HOTSPOT_CORES)
def test_a_virtual_table_extends_its_superclasss_and_leads_to_each_methods_own_code(core):
    session, entries = session_of(core), 0
    vm = session.vm
    for java_class in (each for each in some_classes(session) if each.superclass and not each.is_interface):
        table = list(vm.class_files.vtable(java_class))
        for own, inherited in zip(table, vm.class_files.vtable(java_class.superclass), strict=False):
            if own.method and inherited.method:
                assert (own.method.name, own.method.signature) == (inherited.method.name, inherited.method.signature)
        for entry in (entry for entry in table if entry.method):
            entries += 1
            if entry.entry and (code := vm.code.at(entry.entry)) and code.method:
                assert code.method is entry.method
    assert entries > 100 and not session.problems.drain()


def test_a_rom_class_is_jdmpviews():
    for line, theirs in recorded("!dumpromclass"):
        records = answer(line)
        header, by_kind = records[0], lambda kind, records=records: [each for each in records if each["kind"] == kind]
        said = dict(re.findall(r"^([A-Z][\w ]+): (.*)$", theirs, re.MULTILINE))
        assert header["address"] == pointer(theirs.split()[1]) and not header["shared"]
        assert (header["name"], header["superclass"]) == (dotted(said["Class Name"]), dotted(said["Superclass Name"]))
        assert (header["version"], header["source_file"]) == (said["Class file version"], said["Source File Name"])
        assert header["size"] == int(said["ROM Size"].split()[0], 16)
        assert header["details"]["extra modifiers"].split()[0] == re.search(r"J9 Access Flags \((\w+)\)", theirs)[1]
        members = [
            (each.get("name") or each["method"].split(".")[-1], each["signature"])
            for each in by_kind("declared_field") + by_kind("declared_method")
        ]
        assert members == re.findall(r"^  Name: (.*)\n  Signature: (.*)", theirs, re.MULTILINE)
        assert [each["max_stack"] for each in by_kind("declared_method")] == [
            int(n) for n in re.findall(r"Max Stack: (\d+)", theirs)
        ]
        assert [each["bci"] for each in by_kind("bytecode")] == [
            int(n) for n in re.findall(r"^ +(\d+) [a-z]", theirs, re.MULTILINE)
        ]
        lines = {(int(line), int(bci)) for line, bci in re.findall(r"Line: +(\d+) PC: +(\d+)", theirs)}
        assert lines <= {(each["line"], each["bci"]) for each in by_kind("bytecode")}
        variables = re.findall(r"Slot: (\d+)\n.*: (\d+)\n.*: (\d+)\n.*\n +Name: (.*)", theirs)
        assert [
            tuple(str(each[key]) for key in ("slot", "start", "end", "name")) for each in by_kind("variable")
        ] == variables
        assert answer(f"!dumpromclass {header['address']}") == records


@pytest.mark.parametrize("core", ["j9-8-jit", *HOTSPOT_CORES])
def test_a_class_has_javaps_methods_and_handlers(core):
    text, records = javap(jdk_of(core)), answer("!classfile scenario.Locks", core=core)
    methods = [each for each in records if each["kind"] == "declared_method"]
    theirs = re.findall(r"descriptor: (\(.*)\n.*\n +Code:\n +stack=(\d+), locals=(\d+)", text)
    assert sorted((each["signature"], str(each["max_stack"]), str(each["max_locals"])) for each in methods) == sorted(
        theirs
    )
    handlers = re.findall(r"^ +(\d+) +(\d+) +(\d+) +(?:any|Class (\S+))$", text, re.MULTILINE)
    ours = [
        (str(h["start"]), str(h["end"]), str(h["target"]), h["catches"] or "")
        for h in records
        if h["kind"] == "handler"
    ]
    assert handlers and sorted(ours) == sorted((*places, dotted(caught)) for *places, caught in handlers)


def test_a_class_in_the_shared_cache_need_not_be_loaded(tmp_path):
    session, line = session_of(RECORDED), "!dumpromclass name:java/lang/Runtime"
    view, flags = session.class_of("java.lang.Runtime").view, "classDepthAndFlags"
    dying = view[flags] | session.vm.classes.rom.access_flag("J9AccClassDying")
    core = altered(RECORDED, tmp_path, {view.address_of(flags): dying.to_bytes(8, "little")})
    assert not session_of(core).classes("java.lang.Runtime")
    assert answer(line, core=core) == answer(line) and answer(line)[0]["shared"]


@pytest.mark.parametrize("core", OPENJ9_CORES)
def test_the_strings_of_each_rom_class_fill_their_section(core):
    """The section's start is computed from all the tables before it, and strings lie end to end from there."""
    vm = session_of(core).vm
    loaded = {each.rom_class.address for each in vm.classes.all()}
    for rom_class in list(rom_classes(vm.java_vm, vm.classes.rom, vm.problems))[::3]:
        if rom_class._view.address in loaded:
            sizes = rom_class.section_sizes()
            end = rom_class._view.address + rom_class.size - sizes.get("original class file", 0)
            address = end - sizes["strings"]
            while address < end:
                address += 2 + (vm.memory.u16(address) + 1 & -2)
            assert address == end and sum(sizes.values()) == rom_class.size, rom_class.name
    assert not vm.problems.drain()


def test_the_summary_adds_up_to_jdmpviews_segments():
    ((_, theirs),) = recorded("!shrc stats")
    shared = int(re.search(r"ROMClass data (\d+)", theirs)[1])
    *sections, total, remark = answer("!romclasssummary shared")
    assert sum(each["bytes"] for each in sections) == total["bytes"] == shared
    # The classes that the VM had not loaded were blanked in this core.
    loaded = {each.rom_class.address for each in session_of(RECORDED).classes()}
    cached = answer("!shrc allstats", "cached_item")
    unloaded = {each["address"] for each in cached if each["type"] in ("ROMCLASS", "ORPHAN")} - set(map(hex, loaded))
    assert f"of {len(unloaded)} shared classes" in remark["message"]


def test_zeros_in_a_loaded_rom_class_are_damage(tmp_path):
    first = answer("!classfile java.lang.String", "declared_method")[0]
    core = altered(RECORDED, tmp_path, {int(first["address"], 16): bytes(8)})
    (problem,) = answer("!romclasssummary", "problem", core, status=4)
    assert "java.lang.String" in problem["message"] and "zeros" in problem["message"]


def test_rom_classes_and_rom_methods_stand_for_the_loaded_ones():
    assert answer("!shrc findclass java/lang/String | !j9vtables") == answer("!vtable java.lang.String")
    assert answer("!shrc findaot java/lang/String.hashCode | !bytecodes") == answer(
        "!bytecodes java.lang.String.hashCode"
    )
    pool = re.search(r"!j9constantpool (\w+)", recorded("!jitmetadatafrompc")[0][1])[1]
    assert answer(f"!constantpool {pool}") == answer("!constantpool scenario.Locks")
    (error,) = answer("!shrc findclass java/lang/System$Logger | !constantpool", "error", status=1)
    assert "which no loaded class has" in error["message"]


@pytest.mark.parametrize("core", [RECORDED, "sample"])
def test_an_array_among_piped_classes_is_no_error(core):
    (remark,) = answer("!classes --exact java.lang.String[] | !dumpromclass", core=core)
    assert "not from a class file" in remark["message"]


def test_a_damaged_entry_costs_only_itself(tmp_path):
    session = session_of("j9-8-jit")
    pool, table = (
        answer(f"{command} scenario.Specimen", kind, session)
        for command, kind in (("!constantpool", "pool_entry"), ("!vtable", "vtable_entry"))
    )
    string = next(entry for entry in pool if entry["type"] == "String")
    core = altered("j9-8-jit", tmp_path, {int(string["at"], 16): bytes(4), int(table[1]["slot"], 16): b"\x48" * 8})
    assert answer("!constantpool scenario.Specimen", "pool_entry", core, status=4) == [
        e for e in pool if e is not string
    ]
    assert answer("!vtable scenario.Specimen", "vtable_entry", core, status=4) == [table[0], *table[2:]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!romclasssummary", "only OpenJ9 has ROM classes"),
        ("!classfile no.Such*", "no loaded class is named no.Such*"),
        ("!dumpromclass name:scenario/Order maps", "cannot show stack maps"),
        ("!vtable 0x1230", "0x1230 is not a class"),
    ],
)
def test_misuse_is_named(line, words):
    assert words in refusal(line)
