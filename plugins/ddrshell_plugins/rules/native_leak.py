"""Memory that no limit of the JVM bounds, and that takes the process towards its own."""

from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Case,
    Data,
    Finding,
    JavaObject,
    Measure,
    Rank,
    Service,
    Unsupported,
    counted,
    object_link,
    sentence,
    size_text,
)
from ddrshell.api.facts import NEARLY_FULL, BlockOwners, Footprint, MallocUse, NativeOwners

NEEDS = ("areas",)
NOTABLE = 64 << 20  # bytes; less is never reported
LARGE = 256 << 20  # bytes with no known owner, for an observation
DROPPED_SHARE = 0.1  # of the limit, that waits for a collection
BLAMED_SHARE = 0.25  # of the limit, in a process that is near it
HARMFUL_SHARE = 0.5  # of the limit, in any process
PER_USER = 4  # Live owners may serve the threads and the connections, up to this many for each.
MAX_MAPPINGS = 65_530  # the kernel's default for vm.max_map_count
MANY_MAPPINGS = 5000  # that are garbage
FEW_MAPPINGS = 50  # that are garbage, if they have
LARGE_MAPPINGS = 1 << 30  # bytes


def findings(case: Case) -> Iterator[Finding]:
    yield from _of_mappings(case)
    yield from _of_malloc(case)


def _of_mappings(case: Case) -> Iterator[Finding]:
    area = case.facts.areas.get("mapped buffers")
    count = area.members or 0 if area else 0
    dropped = case.facts.dropped_mappings if case.walks_heap and count >= FEW_MAPPINGS else None
    if dropped and dropped.objects >= (FEW_MAPPINGS if dropped.bytes >= LARGE_MAPPINGS else MANY_MAPPINGS):
        summary = f"{counted(dropped.objects, 'mapped buffer')} were dropped, and still map {size_text(dropped.bytes)}."
    elif NEARLY_FULL * MAX_MAPPINGS <= count <= MAX_MAPPINGS:
        summary = f"{count:,} buffers are mapped, and Linux allows a process {MAX_MAPPINGS:,} mappings by default."
    else:
        return
    yield Finding(
        "native_leak",
        summary,
        [Measure(count, "buffer", "mapped in all")],
        "Only a collection unmaps a MappedByteBuffer. Map each file once, or map it into an Arena and close that.",
        ["!memory", "!mappings"],
        classes=["java.nio.DirectByteBuffer", "java.nio.MappedByteBuffer"],
        weight=min(count / MAX_MAPPINGS, 1),
        subject="mapped buffers",
    )


def _of_malloc(case: Case) -> Iterator[Finding]:
    facts = case.facts
    process = facts.footprint if facts.has(Service.PROCESS) else Footprint(0)
    beyond = process.beyond or 0
    if process.beyond is None and not facts.has(Service.FIELDS):
        raise Unsupported("the dump does not tell what malloc has")
    owners = facts.native_owners if case.walks_heap or process.beyond is None else ()
    main = next((group for group in owners if group.bytes >= max(NOTABLE, beyond / 2)), None)
    size = main.bytes if main else beyond
    if size < NOTABLE:
        return
    limit = facts.memory_limit
    share = size / limit.size if limit else 0
    fill = (process.total or 0) / limit.size if limit else 0
    is_harmful = share >= HARMFUL_SHARE or (fill >= NEARLY_FULL and share >= BLAMED_SHARE)
    is_harmful = is_harmful or (main is not None and _serves_nobody(case, main, share))
    blocks = facts.block_owners if case.walks_heap and not main else None
    is_lost = blocks is not None and blocks.lost >= max(NOTABLE, size / 2)
    is_harmful = is_harmful or is_lost
    if not (is_harmful or size >= LARGE or (main and main.is_dropped)):
        return
    use = facts.malloc_use if process.malloc else None
    is_fragmented = not main and use is not None and 2 * use.free > (process.malloc or 0)
    summary, owner = _summary(main, size, is_fragmented), _owner(main, blocks, size)
    if blocks and is_lost:
        summary = f"About {size_text(blocks.lost)} from malloc can never be freed, as nothing live has its addresses"
    if limit and process.total:
        summary += f"; the process has {size_text(process.total)}, and {limit.source} is {size_text(limit.size)}"
    path = facts.path_to(owner) if owner and not (main.is_dropped if main else is_lost) else None
    classes = [main.owner_class] if main else [owner.class_name] if owner else []
    evidence: list[Measure | Data | str] = [*_evidence(process, use, owners)]
    if owner and not main:
        evidence.append(f"{'dropped' if is_lost else 'live'} {owner.class_name} objects have the blocks' addresses")
    if path and owner:
        classes += sorted(name for name in facts.classes_above(owner) if not name.startswith(("java.", "jdk.")))
    if path and path.owner:
        classes.append(path.owner.rpartition(".")[0] or path.owner)
    yield Finding(
        "native_leak",
        f"{summary}.",
        [*evidence, *([sentence("one is kept by {}", path.text)] if path else [])],
        _remedy(main, is_fragmented, case.walks_heap),
        ["!memory --heap", *([object_link(owner.address)] if owner else ["!nativememinfo", "!mappings"])],
        classes=classes,
        rank=Rank.CAUSE if is_harmful else Rank.OBSERVATION,
        weight=min(max(share, fill), 1),
        subject="native memory outside the JVM's count",
        explains=["native memory"],
    )


def _owner(main: NativeOwners | None, blocks: BlockOwners | None, size: int) -> JavaObject | None:
    """Return one of the objects that have, or had, most of the memory."""
    if main or not blocks:
        return main.example if main else None
    if 2 * blocks.lost >= size:
        return blocks.dropped_owner
    return blocks.live_owner if 2 * blocks.kept >= size else None


def _serves_nobody(case: Case, group: NativeOwners, share: float) -> bool:
    """Return whether objects that are garbage, or far too many to be in use, have a harmful amount."""
    facts = case.facts
    outweighs_heap = group.bytes >= (facts.heap_area.limit or LARGE)
    if group.is_dropped:
        return outweighs_heap or share >= DROPPED_SHARE
    users = len(facts.frames) + sum(each.size for each in facts.descriptors.groups)
    return outweighs_heap and group.objects > PER_USER * users


def _summary(main: NativeOwners | None, size: int, is_fragmented: bool) -> str:
    if main:
        fate = "were dropped without end(), and have" if main.is_dropped else "have"
        return f"{counted(main.objects, f'{main.owner_class} object')} {fate} about {size_text(size)} of native memory"
    summary = f"malloc has {size_text(size)} more than the JVM and its direct buffers explain"
    return f"{summary}, most of it freed and not given back" if is_fragmented else summary


def _evidence(process: Footprint, use: MallocUse | None, owners: Sequence[NativeOwners]) -> Iterator[Measure]:
    if process.resident:
        yield Measure(process.resident, "byte", "is resident")
    if process.counted:
        yield Measure(process.counted, "byte", "is in use in the heap, metaspace, code cache and direct buffers")
    if process.malloc:
        free = f", of which {size_text(use.free)} is free" if use else ""
        yield Measure(process.malloc, "byte", f"is with malloc, in {counted(process.arenas or 1, 'arena')}{free}")
    if use and 4 * use.blocks * use.block_size >= (process.malloc or 0):
        yield Measure(use.blocks, "block", f"of {size_text(use.block_size)} each are in use")
    for group in owners:
        if 16 * group.bytes >= NOTABLE:
            state = "dropped" if group.is_dropped else "live"
            yield Measure(group.bytes, "byte", f"belongs to {group.objects:,} {state} {group.owner_class} objects")


def _remedy(main: NativeOwners | None, is_fragmented: bool, has_walked: bool) -> str:
    if main and main.is_dropped:
        return (
            "Close each zip or gzip stream, and call end() on a Deflater or an Inflater that you made; finish() is not "
            "enough. Otherwise only a collection frees the memory, and these small objects do not bring one about."
        )
    if main:
        return "Call end() on each, or close its stream, when its work ends; or bound their number."
    if is_fragmented:
        return "Set MALLOC_ARENA_MAX=2, or trim the C heap: 'jcmd PID System.trim_native_heap' on HotSpot."
    first = "" if has_walked else "'!analyze --heap' looks for Java objects that own it. "
    return (
        f"{first}Look at Unsafe.allocateMemory, arenas that are not closed, and native libraries. "
        "-XX:NativeMemoryTracking=summary shows the first two, and a malloc profiler the last."
    )
