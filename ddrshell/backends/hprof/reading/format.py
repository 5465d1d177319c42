"""The records of an HPROF file. Its numbers are big-endian.

Source: services/heapDumper.cpp, JDK 5 to 25.
"""

STRING, LOAD_CLASS, FRAME, TRACE, HEAP, SEGMENT, END = 0x01, 0x02, 0x04, 0x05, 0x0C, 0x1C, 0x2C
OF_THE_PROFILER = (0x03, 0x06, 0x07, 0x0A, 0x0B, 0x0D, 0x0E)
RECORD_HEADER = 9  # a tag, a time and a length

# Inside a HEAP or a SEGMENT.
JNI_GLOBAL, JNI_LOCAL, JAVA_FRAME, NATIVE_STACK, STICKY_CLASS, THREAD_BLOCK, MONITOR, THREAD = range(1, 9)
UNKNOWN_ROOT = 0xFF
CLASS_DUMP, INSTANCE, OBJECT_ARRAY, PRIMITIVE_ARRAY = range(0x20, 0x24)

OBJECT = 2
SIGNATURES = {OBJECT: "L", 4: "Z", 5: "C", 6: "F", 7: "D", 8: "B", 9: "S", 10: "I", 11: "J"}
FIRST_PRIMITIVE, LAST_PRIMITIVE = 4, 11
NATIVE_LINE = -3
