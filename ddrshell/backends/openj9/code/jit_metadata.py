"""What the JIT records about compiled code: frame sizes, GC maps, live monitors and inlined calls."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ddrshell.backends.openj9.numbers import set_bits, signed
from ddrshell.layout.types import Struct, Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

MAX_TREE_DEPTH = 100
MAX_BODIES_IN_BUCKET = 1024
MAX_FRAME_WORDS = 1 << 15
MAX_CODE_CACHES = 10_000
MAX_CODE_CACHE_SIZE = 1 << 32
U32_SIZE = 4

# A code cache's hash table has a bucket for each 512 bytes. Confirmed: the body found must contain the address.
# codert_vm/jithash.cpp, OpenJ9 0.46 to 0.59.
BUCKET_SHIFT = 9
LAST_IN_BUCKET = 1
# This and the rest: compiler/runtime/MethodMetaData.c, OpenJ9 0.46 to 0.59.
UNLOADED_METHOD = (1 << 64) - 1  # in an inlined call site whose class is gone, or that AOT code could not link
INTERNAL_POINTERS = ("MethodMetaDataConstants", "INTERNAL_PTR_REG_MASK")  # a bit among a GC map's registers
HAS_MONITOR_MAP = 0x80  # in the last byte of a GC map
# In the table of internal pointers: the prologue's map, a size, an index, and then these.
FIRST_PINNING_OFFSET = WORD + 3
PINNING_COUNT = WORD + 5
PINNING_ENTRIES = WORD + 6


class GcMap(NamedTuple):
    """Bit N of `slots` and `monitors` is the Nth mapped slot: parameters, then temporaries."""

    address: int
    registers: int
    slots: int
    monitors: int


class InlineScope(NamedTuple):
    """One Java method that is active at a point in compiled code."""

    method: int
    bci: int | None
    monitors: int  # the mapped slots that hold the objects that it has locked


class Site(NamedTuple):
    scopes: list[InlineScope]  # innermost first; the last is the compiled method itself
    gc_map: GcMap | None


class BytecodeInfo(NamedTuple):
    caller: int  # the index of an inlined call site, or -1 for the compiled method
    bci: int | None
    has_monitor_mask: bool  # only meaningful in an inlined call site


def _bytecode_info(types: Types, address: int) -> BytecodeInfo:
    word = types.memory.u32(address)

    def bits(name: str) -> int:
        field = types.field("TR_ByteCodeInfo", name)
        return signed(word >> field.first_bit, field.bits) if field.bits else 0

    caller, bci = bits("_callerIndex"), bits("_byteCodeIndex")
    return BytecodeInfo(caller, bci if bci >= 0 else None, bool(bits("_isSameReceiver")))


class Body:
    """One compiled method, from its J9JITExceptionTable. AOT code has the same, relocated when it is loaded."""

    def __init__(self, table: Struct) -> None:
        self.table, self._types, self._memory = table, table.types, table.types.memory
        self.site = cache(self._site)
        self.address, self.method = table.address, table["ramMethod"]
        self.start, self.warm_end = table["startPC"], table["endWarmPC"]
        self.cold = range(table["startColdPC"], table["endPC"]) if table["startColdPC"] else range(0)
        self.frame_size = WORD * bounded(table["totalFrameSize"], MAX_FRAME_WORDS, "a frame's size", table.address)
        self.argument_slots = table["slots"]
        self._atlas = table.follow("gcStackAtlas", as_type="J9JITStackAtlas")

    def __contains__(self, pc: int) -> bool:
        return self.start <= pc < self.warm_end or pc in self.cold

    @cached_property
    def is_loop_transfer(self) -> bool:
        """Return whether it was compiled to take over a running loop. Such code is never the method's entry."""
        method = self._types.view("J9Method", self.method)
        has_one = method["constantPool"] & self._types.constant("J9Consts", "J9_STARTPC_DLT_READY")
        return bool(has_one) and not self.table["bodyInfo"] and method["extra"] not in self

    @cached_property
    def save_area(self) -> int:
        """Return where the prologue saves registers, from the frame's base. Outgoing arguments lie below."""
        table = self.table
        return -WORD * (table["scalarTempSlots"] + table["objectTempSlots"] + table["prologuePushes"])

    @cached_property
    def saved_registers(self) -> dict[int, int]:
        """Return the offset from the frame's base of each register that the prologue saves, by its number."""
        if not self.table["prologuePushes"]:
            return {}
        saved = self.table["registerSaveDescription"] & self._register_mask
        return {register: self.save_area + WORD * index for index, register in enumerate(set_bits(saved))}

    @cached_property
    def parameter_offsets(self) -> range:
        if not self._atlas:
            return range(0)
        first = self._atlas["parmBaseOffset"]
        return range(first, first + WORD * self._atlas["numberOfParmSlots"], WORD)

    @cached_property
    def mapped_offsets(self) -> list[int]:
        """Return the offset from the frame's base for each bit of a map."""
        if not self._atlas:
            return []
        offsets = [*self.parameter_offsets, *range(self._atlas["localBaseOffset"], 0, WORD)]
        return offsets[: max(0, 8 * self._map_bytes - 1)]

    def offsets(self, mask: int) -> list[int]:
        return [self.mapped_offsets[bit] for bit in set_bits(mask) if bit < len(self.mapped_offsets)]

    def references(self, gc_map: GcMap) -> list[int]:
        """Return the offsets of the slots that the collector updates."""
        return list(dict.fromkeys([*self.offsets(gc_map.slots), *self._pinning_slots(gc_map)]))

    def _pinning_slots(self, gc_map: GcMap) -> Iterator[int]:
        """Yield the slots that pin the arrays which a loop points into. No map has a bit for them."""
        memory, table = self._memory, self._atlas["internalPointerMap"]
        if not table or memory.u64(table) == gc_map.address:
            return
        first, entry = memory.i16(table + FIRST_PINNING_OFFSET), table + PINNING_ENTRIES
        for _ in range(memory.u8(table + PINNING_COUNT)):
            index, pointers = memory.read(entry, 2)
            yield first + WORD * index
            entry += 2 + pointers

    def stack_objects(self, gc_map: GcMap) -> list[int]:
        """Return the offsets of the objects that the compiler put in the frame, and not on the heap."""
        table = self._atlas["stackAllocMap"]
        if not table or self._memory.u64(table) == gc_map.address:  # It names the prologue's map, where none exist.
            return []
        return self.offsets(self._mask(table + WORD) & ~gc_map.slots)

    def _site(self, pc: int) -> Site:
        """Return the active methods and the GC map at the instruction that contains this address."""
        starts, entries = self._maps
        # The first map may start at a return address, and not at the call before it.
        position = bisect_right(starts, pc - self.start) or bisect_right(starts, pc + 1 - self.start)
        if not position:
            return Site([InlineScope(self.method, None, 0)], None)
        info_address, gc_map = entries[position - 1]
        return Site(list(self._scopes(info_address, gc_map.monitors if gc_map else 0)), gc_map)

    def _scopes(self, info_address: int, live_monitors: int) -> Iterator[InlineScope]:
        """Yield the active methods, innermost first. A call site has its callee, and its place in the caller."""
        info = _bytecode_info(self._types, info_address)
        calls, size = self.table["inlinedCalls"], self._types.size("TR_InlinedCallSite")
        seen = set()
        while info.caller >= 0:
            if info.caller in seen or not calls:
                raise Damaged(f"the inlined calls of the code at {self.start:#x} loop or are missing", info_address)
            seen.add(info.caller)
            call = self._types.view("TR_InlinedCallSite", calls + info.caller * (size + self._map_bytes))
            outer = _bytecode_info(self._types, call.address_of("_byteCodeInfo"))
            if call["_methodInfo"] != UNLOADED_METHOD:
                own_monitors = self._mask(call.address + size) if outer.has_monitor_mask else 0
                yield InlineScope(call["_methodInfo"], info.bci, live_monitors & own_monitors)
            info = outer
        yield InlineScope(self.method, info.bci, live_monitors & self._mask(self._atlas_end))

    @cached_property
    def _maps(self) -> tuple[list[int], list[tuple[int, GcMap | None]]]:
        """Return the code offset where each map starts, and for each its bytecode info and the GC map in force."""
        starts: list[int] = []
        entries: list[tuple[int, GcMap | None]] = []
        if not self._atlas or self.has_flag("IS_STUB"):
            return starts, entries
        offset_size = 4 if self.has_flag("GC_MAP_32_BIT_OFFSETS") else 2
        without_gc_map = 1 << self._types.field("TR_ByteCodeInfo", "_doNotProfile").first_bit
        cursor, gc_map = self._atlas_end + self._map_bytes, None
        for _ in range(self._atlas["numberOfMaps"]):
            entry, info = cursor, cursor + offset_size
            start = self._memory.integer(entry, offset_size)
            if starts and start < starts[-1]:
                raise Damaged(f"the maps of the code at {self.start:#x} are out of order", entry)
            cursor = info + U32_SIZE
            if not self._memory.u32(info) & without_gc_map:
                gc_map, cursor = self._gc_map(entry, cursor + U32_SIZE)  # past the register save description
            starts.append(start)
            entries.append((info, gc_map))
        return starts, entries

    def _gc_map(self, entry: int, cursor: int) -> tuple[GcMap, int]:
        """Return the map whose register bits are at `cursor`, and where it ends."""
        registers = self._memory.u32(cursor)
        cursor += U32_SIZE
        if self._atlas["internalPointerMap"] and registers & self._types.constant(*INTERNAL_POINTERS):
            cursor += 1 + self._memory.u8(cursor)
        slots, monitors = self._mask(cursor), 0
        cursor += self._map_bytes
        if self._memory.u8(cursor - 1) & HAS_MONITOR_MAP:
            monitors = self._mask(cursor)
            cursor += self._map_bytes
        return GcMap(entry, registers & self._register_mask, slots, monitors), cursor

    def _mask(self, address: int) -> int:
        return self._memory.integer(address, self._map_bytes)

    def has_flag(self, name: str) -> bool:
        return bool(self.table["flags"] & self._types.constant("J9JITExceptionTable", f"JIT_METADATA_{name}"))

    @cached_property
    def _map_bytes(self) -> int:
        return self._atlas["numberOfMapBytes"]

    @cached_property
    def _atlas_end(self) -> int:
        return self._atlas.address + self._types.size("J9JITStackAtlas")

    @cached_property
    def _register_mask(self) -> int:
        return self._types.constant("J9StackWalkConstants", "J9SW_REGISTER_MAP_MASK")


class CodeIndex:
    """From an address to its compiled method: a tree of code caches, each with a hash table of bodies."""

    def __init__(self, java_vm: Struct) -> None:
        self._java_vm, self._types, self._memory = java_vm, java_vm.types, java_vm.types.memory
        self._body = cache(lambda table: Body(self._types.view("J9JITExceptionTable", table)))
        self.body_at = cache(self._body_at)

    @cached_property
    def interpreter_returns(self) -> frozenset[int]:
        """Return where compiled code returns to when the interpreter called it."""
        config = self._java_vm.follow("jitConfig")
        table = config["i2jReturnTable"] if config else 0
        count = self._types.constant("J9StackWalkConstants", "J9SW_JIT_RETURN_TABLE_SIZE")
        return frozenset(self._memory.words(table, count) if table else ()) - {0}

    def bodies_of(self, method: int, owner: Struct) -> Iterator[Body]:
        """Yield the bodies that can still run of a method of the J9Class `owner`, newest first."""
        # An anonymous class lists its own, and a loader those of its other classes.
        for holder in (owner, owner.follow("classLoader")):
            for table in holder.follow("jitMetaDataList", as_type="J9JITExceptionTable").linked("nextMethod"):
                if table["ramMethod"] == method:
                    body = self._body(table.address)
                    if not body.has_flag("IS_STUB") and self.body_at(body.start) is body:
                        yield body

    def _body_at(self, pc: int) -> Body | None:
        return next((body for body in map(self._body, self._bucket(pc)) if pc in body), None)

    def _bucket(self, pc: int) -> Iterator[int]:
        """Yield the bodies in an address's bucket. It holds one, or points to several; the last is tagged."""
        if (code_cache := self._code_cache(pc)) is None:
            return
        bucket = code_cache["buckets"] + WORD * ((pc - code_cache["start"]) >> BUCKET_SHIFT)
        if not (content := self._memory.u64(bucket)):
            return
        array = bucket if content & LAST_IN_BUCKET else content
        for slot in range(array, array + WORD * MAX_BODIES_IN_BUCKET, WORD):
            entry = self._memory.u64(slot)
            yield entry & ~LAST_IN_BUCKET
            if entry & LAST_IN_BUCKET:
                return
        raise Damaged(f"the list of compiled methods at {array:#x} never ends", array)

    def _code_cache(self, pc: int) -> Struct | None:
        def child(node: int) -> int:
            # The tree is in descending order (codert_vm/jitavl.c).
            is_before = pc < self._types.view("J9JITHashTable", node)["start"]
            return _child(self._types, node, "rightChild" if is_before else "leftChild")

        for node in chain(_root(self._java_vm.follow("jitConfig")), child, limit=MAX_TREE_DEPTH):
            code_cache = self._types.view("J9JITHashTable", node)
            if code_cache["start"] <= pc < code_cache["end"]:
                return code_cache
        return None


def code_caches(config: Struct) -> Iterator[range]:
    """Yield the addresses of each code cache of a J9JITConfig."""
    nodes = [_root(config)]
    for count, node in enumerate(filter(None, nodes), 1):
        bounded(count, MAX_CODE_CACHES, "the number of code caches", config["translationArtifacts"])
        code_cache = config.types.view("J9JITHashTable", node)
        size = bounded(code_cache["end"] - code_cache["start"], MAX_CODE_CACHE_SIZE, "the size of the code cache", node)
        yield range(code_cache["start"], code_cache["start"] + size)
        nodes.extend(_child(config.types, node, side) for side in ("leftChild", "rightChild"))


def _root(config: Struct) -> int:
    """Return the root of the AVL tree of code caches, or 0 if there is none."""
    tree = config and config.follow("translationArtifacts")
    return tree["rootNode"] & ~tree.types.constant("J9AVLConsts", "AVL_BALANCEMASK") if tree else 0


def _child(types: Types, node: int, side: str) -> int:
    link = types.view("J9AVLTreeNode", node).address_of(side)
    distance = types.memory.i64(link) & ~types.constant("J9AVLConsts", "AVL_BALANCEMASK")
    return link + distance if distance else 0
