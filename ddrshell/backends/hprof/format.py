"""The records of an HPROF file. Its numbers are big-endian.

Source: services/heapDumper.cpp, JDK 5 to 28.
"""

import struct
from collections.abc import Iterator

from ddrshell.target.containers.contents import Content

HEADER = struct.Struct(">18sxIQ")  # the version, the size of an id, and the time
LENGTH = struct.Struct(">I")
RECORD = struct.Struct(">B4xI")  # its tag and its length
VERSIONS = (b"JAVA PROFILE 1.0.1", b"JAVA PROFILE 1.0.2")
ANDROID = b"JAVA PROFILE 1.0.3"

STRING, LOAD_CLASS, FRAME, TRACE, HEAP, SEGMENT, END = 0x01, 0x02, 0x04, 0x05, 0x0C, 0x1C, 0x2C
# Only -agentlib:hprof writes these (demo/jvmti/hprof/hprof_io.c, JDK 5 to 8). Its files start with its settings.
SETTINGS = 0x0E
OF_THE_AGENT = (0x03, 0x06, 0x07, 0x0A, 0x0B, 0x0D, SETTINGS)
RECORD_HEADER = 9  # a tag, a time and a length

# Inside a HEAP or a SEGMENT.
JNI_GLOBAL, JNI_LOCAL, JAVA_FRAME, NATIVE_STACK, STICKY_CLASS, THREAD_BLOCK, MONITOR, THREAD = range(1, 9)
UNKNOWN_ROOT = 0xFF
CLASS_DUMP, INSTANCE, OBJECT_ARRAY, PRIMITIVE_ARRAY = range(0x20, 0x24)
ARRAY_RECORD_HEADER = 25  # at most

OBJECT = 2
SIGNATURES = {OBJECT: "L", 4: "Z", 5: "C", 6: "F", 7: "D", 8: "B", 9: "S", 10: "I", 11: "J"}
FIRST_PRIMITIVE, LAST_PRIMITIVE = 4, 11
NATIVE_LINE = -3
MAX_LENGTH = 0xFFFF_FFFF  # of a record; a longer array is cut to fit
FIRST_FLATTENED = 1  # JDK 28 numbers flattened values from here, and skips the numbers that could be addresses.


def records(file: Content, position: int) -> Iterator[tuple[int, int, int]]:
    """Yield the tag, the start and the end of each record from this position, up to the first that is not whole."""
    while position + RECORD_HEADER <= len(file):
        tag, length = RECORD.unpack(file[position : position + RECORD_HEADER])
        end = position + RECORD_HEADER + length
        if end > len(file) or not tag:
            return
        yield tag, position, end
        position = end
