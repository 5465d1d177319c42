"""HotSpot's roots, on a program that keeps each of its objects in one known way."""

import hashlib
import re
import subprocess
from collections import Counter
from functools import lru_cache
from pathlib import Path

import pytest

from ddrshell.analysis.heap.histogram import grouped
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.heap.strength import Strength
from ddrshell.backends.hotspot.roots.oop_storages import BLOCK_SLOTS, storage_blocks
from ddrshell.backends.hotspot.vm import find_vm
from ddrshell.javalib.strings import string_text
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.problems import Problems
from ddrshell.target.elf_core.core import Core
from ddrshell.target.memory import WORD
from support.cores import JVM_OPTIONS, captured, core_of, java_home, wide
from support.matrix import HOTSPOT_CORES
from support.openj9_model import poke, private_copy
from support.programs import program
from support.running import records, session_of

HERE = Path(__file__).parent
COMPILED = ("-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Kept::inCompiledFrame")
STAGED = ["8-g1", "17-zgc", "25-g1", "25-zgc", *wide("17-g1")]
COLLECTED = ["8-g1", "11-zgc", "17-g1", "21-shenandoah", "25-zgc"]
HISTOGRAM_ROW = re.compile(r"^ *\d+: +(\d+) +\d+ +(\S+)", re.MULTILINE)


def kept(name, ask=()):
    jdk, *words = name.split("-")
    source, include = HERE / "kept.c", java_home(jdk) / "include"

    def build(folder):
        includes = (f"-I{include}", f"-I{include / 'linux'}")
        subprocess.run(["gcc", "-shared", "-fPIC", *includes, "-o", folder / "libkept.so", source], check=True)

    library = captured(f"libkept-{hashlib.sha256(source.read_bytes()).hexdigest()[:10]}", build) / "libkept.so"
    options = [option for word in words for option in JVM_OPTIONS[word].split()]
    # With room to spare, nothing collects the weakly held objects before the dump.
    return program(HERE / "Kept.java", jdk, *options, "-Xmx256m", *COMPILED, arguments=(str(library),), ask=ask)


@lru_cache(maxsize=1)
def heap_of(name, ask=()):
    return HeapStages(session_of(kept(name, ask)).vm)


@pytest.fixture(scope="module", params=STAGED)
def name(request):
    return request.param


def nodes(heap, simple_name):
    return heap.index().instances(lambda java_class: java_class.name == f"Kept${simple_name}").tolist()


def strengths(heap, simple_name):
    return [heap.reach().strength(node) for node in nodes(heap, simple_name)]


def path(name, simple_name):
    heap = heap_of(name)
    address = heap.index().address(nodes(heap, simple_name)[0])
    return [step for step in records(kept(name), f"!rootpath {address:#x}") if step["kind"] == "path_step"]


def holders(heap, simple_name):
    """How many instances each root has, by its kind, thread, method and weakness."""
    wanted = set(map(heap.index().address, nodes(heap, simple_name)))
    return Counter(
        (group.kind, group.thread and group.thread.name, group.frame and group.frame.method.name, group.weak)
        for group in heap.roots()
        for _ in wanted.intersection(group.objects)
    )


def test_jni_handles(name):
    heap = heap_of(name)
    assert holders(heap, "ByGlobal") == {("JNI global", None, None, False): 1}
    assert holders(heap, "ByWeakGlobal") == {("JNI global", None, None, True): 1}
    assert holders(heap, "ByLocal") == {("JNI local", "local", "local", False): 101}
    assert holders(heap, "ByInnermostLocal") == {("JNI local", "innermost", "innermost", False): 1}
    assert set(strengths(heap, "ByDeletedHandle")) <= {Strength.UNREACHABLE}
    assert strengths(heap, "ByWeakGlobal") == [Strength.WEAK]
    assert heap.problems.drain() == []


def test_a_compiled_frame(name):
    heap = heap_of(name)
    (address,) = map(heap.index().address, nodes(heap, "ByCompiledFrame"))
    (group,) = (group for group in heap.roots() if address in group.objects)
    assert (group.frame.method.name, group.frame.kind, group.exact) == ("inCompiledFrame", "compiled", True)


def test_references_are_told_apart(name):
    found = [strengths(heap_of(name), kind) for kind in ("BySoft", "ByWeak", "ByPhantom")]
    assert found == [[Strength.SOFT], [Strength.WEAK], [Strength.PHANTOM]]


def test_a_leaked_loader_is_retained_by_the_instance_that_leaks_it(name):
    heap = heap_of(name)
    reach, index = heap.reach(), heap.index()
    (plugin,) = (node for node in nodes(heap, "Plugin") if reach.strength(node).is_live)
    members = [plugin]
    for node in members:
        members += heap.dominators().children(node).tolist()
    retained = [index.object(node) for node in members]
    assert {"Kept$PluginLoader", "Kept$ByLeakedLoader"} <= {found.java_class.name for found in retained}
    texts = [string_text(found) for found in retained if found.java_class.name == "java.lang.String"]
    assert "only in the constant pool" in texts


def test_a_dropped_loader_is_not_alive(name):
    heap = heap_of(name)
    assert sum(strength.is_live for strength in strengths(heap, "PluginLoader")) == 1
    assert not any(strength.is_live for strength in strengths(heap, "ByDroppedLoader"))


@pytest.mark.parametrize("name", ["25-g1"])
def test_the_path_to_a_static_of_a_leaked_loader(name):
    steps = path(name, "ByLeakedLoader")
    assert [steps[0]["root"], *(step["via"] for step in steps[1:])] == [
        "class",
        "static leak",
        "its class",
        "static held",
    ]


@pytest.mark.parametrize("name", ["25-g1", "25-zgc"])
def test_an_unmounted_virtual_thread(name):
    heap = heap_of(name)
    ((thread,), (node,)) = heap.vm.threads.virtual(), nodes(heap, "ByVirtualThread")
    assert thread.carrier is None and holders(heap, "ByVirtualThread") == {
        ("frame", thread.name, "inVirtualThread", False): 1
    }
    chunk = heap.vm.objects.wrap(thread.object).required("cont").required("tail")
    assert ("frame of Kept.inVirtualThread", heap.index().address(node)) in heap.vm.roots.vm_references(chunk)


@pytest.mark.parametrize("collected", COLLECTED)
def test_the_roots_lead_to_all_that_the_jvm_kept_in_a_collection(collected):
    ask = ("GC.run", "GC.class_histogram")
    heap, theirs, ours = heap_of(collected, ask), Counter(), Counter()
    for count, printed in HISTOGRAM_ROW.findall((kept(collected, ask) / "GC.class_histogram.txt").read_text()):
        theirs[class_name(printed)] += int(count)
    levels = heap.reach().levels
    sure = (levels != Strength.UNREACHABLE) & (levels != Strength.CONSERVATIVE)
    for group, total in grouped(heap, heap.index().counts(sure)).items():
        ours[group.name.replace("/", ".")] += total.objects
    # G1 pads its archive regions with an int[], and the JVM's own threads run on for a moment after it has counted.
    assert theirs.total() > 10_000 and theirs - ours <= Counter({"int[]": 2})
    assert (ours - theirs).total() <= 10, ours - theirs
    assert heap.problems.drain() == []


@pytest.mark.parametrize("core", HOTSPOT_CORES)
def test_every_root_of_the_scenario_is_an_object(core):
    vm = session_of(core).vm
    vm.problems.drain()
    groups = [*vm.roots.of_vm(), *(group for thread in vm.threads.all() for group in vm.roots.of_thread(thread))]
    classes = {}
    for group in groups:
        names = classes.setdefault(group.detail or group.kind, set())
        names.update(vm.objects.class_of(address).name for address in group.objects)
    assert classes["string table"] == {"java.lang.String"}
    assert (
        "java.lang.OutOfMemoryError" in classes.get("Universe", ())
        or "java.lang.OutOfMemoryError[]" in classes["global handles"]
    )
    assert {"JNI global", "JNI local", "VM handle", "frame", "compiled code", "boot loader data"} <= classes.keys()
    assert not [gap for gap in vm.roots.gaps() if "handles" in gap]  # Those are layouts that were not confirmed.
    assert vm.problems.drain() == []


def sizes(groups):
    return {group.detail or (group.kind, group.weak): len(group.objects) for group in groups}


def test_a_damaged_block_of_a_storage_costs_only_its_own_handles():
    vm = find_vm(private_copy(Core(core_of("25-g1-ask"))), Problems())
    whole = sizes(vm.roots.of_vm())
    (storage,) = (address for address, name in vm.roots._storages.names.items() if name == "StringTable Weak")
    block = vm.memory.words(*storage_blocks(vm.memory, storage))[0]
    lost = sum(map(bool, vm.memory.words(block, BLOCK_SLOTS)))
    poke(vm.memory, block + (BLOCK_SLOTS + 1) * WORD, 0xBAD)
    vm = find_vm(vm.target, Problems())
    assert lost and sizes(vm.roots.of_vm()) == whole | {"string table": whole["string table"] - lost}
    assert [problem.address for problem in vm.problems.drain()] == [block]


def test_a_loop_of_jni_blocks_costs_no_other_root():
    vm = find_vm(private_copy(Core(core_of(kept("8-g1")))), Problems())
    (thread,) = (thread for thread in vm.threads.platform() if thread.name == "local")
    whole = Counter(group.kind for group in vm.roots.of_thread(thread))
    block = vm.types.view("JavaThread", thread.address).follow("_active_handles")
    poke(vm.memory, block.address_of("_top"), vm.types.constant(block.type, "block_size_in_oops"), 4)
    poke(vm.memory, block.address_of("_next"), block.address)
    assert Counter(group.kind for group in vm.roots.of_thread(thread)) == whole
    (problem,) = vm.problems.drain()
    assert "loops back" in problem.message and problem.address == block.address
