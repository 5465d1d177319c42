"""States and damage that no sample core has, staged in memory on a real one."""

import random
import re

import pytest

from ddrshell.api.session import Session
from ddrshell.backends.openj9.stacks.running import helper_call, signal_registers
from ddrshell.backends.openj9.stacks.walker import StackStart
from ddrshell.model.objects import JavaObject
from ddrshell.target.memory import Extent
from ddrshell.target.process import NativeThread
from support.cores import core_of
from support.openj9_model import fresh_threads

BELOW_HOT_OUTER = ["access$300", "act", "run"]


class Stage:
    """A core whose memory can be changed. `before` has read it as it was."""

    def __init__(self, name):
        self.vm = Session(core_of(name)).vm
        self.types, self.before = self.vm.types, self.vm.threads
        self.threads = {thread.name: thread for thread in self.before.all()}
        self.frames = {name: self.before.frames(thread) for name, thread in self.threads.items()}

    def write(self, address, value, size=8):
        memory = self.vm.memory
        old = memory.extent_at(address)
        if not isinstance(old.buffer, bytearray):
            copy = bytearray(old.buffer[old.offset : old.offset + old.end - old.start])
            memory.extents[memory.extents.index(old)] = Extent(old.start, old.end, Writable(copy), 0)
            memory.nearby.clear()
        extent = memory.extent_at(address)
        extent.buffer[address - extent.start : address - extent.start + size] = value.to_bytes(size, "little")

    def fill(self, view, **values):
        for field, value in values.items():
            self.write(view.address_of(field), value)
        return view

    def vm_thread(self, name):
        return self.types.view("J9VMThread", self.threads[name].address)

    def frame(self, thread, method):
        return next(frame for frame in self.frames[thread] if frame.method.name == method)

    def flag(self, name):
        return self.types.constant("J9StackWalkConstants", f"J9_STACK_FLAGS_JIT_{name}")

    def reread(self):
        self.after = fresh_threads(self.vm)
        return {thread.name: thread for thread in self.after.all()}

    def walk(self, name):
        thread = self.reread()[name]
        return self.after.frames(thread)

    def problems(self):
        return self.vm.problems.drain()


class Writable(bytearray):
    def __getitem__(self, index):
        return bytes(super().__getitem__(index))


def names(frames):
    return [frame.method.name for frame in frames]


@pytest.fixture
def stage():
    return Stage("j9-8-jit")


@pytest.fixture
def hot(stage):
    """The compiled frame of hot-holder, with the thread put back to before that frame called into C."""
    vm_thread = stage.vm_thread("hot-holder")
    stage.fill(vm_thread, entryLocalStorage=vm_thread.follow("entryLocalStorage")["oldEntryLocalStorage"])
    return stage.frame("hot-holder", "hotOuter").physical


@pytest.mark.parametrize(("field", "value"), [("savedCP", 0x1230), ("savedPC", 0), ("savedA0", 0x1230)])
def test_an_unwalkable_frame_is_reported_and_the_rest_is_kept(stage, field, value):
    header = stage.types.view("J9SFStackFrame", stage.frame("holder", "rest").physical.header)
    stage.fill(header, **{field: value})
    assert names(stage.walk("holder")) == ["park", "park", "rest"]
    problem = stage.problems()[0]
    assert "holder" in problem.message
    assert problem.address
    assert names(stage.walk("hot-holder")) == names(stage.frames["hot-holder"])
    assert not stage.problems()


def test_a_wild_return_address_in_compiled_code_is_reported(stage):
    slot = stage.frame("hot-holder", "hotOuter").physical.bp
    stage.write(slot, 0x1230)
    assert names(stage.walk("hot-holder"))[-2:] == ["hotInner", "hotOuter"]
    (problem,) = stage.problems()
    assert problem.address == slot
    assert "0x1230" in problem.message


def test_random_damage_to_a_stack_or_its_metadata_raises_nothing(stage):
    frames, chance = stage.frames["hot-holder"], random.Random(1)
    compiled = stage.frame("hot-holder", "hotOuter").physical
    gc_map = compiled.body.site(compiled.instruction).gc_map.address
    table = compiled.body.address
    stack = range(frames[0].sp, frames[0].extent.stop, 8)
    reported = 0
    for address in [*stack, *stack, *range(table, gc_map + 80, 4)]:
        word = stage.vm.memory.u64(address)
        stage.write(address, chance.choice([0, 5, 7, chance.getrandbits(64), chance.choice(stack), word ^ 8]))
        threads = fresh_threads(stage.vm)
        for frame in threads.frames(stage.threads["hot-holder"]):
            threads.slots(frame)
        list(threads.stack_references(stage.threads["hot-holder"]))
        reported += bool(stage.problems())
        stage.write(address, word)
    assert reported > 20


def test_threads_past_a_broken_link_are_reached_from_the_other_side(stage):
    stage.fill(stage.vm_thread("holder"), linkNext=0x1230)
    assert list(stage.reread()) == list(stage.threads)
    assert stage.problems()


def test_a_thread_with_no_object_keeps_its_name_and_stack(stage):
    stage.fill(stage.vm_thread("holder"), threadObject=0)
    thread = stage.reread()["holder"]
    assert (thread.object, thread.java_id, thread.daemon) == (0, None, True)
    assert names(stage.after.frames(thread)) == names(stage.frames["holder"])


def test_a_crashed_thread_has_the_registers_that_the_vm_printed():
    stage = Stage("j9-8-crash")
    printed = stage.vm.ras.follow("crashInfo").text("gpInfo")
    expected = {name.lower(): int(value, 16) for name, value in re.findall(r"\b(R\w\w?)=(\w{16})", printed)}
    assert signal_registers(stage.vm.target, stage.vm_thread("main")) == expected


def run_at(stage, rip, rsp):
    native_id, stage.vm.is_fork = stage.threads["hot-holder"].native_id, False  # A fork's registers are not a thread's.
    stage.vm.target.threads[native_id] = NativeThread(
        native_id, 0, stage.vm.target.arch.registers({"rip": rip, "rsp": rsp})
    )
    frames = stage.walk("hot-holder")
    assert not stage.problems()
    return frames


def test_a_thread_in_compiled_code_starts_from_its_registers(stage, hot):
    frames = run_at(stage, hot.instruction, hot.sp)
    assert [(f.method.name, f.line, *f.locks) for f in frames] == [
        (f.method.name, f.line, *f.locks) for f in stage.frames["hot-holder"][4:]
    ]
    words = {reference.word for reference in stage.after.stack_references(stage.threads["hot-holder"])}
    assert frames[1].locks[0].object in words


def test_a_thread_in_a_prologue_or_at_a_return_has_no_frame_built(stage, hot):
    import capstone

    body = hot.body
    code = stage.vm.memory.read(body.start, body.warm_end - body.start)
    instructions = list(capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64).disasm(code, body.start))
    build = next(i for i in instructions if i.mnemonic == "sub" and i.op_str.startswith("rsp"))
    leave = next(i for i in instructions if i.mnemonic == "ret")
    places = [(body.start, hot.bp), (build.address, hot.bp), (build.address + build.size, hot.sp)]
    for rip, rsp in [*places, (leave.address, hot.bp)]:
        assert names(run_at(stage, rip, rsp)) == ["hotOuter", *BELOW_HOT_OUTER]


def test_a_running_thread_with_no_registers_is_reported(stage):
    vm_thread = stage.vm_thread("holder")
    stage.fill(vm_thread, publicFlags=stage.types.constant("J9Consts", "J9_PUBLIC_FLAGS_VM_ACCESS"), inNative=0)
    stage.fill(vm_thread.follow("osThread"), flags=0)
    stage.fill(vm_thread.follow("omrVMThread"), vmState=0)
    stage.walk("holder")
    assert ["may be stale" in problem.message for problem in stage.problems()] == [True]


def push_resolve_frame(stage, kind, pc, return_sp):
    frame = stage.types.view("J9SFJITResolveFrame", return_sp - stage.types.size("J9SFJITResolveFrame"))
    flags = stage.flag("RESOLVE_FRAME") | stage.flag(kind)
    stage.fill(
        frame, savedJITException=0, specialFrameFlags=flags, returnAddress=pc, taggedRegularReturnSP=return_sp | 2
    )
    frame_type = stage.types.constant("J9SFStackFrame", "J9SF_FRAME_TYPE_JIT_RESOLVE")
    stage.fill(stage.vm_thread("hot-holder"), sp=frame.address, pc=frame_type, literals=0)
    return frame


@pytest.mark.parametrize(
    ("kind", "pushed"),
    [("MONITOR_ENTER_RESOLVE", 0), ("DATA_RESOLVE", 35), ("STATIC_METHOD_RESOLVE", 1), ("LOOKUP_RESOLVE", 6)],
)
def test_compiled_frames_are_found_under_a_resolve_frame(stage, hot, kind, pushed):
    push_resolve_frame(stage, kind, hot.pc, hot.sp - 8 * pushed)
    assert names(stage.walk("hot-holder")) == ["hotInner", "hotOuter", *BELOW_HOT_OUTER]
    assert not stage.problems()


def test_a_method_that_overflowed_the_stack_was_never_entered(stage, hot):
    push_resolve_frame(stage, "STACK_OVERFLOW_RESOLVE_FRAME", hot.body.start + 8, hot.bp)
    assert names(stage.walk("hot-holder")) == BELOW_HOT_OUTER
    assert not stage.problems()


def test_a_decompilation_record_gives_the_true_return_address(stage, hot):
    frame = push_resolve_frame(stage, "GENERIC_RESOLVE", 0x1230, hot.sp)
    record = stage.types.view("J9JITDecompilationInfo", frame.address - 256)
    stage.fill(record, next=0, pc=hot.pc, pcAddress=frame.address_of("returnAddress"))
    stage.fill(stage.vm_thread("hot-holder"), decompilationStack=record.address)
    assert names(stage.walk("hot-holder")) == ["hotInner", "hotOuter", *BELOW_HOT_OUTER]
    assert not stage.problems()


def push_j2i_frame(stage, hot):
    vm_thread, rest = stage.vm_thread("hot-holder"), stage.frame("hot-holder", "rest").physical
    frame = stage.types.view("J9SFJ2IFrame", hot.sp - stage.types.size("J9SFJ2IFrame"))
    stage.fill(frame, specialFrameFlags=stage.flag("CALL_IN_FRAME"), previousJ2iFrame=0)
    stage.fill(frame, returnAddress=hot.pc, taggedReturnSP=hot.sp)
    state, fields = vm_thread.follow("entryLocalStorage").follow("i2jState"), stage.types.fields("J9I2JState")
    stage.fill(frame.follow("i2jState"), **{field: state[field] for field in fields})
    stage.fill(state, **dict.fromkeys(fields, 0))
    base = hot.sp - 8
    stage.fill(vm_thread, sp=frame.address, pc=rest.pc, literals=rest.method, arg0EA=base, j2iFrame=base)
    return frame


def test_an_interpreted_frame_leads_back_to_the_compiled_code_that_called_it(stage, hot):
    push_j2i_frame(stage, hot)
    assert names(stage.walk("hot-holder")) == ["rest", "hotInner", "hotOuter", *BELOW_HOT_OUTER]
    assert not stage.problems()


def test_a_mounted_virtual_thread_and_its_carrier_each_keep_their_own_frames():
    stage = Stage("j9-21-gencon")
    objects, vm_thread = stage.vm.objects, stage.vm_thread("holder")
    virtual, carrier = (JavaObject(objects, stage.threads[name].object) for name in ("virtual-0", "holder"))
    saved = stage.types.view("J9VMContinuation", virtual.cont.vmRef)

    def swap(one, other, *fields):
        ours, theirs = ({field: view[field] for field in fields} for view in (one, other))
        stage.fill(one, **theirs)
        stage.fill(other, **ours)

    swap(vm_thread, saved, "sp", "pc", "literals", "arg0EA", "stackObject", "j2iFrame")
    swap(vm_thread.follow("entryLocalStorage"), saved, "oldEntryLocalStorage")
    stage.fill(vm_thread, currentContinuation=saved.address, threadObject=virtual.address)
    stage.write(carrier.field_slot("cont").address, virtual.cont.address >> objects.shift, objects.reference_size)
    stage.write(virtual.field_slot("state").address, objects.static(virtual.java_class, "PINNED"), 4)

    threads = stage.reread()
    assert (threads["virtual-0"].carrier, threads["virtual-0"].activity) == (threads["holder"], "parked, pinned")
    assert threads["holder"].object == carrier.address
    for name in ("virtual-0", "holder"):
        found = [(frame.method, frame.locks) for frame in stage.after.frames(threads[name])]
        assert found == [(frame.method, frame.locks) for frame in stage.frames[name]]
    assert not stage.problems()


def references(stage, name):
    """Slot to reference, for the thread's stack as it is now."""
    thread = stage.reread()[name]
    return {found.slot: found for found in stage.after.stack_references(thread)}


def atlas_of(stage, body):
    return stage.types.view("J9JITExceptionTable", body.address).follow("gcStackAtlas", as_type="J9JITStackAtlas")


def test_an_array_that_a_compiled_loop_points_into_is_a_root(stage):
    frame, held = stage.frame("hot-holder", "hotOuter"), stage.threads["holder"].object
    body, table = frame.physical.body, frame.extent.start
    slots = [frame.physical.bp - 72, frame.physical.bp - 48]
    # From the offset -72: slot 0 pins the pointers in slots 1 and 2, and slot 3 pins one in a register.
    stage.write(table, 0)
    stage.write(table + 8, int.from_bytes(bytes([11, 3, 0, 0xB8, 0xFF, 2, 0, 2, 1, 2, 3, 0]), "little"), 12)
    stage.fill(atlas_of(stage, body), internalPointerMap=table)
    for slot in range(slots[0], slots[1] + 8, 8):
        stage.write(slot, held)
    assert [slot for slot, found in references(stage, "hot-holder").items() if found.word == held] == slots
    stage.write(table, body.site(frame.physical.instruction).gc_map.address)  # as if this were the prologue's map
    assert not set(slots) & set(references(stage, "hot-holder"))
    assert not stage.problems()


def test_the_fields_of_an_object_on_the_stack_are_roots(stage):
    frame, objects = stage.frame("hot-holder", "hotOuter"), stage.vm.objects
    physical, table, held = frame.physical, frame.extent.start, stage.threads["holder"].object
    java_class = stage.vm.classes.named("java.util.Collections$UnmodifiableCollection")[0]
    (field,) = (field for field in java_class.instance_fields if field.is_reference)
    address, gc_map = physical.bp - 16, physical.body.site(physical.instruction).gc_map
    stage.write(gc_map.address + 14, gc_map.slots & ~0b110, 1)
    stage.write(table, 0)
    stage.write(table + 8, 0b010)
    stage.fill(atlas_of(stage, physical.body), stackAllocMap=table)
    stage.write(address, java_class.address, objects.reference_size)
    stage.write(address + field.offset, held >> objects.shift, objects.reference_size)
    found = references(stage, "hot-holder")[address + field.offset]
    assert (found.word, found.exact) == (held, True)
    assert not stage.problems()


def test_the_frames_that_will_replace_a_compiled_one_may_hold_roots(stage, hot):
    frame, held = push_resolve_frame(stage, "GENERIC_RESOLVE", 0x1230, hot.sp), stage.threads["holder"].object
    record = stage.types.view("J9JITDecompilationInfo", frame.address - 1024)
    stage.fill(record, next=0, pc=hot.pc, pcAddress=frame.address_of("returnAddress"))
    stage.fill(stage.vm_thread("hot-holder"), decompilationStack=record.address)
    buffer = stage.fill(record.follow("osrBuffer"), numberOfFrames=1)
    replacement = stage.types.view("J9OSRFrame", buffer.address + stage.types.size("J9OSRBuffer"))
    stage.fill(replacement, maxStack=3, pendingStackHeight=1, numberOfLocals=2)
    slots = [replacement.address + stage.types.size("J9OSRFrame") + 8 * number for number in range(6)]
    for slot in slots:
        stage.write(slot, held)
    assert [slot for slot, found in references(stage, "hot-holder").items() if found.word == held] == slots[2:5]


@pytest.fixture
def dead_receiver(stage):
    """A frame that will not read its `this` again."""
    physical = stage.frame("holder", "act").physical
    stage.write(physical.arg0, stage.threads["holder"].object)
    assert physical.arg0 not in references(stage, "holder")
    return physical


def test_a_method_that_is_not_entered_yet_keeps_all_its_arguments(stage, dead_receiver):
    invisible = stage.types.constant("J9SFStackFrame", "J9SF_A0_INVISIBLE_TAG")
    stage.write(dead_receiver.bp, stage.vm.memory.u64(dead_receiver.bp) | invisible)
    assert references(stage, "holder")[dead_receiver.arg0].exact


def test_a_method_keeps_all_its_arguments_while_its_entry_is_reported(stage, dead_receiver):
    frame = stage.types.view("J9SFSpecialFrame", dead_receiver.sp - stage.types.size("J9SFSpecialFrame"))
    stage.fill(frame, savedCP=dead_receiver.method, savedPC=dead_receiver.pc, savedA0=dead_receiver.arg0)
    special = stage.types.constant("J9SFStackFrame", "J9SF_FRAME_TYPE_GENERIC_SPECIAL")
    stage.fill(stage.vm_thread("holder"), sp=frame.address, pc=special, literals=0, arg0EA=dead_receiver.sp - 8)
    stage.fill(stage.vm_thread("holder"), monitorEnterRecords=0)  # They belong to the frames that were cut off.
    stage.fill(frame, specialFrameFlags=0)
    assert dead_receiver.arg0 not in references(stage, "holder")
    stage.fill(frame, specialFrameFlags=stage.types.constant("J9Consts", "J9_SSF_METHOD_ENTRY"))
    assert references(stage, "holder")[dead_receiver.arg0].exact
    assert not stage.problems()


def test_a_word_on_a_j2i_frame_with_no_method_may_be_a_number(stage, hot):
    frame = push_j2i_frame(stage, hot)
    stage.write(frame.address - 8, 42)
    stage.fill(stage.vm_thread("hot-holder"), sp=frame.address - 8, literals=0)
    assert not references(stage, "hot-holder")[frame.address - 8].exact
    assert not stage.problems()


def test_under_a_debugger_a_dead_local_may_be_a_root(stage, dead_receiver):
    before = references(stage, "holder")
    attribute = stage.types.constant("J9JavaVM", "J9VM_DEBUG_ATTRIBUTE_CAN_ACCESS_LOCALS")
    stage.fill(stage.vm.java_vm, requiredDebugAttributes=attribute)
    after = references(stage, "holder")
    assert not after[dead_receiver.arg0].exact
    assert all(after[slot].exact for slot, found in before.items() if found.exact)


def test_a_register_is_in_its_slot_only_once_the_prologue_has_saved_it(stage, hot):
    import capstone

    body, inner = hot.body, hot.sp - 8 - hot.body.frame_size
    stage.write(hot.sp - 8, hot.pc)  # The method has called itself.
    code = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64).disasm(
        stage.vm.memory.read(body.start, 64), body.start
    )
    saves = [i for i in code if i.mnemonic == "mov" and i.op_str.startswith("qword ptr [rsp")][:2]
    assert len(body.saved_registers) == 2
    for count, rip in enumerate([saves[0].address, saves[1].address, saves[1].address + saves[1].size]):
        caller = next(frame for frame in run_at(stage, rip, inner) if frame.physical.bp == hot.bp)
        assert len(caller.physical.registers) == count


def in_helper(stage, pc):
    """The call that hot-holder is in, if its registers unwind to this pc on the C stack."""
    vm_thread = stage.vm_thread("hot-holder")
    registers = stage.vm.target.arch.registers({"rip": pc, "rsp": vm_thread["entryLocalStorage"] - 64})
    return helper_call(fresh_threads(stage.vm).stack_layout(), StackStart.of_thread(vm_thread), registers)


def test_a_helper_with_no_frame_was_called_from_where_the_thread_left_its_stack(stage, hot):
    stage.fill(stage.vm_thread("hot-holder"), sp=hot.sp)
    call = in_helper(stage, hot.pc)
    assert (call.pc, call.sp) == (hot.instruction, hot.sp)


def test_the_frame_of_a_helper_is_not_taken_for_a_compiled_one(stage, hot):
    """A stale return address can make the frames line up from the wrong place."""
    returns_to = stage.vm.memory.u64(hot.bp)
    frame = push_resolve_frame(stage, "ALLOCATION_RESOLVE", hot.pc, hot.sp)
    stage.fill(stage.vm_thread("hot-holder"), sp=frame.address - 8, literals=8)
    stage.write(frame.address - 8 + hot.body.frame_size, returns_to)
    assert in_helper(stage, hot.pc) is None
    assert names(stage.walk("hot-holder")) == ["hotInner", "hotOuter", *BELOW_HOT_OUTER]
