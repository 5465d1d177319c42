"""Facts about classes, objects and flags that vmStructs leaves out, each with what confirms it on a dump."""

from ddrshell.dump.memory import WORD
from ddrshell.errors import Damaged
from ddrshell.layout.table import Types

# JVMFlag::FlagType, a number since JDK 16. A flag whose number is not here is reported as damaged.
FLAG_TYPES = ("bool", "int", "uint", "intx", "uintx", "uint64_t", "size_t", "double", "ccstr", "ccstrlist")
# JDK 16 and later export this order as JVMFlagOrigin, and earlier releases have the same.
FLAG_ORIGINS = (
    *("default", "command line", "environment", "config file", "management"),
    *("ergonomic", "attach", "internal", "jimage"),
)
FLAG_ORIGIN_MASK = 0xF

# JDK 11 to 20 export this as JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE. With it, the fields fill their array exactly.
FIELD_HAS_GENERIC_SIGNATURE = 0x800

# BasicType. These numbers are the operands of the newarray bytecode, so the JVM specification fixes them.
PRIMITIVE_TYPES = dict(enumerate("ZCFDBSIJ", 4))

SELF_FORWARDED = 0b100  # Since JDK 24; before that, such an object's mark points to the object itself.


def feature_release(types: Types) -> int:
    """8, 11, 17, ... Only for a change of format that left no trace in vmStructs."""
    version = types.view("Abstract_VM_Version")
    # Up to JDK 8, HotSpot had version numbers of its own.
    return version["_vm_major_version"] if version.has("_vm_security_version") else 8


def streams_exclude_zero(types: Types) -> bool:
    """Whether compressed integers are written without zero bytes."""
    return feature_release(types) >= 20


def next_link_offset(types: Types) -> int:
    """JDK 8 does not export Klass::_next_link. It is the one word between two fields that it does export."""
    if types.has("Klass", "_next_link"):
        return types.offset("Klass", "_next_link")
    offset = types.offset("Klass", "_next_sibling") + WORD
    if types.offset("InstanceKlass", "_class_loader_data") != offset + WORD:
        raise Damaged("Klass has no room for a link to the next class of its loader")
    return offset


def loader_classes_offset(types: Types, boot_loader_data: int) -> int:
    """JDK 8 does not export ClassLoaderData::_klasses. It is the word that leads to a class that points back."""
    memory, back = types.memory, types.offset("InstanceKlass", "_class_loader_data")
    for index, word in enumerate(memory.words(boot_loader_data, types.size("ClassLoaderData") // WORD)):
        if memory.readable(word + back, WORD) and memory.u64(word + back) == boot_loader_data:
            return index * WORD
    raise Damaged(f"the boot loader's data at {boot_loader_data:#x} leads to no class", boot_loader_data)


def stack_chunk_words(stack_words: int, reference_size: int) -> int:
    """What follows a stack chunk's fields: the stack, then a bitmap with a bit for each place a reference can be."""
    bits = stack_words * WORD // reference_size
    return stack_words + (bits + 63) // 64
