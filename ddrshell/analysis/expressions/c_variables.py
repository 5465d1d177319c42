"""Where C variables meet the Java model: the objects, text and names that they lead to."""

from ddrshell.layout import conventions
from ddrshell.layout.variables import Variable
from ddrshell.model.objects import JavaObject, Slot
from ddrshell.model.signatures import modified_utf8
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError

REFERENCES = ("object", "compressed", "handle")
MAX_TEXT = 1 << 16


def structure_at(vm: Vm, word: str, address: int) -> Variable:
    shapes = vm.shapes
    name = shapes.require(word)
    return Variable(shapes, shapes.structure(name) if vm.types.fields(name) else shapes.of(name), address)


def object_in(vm: Vm, variable: Variable) -> JavaObject | None:
    """Return the object that a variable refers to, or None for null. Raise Damaged if it holds something else."""
    word = variable.stored()
    if word and variable.shape.kind == "compressed":
        word = vm.objects.reference_at(Slot(variable.address, "Ljava/lang/Object;"))
    elif word and variable.shape.kind == "handle":
        word = vm.memory.u64(word)
    return vm.objects.identify(word) if word else None


def expanded(vm: Vm, reference: int) -> JavaObject | None:
    """Return the object behind a reference as a field holds it, even if that number is another object's address."""
    size, base, shift, *_ = vm.heap_shape.reference_format()
    if reference >> (8 * size):
        raise ShellError(f"{reference:#x} is too large for a compressed reference")
    return vm.objects.identify(base + (reference << shift) if size == 4 else reference) if reference else None


def class_in(vm: Vm, header: Variable) -> Variable:
    """Return the class that a field of an object's header names, however it is packed."""
    java_class = vm.objects.class_of(header.address - (header.field.offset if header.field else 0))
    return structure_at(vm, vm.class_type, java_class.address)


def text_at(variable: Variable) -> str | None:
    """Return the text of a J9UTF8 or a Symbol, or the C string that starts at a character."""
    types, name = variable.shapes.types, variable.shape.name
    if name in conventions.TEXTS:
        length, start = conventions.TEXTS[name]
        view = types.view(name, variable.address)
        address = view.address_of(start) if view.has(start) else view.address_of(length) + 2
        return modified_utf8(types.memory.read(address, view[length]))
    if name not in conventions.CHARACTERS:
        return None
    text = types.memory.c_string(variable.address, MAX_TEXT)
    reads_well = len(text) > 1 and text.isprintable() and "\\x" not in text
    return text if name == "char" or reads_well else None


def name_of(vm: Vm, variable: Variable) -> str | None:
    """Return the name of a class, a method, a thread or a monitor, or None if none can be read there."""
    try:
        if variable.shape.name == vm.method_type:
            return vm.classes.method_at(variable.address).full_name
        if any(ctype.name == vm.class_type for ctype in vm.types.lineage(variable.shape.name)):
            return vm.classes.at(variable.address).name
        path = conventions.NAME_PATHS.get(variable.shape.name, ())
        for step in path:
            variable = variable.member(step).target()
            if not variable.address:
                return None
        return text_at(variable) if path else None
    except ShellError:
        return None
