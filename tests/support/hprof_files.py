"""HPROF files of small programs, by each writer; and a walk over a file's records, to change them as other tools do."""

import shutil
import struct
import subprocess
from pathlib import Path

from support.cores import captured, compiled, java_home, missing, recipe
from support.programs import PATIENCE, debian_jar

GAPS = Path(__file__).parents[1] / "hprof" / "Gaps.java"
ON_ERROR = "-XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=error.hprof"
# With the JDK's folder and the process's id.
WRITERS = {
    "live": "{0}/bin/jcmd {1} GC.heap_dump live.hprof",
    "all": "{0}/bin/jcmd {1} GC.heap_dump -all all.hprof",
    "jhsdb": "{0}/bin/jhsdb jmap --binaryheap --pid {1} --dumpfile jhsdb.hprof",
    "jhsdb-gz": "{0}/bin/jhsdb jmap --binaryheap --pid {1} --dumpfile jhsdb-gz.hprof --gz 1",
}
SIZES = {2: 8, 4: 1, 5: 2, 6: 4, 7: 8, 8: 1, 9: 2, 10: 4, 11: 8}
ROOT_LENGTHS = {0xFF: 9, 1: 17, 2: 17, 3: 17, 4: 13, 5: 9, 6: 13, 7: 9, 8: 17}
SEGMENT, CLASS, INSTANCE, OBJECT_ARRAY, PRIMITIVE_ARRAY = 0x1C, 0x20, 0x21, 0x22, 0x23


def dumped(jdk, state, *writers, options="", source=GAPS, compiling=""):
    """Return a folder with NAME.hprof for each writer, and error.hprof if the program ran out of memory."""
    home = jdk if isinstance(jdk, Path) else java_home(jdk)
    path = f"app:{debian_jar('postgresql')}"

    def capture(folder):
        shutil.copytree(compiled(home, [source], *compiling.split()), folder / "app", dirs_exist_ok=True)
        for old in folder.glob("*.hprof"):
            old.unlink()
        flags = f"-Xmx64m -XX:+UseG1GC {ON_ERROR} {options}".split()
        command = [home / "bin/java", *flags, "-cp", path, source.stem, state]
        with subprocess.Popen(command, cwd=folder, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as jvm:
            is_ready = b"ready\n" in jvm.stdout
            assert is_ready or not writers
            for writer in writers:
                words = [word.format(home, jvm.pid) for word in WRITERS[writer].split()]
                done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)
                if not any(file.stat().st_size for file in folder.glob(f"{writer}.hprof")):
                    missing(f"{words[0]} wrote no file: {done.stdout[-300:]}{done.stderr[-300:]}")

    return captured(f"{source.stem}-{state}-{recipe(home, [source], state, writers, options)}", capture)


def top_records(data):
    """Yield the tag, the start and the end of each record."""
    position = 31
    while position < len(data):
        end = position + 9 + int.from_bytes(data[position + 5 : position + 9], "big")
        yield data[position], position, end
        position = end


def rewritten(data, change):
    """Return a file with ids of 8 bytes, in which `change(record)` has replaced each record inside the heap."""
    parts = [data[:31]]
    for tag, start, end in top_records(data):
        body, position = [], start + 9
        while tag == SEGMENT and position < end:
            length = _length(data, position)
            body.append(change(data[position : position + length]))
            position += length
        parts += [struct.pack(">BII", tag, 0, sum(map(len, body))), *body] if tag == SEGMENT else [data[start:end]]
    return b"".join(parts)


def class_members(data, at=0):
    """Yield the position and the type of each static value in a class's record, and last its end."""
    position = at + 69  # The JVM writes no constants.
    for _ in range(int.from_bytes(data[position - 2 : position], "big")):
        yield position + 9, data[position + 8]
        position += 9 + SIZES[data[position + 8]]
    yield position + 2 + 9 * int.from_bytes(data[position : position + 2], "big"), None


def _length(data, at):
    tag = data[at]
    if tag == CLASS:
        return list(class_members(data, at))[-1][0] - at
    if tag == INSTANCE:
        return 25 + struct.unpack_from(">I", data, at + 21)[0]
    if tag in (OBJECT_ARRAY, PRIMITIVE_ARRAY):
        (count,) = struct.unpack_from(">I", data, at + 13)
        return 25 + 8 * count if tag == OBJECT_ARRAY else 18 + SIZES[data[at + 17]] * count
    return ROOT_LENGTHS[tag]
