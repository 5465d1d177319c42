"""What is typed in each case. A command that has no entry is run as its first example."""

SPECIMEN = "scenario.Stage.specimen"
# {object}, {block}, {thread} and {pc} are addresses that the healthy core gave.
ALWAYS = {
    "!bytecodes": ["!bytecodes scenario.Locks.rest", "!bytecodes scenario.Specimen.describe"],
    "!classes": ["!classes java.util.*Map"],
    "!classloaders": ["!classloaders", "!classloaders --group"],
    "!classinfo": ["!classinfo scenario.Specimen"],
    "!disassemble": ["!disassemble {pc} --limit 12", "!disassemble scenario.Locks.hotOuter --limit 40"],
    "!dominators": ["!dominators", f"!dominators {SPECIMEN} --classes", "!dominators --by loader"],
    "!elementinfo": [
        "!elementinfo --reach {object}",
        "!elementinfo scenario.Locks.contended",
        f"!elementinfo {SPECIMEN}.huge",
        f"!elementinfo {SPECIMEN}.inner",
    ],
    "!find": ["!find --pointer {object} --from {object}-0x8000 --to {object}+0x8000"],
    "!findallcallsites": ["!findallcallsites"],
    "!findcallsite": ["!findcallsite unsafe"],
    "!findheader": ["!findheader {block}+16"],
    "!flags": ["!flags"],
    "!heap": ["!heap --regions"],
    "!histogram": ["!histogram --all", "!histogram --live --by loader", "!histogram --retained --by jar"],
    "!instances": ["!instances java.lang.Thread --where tid>=5", "!instances scenario.Specimen --live"],
    "!keepers": ["!keepers byte[]"],
    "!memtag": ["!memtag {block}", "!memtag --corrupt"],
    "!methods": ["!methods scenario.Locks.*"],
    "!modules": ["!modules libjava"],
    "!nativestack": ["!nativestack", "!nativestack jni-holder"],
    "!note": ["!note {object} is the specimen", "!note", "!note --remove 1"],
    "!owners": ["!owners --retained", "!owners --paths"],
    "!print": [f"!print {SPECIMEN}{part}" for part in (".list", ".map", ".wide", ".grid", ".colour", ".boxedDouble")],
    "!attach": ["!attach {core}"],
    "!referrers": ["!referrers {object}"],
    "!rootpath": [f"!rootpath {SPECIMEN}.inner"],
    "!roots": ["!roots", "!roots --thread holder"],
    "!restore": ["!snapshot before", "!restore before"],
    "!set": ["!set ({object}).count 7", "!changes"],
    "!sql": [
        "!sql SELECT s.*, map['a'], colour._text, list[0] FROM \"scenario.Specimen\" s",
    ],
    "!stack": ["!stack --all"],
    "!stackslots": ["!stackslots holder", "!stackslots hot-holder"],
    "!strings": ["!strings --duplicates"],
    "!struct": ["!struct --as {thread_type} {thread}"],
    "!sym": ["!sym {pc}"],
    "!threadmemory": ["!threadmemory", "!threadmemory --by frame", "!threadmemory --by threadlocal"],
    "!threadmonitors": ["!threadmonitors", "!threadmonitors jni-holder --records"],
    "!undo": ["!undo"],
    "!threads": ["!threads"],
    "!type": ["!type {thread_type}"],
    "!waste": ["!waste --each"],
    "!whatis": ["!whatis {object}+8", "!whatis {thread}", "!whatis {pc}", "!whatis {block}"],
    "!zaddr": [f"!zaddr {SPECIMEN}", f"!zaddr {SPECIMEN}.inner"],
    "help": ["help {thread_type}"],
    "source": ["source /dev/null"],
    "grep": ["!threads | grep ring"],
    "head": ["!threads | head 2 | !stack"],
    "tail": ["!threads | tail 2"],
    "sort": ["!threads | sort name"],
    "count": ["!classloaders | count"],
}
# These read or write all of a core, so only some cases run them.
COSTLY = {
    "!analyze": ["!analyze --heap --report report.html"],
    "!classes": ["!classes --duplicates"],
    "!classloaders": ["!classloaders --group --heap"],
    "!sql": [
        "!sql SELECT count(key._text), count(value._class), max(position) FROM entries",
        "!sql SELECT sum(size), sum(capacity), (SELECT count(field) FROM refs) FROM collections",
        "!sql FROM locks JOIN frames USING (thread) JOIN threads ON thread = _address LIMIT 5",
    ],
    "!export": ["!export everything java.lang.Thread"],
    "!find": ["!find java.home"],
    "!heapdump": ["!heapdump heap.hprof"],
    "!monitors": ["!monitors --all"],
    "!nativestack": ["!nativestack --all"],
    "!pack": ["!pack case.tar.zst"],
    "!rootpath": ["!rootpath --merge scenario.Order"],
    "!threadmonitors": ["!threadmonitors --all-locks"],
    "open": ["open '{core}'"],
}
LAST = ("!set", "!restore", "!undo", "open")  # They drop all that the session has worked out.
ONLY_COSTLY = {"!export", "!heapdump", "!pack", "open"}


def lines_of(command, costly):
    examples = [line for line in command.examples if command.name in line.split()]
    usual = [] if command.name in ONLY_COSTLY else ALWAYS.get(command.name, examples[:1])
    return usual + COSTLY.get(command.name, []) * costly


def lines(registry, costly):
    ordered = sorted(registry, key=lambda command: command.name in LAST)
    return [line for command in ordered for line in lines_of(command, costly)]


def places(session, truth):
    """What fills the gaps in the lines."""
    vm = session.vm
    thread = next(thread for thread in vm.threads.platform() if thread.name == "hot-holder")
    compiled = (frame.pc for frame in vm.threads.frames(thread) if frame.kind == "compiled" and frame.pc)
    return {
        "object": hex(session.evaluate(SPECIMEN).as_address()),
        "block": truth["native_blocks"][0]["address"],
        "thread": hex(thread.address),
        "thread_type": vm.thread_type,
        "pc": hex(next(compiled, 0) or next(iter(session.core.threads.values())).registers.pc),
        "core": session.path,
    }
