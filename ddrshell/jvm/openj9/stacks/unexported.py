"""Facts about x86-64 stacks and compiled code that the DDR blob does not carry.

Those that place a frame are confirmed as the walk goes: the next return address must lie in compiled
code or be one of the VM's returns to the interpreter, and a stack's last frame must touch its end.
"""

POINTER_TAGS = 3  # The low bits of a saved frame pointer hold flags.

# A code cache's hash table has a bucket for each 512 bytes. Confirmed: the body found must contain the address.
BUCKET_SHIFT = 9
LAST_IN_BUCKET = 1
UNLOADED_METHOD = (1 << 64) - 1  # in an inlined call site whose class is gone, or that AOT code could not link
HAS_MONITOR_MAP = 0x80  # in the last byte of a GC map

# Words that the glue between compiled code and a resolve helper pushes, by the kind of resolve frame.
ARGUMENT_REGISTERS = 4
RESOLVE_PUSHES = {
    "DATA_RESOLVE": 35,
    "STATIC_METHOD_RESOLVE": 1,
    "SPECIAL_METHOD_RESOLVE": 1,
    "VIRTUAL_METHOD_RESOLVE": ARGUMENT_REGISTERS + 2,
    "INTERFACE_METHOD_RESOLVE": ARGUMENT_REGISTERS + 2,
    "LOOKUP_RESOLVE": ARGUMENT_REGISTERS + 2,
    "RECOMPILATION_RESOLVE": ARGUMENT_REGISTERS + 9,
    "INDUCE_OSR_RESOLVE": 0,
}
WORDS_BEFORE_DATA_RESOLVE_REGISTERS = 16

# In the order of a register map's bits, which is that of the VM's register save areas.
REGISTERS = ("rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", *(f"r{number}" for number in range(8, 16)))


# A prologue builds its frame with one `sub rsp, SIZE`. Confirmed: SIZE is the metadata's frame size.
SUB_RSP_BYTE, SUB_RSP_DWORD, RET = b"\x48\x83\xec", b"\x48\x81\xec", 0xC3
MAX_PROLOGUE = 512

# OMR_VMThread.vmState while a thread runs Java code: the major part is 0 or J9VMSTATE_INTERPRETER.
LAST_JAVA_VM_STATE = 0x1FFFF
