"""An entry that vmStructs lacks costs only the answers that need it, and those name it.

DDRSHELL_MISSING_EXPORTS=all takes away every entry in turn, and not only a seeded sample. That takes about an hour.
"""

import os
import random
from functools import cache

import pytest

from support.cores import core_of
from support.vm_structs import answers, entries_of, flaw, session_without

SPECIMEN = "scenario.Stage.specimen"
VALUES = [f"!print {SPECIMEN}.words", "!classes scenario"]
THREADS = ["!threads", "!stack --all"]
LOCKS = ["!threadmonitors", "!deadlock", "!monitors", f"!elementinfo {SPECIMEN}"]
HEAP = ["!heap", "!histogram --all"]
OTHERS = ["!coreinfo", "!flags", "!vthreads", "!stackslots main", "!bytecodes scenario.Stage.main", "!memory", "!roots"]
COMMANDS = [*VALUES, *THREADS, *LOCKS, *HEAP, *OTHERS]
G1, ZGC = "27-g1-ask", "sample"
SAMPLED = 12
# The types that most answers start from. The sample is drawn from their entries.
CENTRAL = ("Klass", "InstanceKlass", "JavaThread", "Thread", "nmethod", "CodeBlob", "ConstMethod", "Object", "markWord")
# Entries that few answers need, and the commands that must do without them.
MINOR = [
    (G1, "ThreadLocalAllocBuffer._desired_size", COMMANDS),
    (G1, "CollectedHeap._is_stw_gc_active", COMMANDS),
    (G1, "Klass._secondary_super_cache", COMMANDS),
    (G1, "Klass._super_check_offset", COMMANDS),
    (G1, "CodeBlob._kind", COMMANDS),
    (G1, "Abstract_VM_Version._vm_major_version", COMMANDS),
    (G1, "Abstract_VM_Version._vm_security_version", COMMANDS),
    (G1, "InvocationEntryBci", COMMANDS),
    (G1, "OopStorage", COMMANDS),
    (G1, "PcDesc._obj_decode_offset", [*VALUES, *THREADS, *HEAP]),
    (G1, "Location::TYPE_MASK", [*VALUES, *HEAP]),
    (G1, "vmSymbols::SID_LIMIT", COMMANDS),
    (G1, "markWord::unlocked_value", [*VALUES, "!threads", *HEAP]),
    (G1, "ObjectMonitor._owner", [*VALUES, "!threads", *HEAP]),
    (G1, "ConstMethod._max_locals", [*VALUES, *THREADS, *LOCKS, *HEAP]),
    (G1, "JavaThread._vthread", [*VALUES, *HEAP]),
    (G1, "ClassLoaderData._has_class_mirror_holder", [*VALUES, *THREADS, *LOCKS, *HEAP]),
    (G1, "G1HeapRegionType::OldMask", [*VALUES, *THREADS]),
    (ZGC, "ZForwarding._ref_count", COMMANDS),
    (ZGC, "ZPageAllocator._max_capacity", COMMANDS),
]


@cache
def whole(name):
    found = answers(session_without(core_of(name), None), COMMANDS)
    assert not [record for records in found.values() for record in records if record["kind"] in ("problem", "error")]
    return found


def changed_without(name, entry):
    """The commands whose answers change. Each must name the entry."""
    found = answers(session_without(core_of(name), entry), COMMANDS)
    flaws = {command: flaw(entry, whole(name)[command], found[command]) for command in COMMANDS}
    assert not any(flaws.values()), (entry, {command: text for command, text in flaws.items() if text})
    return {command for command in COMMANDS if found[command] != whole(name)[command]}


@pytest.mark.parametrize(("name", "entry", "unaffected"), MINOR, ids=[entry for _, entry, _ in MINOR])
def test_a_minor_entry_takes_no_other_answers_with_it(name, entry, unaffected):
    assert not changed_without(name, entry).intersection(unaffected)


@pytest.mark.parametrize("name", [G1, "27-zgc"])
def test_an_answer_is_unchanged_or_names_what_is_missing(name):
    entries = sorted(entries_of(session_without(core_of(name), None).vm.types))
    if os.environ.get("DDRSHELL_MISSING_EXPORTS") != "all":
        entries = random.Random(name).sample([entry for entry in entries if entry.startswith(CENTRAL)], SAMPLED)
    changes = [changed_without(name, entry) for entry in entries]
    assert any(changes)


@pytest.mark.parametrize("entry", ["ConstMethodFlags::_misc_has_linenumber_table", "BasicObjectLock._obj"])
def test_frames_outlast_the_loss_of_their_lines_or_locks(entry):
    found = answers(session_without(core_of(G1), entry), ["!stack --all"])
    partial, full = ([r["method"] for r in each["!stack --all"] if r["kind"] == "frame"] for each in (found, whole(G1)))
    assert partial == full
