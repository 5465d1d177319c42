from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.analysis.expressions.lookup import no_such_class
from ddrshell.api import Fields, Pointer, Record, Service, Session, counted, heading, labelled, matcher, note, record
from ddrshell.api.c_structures import type_command
from ddrshell.layout.types import Struct
from ddrshell.model.class_files import ClassFile, ClassHeader, DeclaredMethod, MadeByVm
from ddrshell.model.classes import ABSTRACT, INTERFACE, NATIVE
from ddrshell.model.signatures import PRIMITIVES, type_name

from ._bytecodes import COLUMNS, bytecode_records
from ._modifiers import COMMON, OF_FIELDS, OF_METHODS, modifier_words


class ClassFileFields(Fields, kind="class_file"):
    address: Pointer  # of the J9ROMClass or the InstanceKlass
    name: str
    superclass: str | None
    interfaces: list[str]
    modifiers: list[str]
    version: str
    source_file: str | None
    size: int | None
    shared: bool | None
    details: dict[str, str]


class DeclaredFieldFields(Fields, kind="declared_field"):
    name: str
    signature: str
    modifiers: list[str]


class DeclaredMethodFields(Fields, kind="declared_method"):
    address: Pointer  # of the J9ROMMethod or the Method
    method: str
    signature: str
    modifiers: list[str]
    max_stack: int
    max_locals: int


class HandlerFields(Fields, kind="handler"):
    method: str
    start: int
    end: int
    target: int
    catches: str | None


class VariableFields(Fields, kind="variable"):
    method: str
    name: str
    signature: str
    slot: int
    start: int
    end: int


def run(
    session: Session,
    class_: Annotated[str, "a name, in which * is a wildcard; or the address of a class, a ROM class or an object"],
    *,
    brief: Annotated[bool, "without fields and methods"] = False,
) -> Iterator[Record]:
    """Show a class as it was defined, with the code of all its methods.

    On OpenJ9 that is the ROM class. One in the shared class cache need not be loaded: its address shows it, and so
    does a name that no loaded class has. Annotations and stack maps are not shown.

    Example:
        !classfile java.lang.Runtime
        !classfile java.util.*Map --brief
    """
    session.require(Service.CODE)
    try:
        definitions = _definitions(session, class_)
    except MadeByVm as error:  # Any list of classes that is piped in has arrays.
        yield note(f"{error}.")
        return
    for number, definition in enumerate(definitions):
        with session.problems.guard(f"the definition of {class_}"):
            header = definition.header()
            if number:
                yield heading()
            yield _header_record(session, header)
            if not brief:
                yield from _members(session, definition, header.name)


def _definitions(session: Session, word: str) -> Sequence[ClassFile]:
    class_files, classes = session.vm.class_files, session.classes(word)
    if "*" in word:
        is_wanted = matcher(word.replace("/", "."), whole=True)
        named = (each for each in session.classes() if is_wanted(each.name.replace("/", ".")))
        classes = sorted((each for each in named if not each.is_array), key=lambda each: each.name)
        classes = [each for each in classes if each.name not in PRIMITIVES.values()]
    if classes:
        definitions = []
        for each in classes:
            with session.problems.guard(f"the class {each.name}"):
                definitions.append(class_files.of(each))
        return definitions
    if not word[:1].isdigit() and "(" not in word:
        if unloaded := list(class_files.matching(matcher(word.replace("/", "."), whole=True))):
            return unloaded
        if "*" in word:
            raise no_such_class(session.vm, [word])
    value = session.evaluate(word)
    apart = class_files.at(value.as_address()) if type(value.content) is int else None
    return [apart or class_files.of(value.as_class(session.vm))]


def _link(session: Session, structure: Struct) -> Pointer:
    return Pointer(structure.address, type_command(session, structure.type))


def _header_record(session: Session, header: ClassHeader) -> Record:
    is_interface = bool(header.modifiers & INTERFACE)
    fields = ClassFileFields(
        address=_link(session, header.structure),
        name=header.name,
        superclass=header.superclass,
        interfaces=list(header.interfaces),
        modifiers=modifier_words(header.modifiers & ~ABSTRACT if is_interface else header.modifiers, COMMON),
        version="{}.{}".format(*header.version),
        source_file=header.source_file,
        size=header.size,
        shared=header.is_shared,
        details=dict(header.details),
    )
    size = header.size and counted(header.size, "byte") + (", in the shared class cache" if header.is_shared else "")
    facts = [
        ("extends", None if is_interface else header.superclass),
        ("extends" if is_interface else "implements", ", ".join(header.interfaces) or None),
        ("version", fields.version),
        ("source", header.source_file),
        ("size", size),
        *header.details.items(),
    ]
    title = " ".join([*fields.modifiers, "interface" if is_interface else "class", header.name])
    return record(fields, [f"{title}  {fields.address}", *labelled(facts)])


def _members(session: Session, definition: ClassFile, owner: str) -> Iterator[Record]:
    with session.problems.guard(f"the fields of {owner}"):
        for number, (name, signature, modifiers) in enumerate(definition.fields()):
            if not number:
                yield heading()
            words = modifier_words(modifiers, OF_FIELDS)
            fields = DeclaredFieldFields(name=name, signature=signature, modifiers=words)
            yield record(fields, "  " + " ".join([*words, type_name(signature), name]))
    with session.problems.guard(f"the methods of {owner}"):
        for declared in definition.methods():
            yield heading()
            yield from _method(session, declared, f"{owner}.{declared.method.name}")


def _method(session: Session, declared: DeclaredMethod, name: str) -> Iterator[Record]:
    method = declared.method
    fields = DeclaredMethodFields(
        address=_link(session, declared.structure),
        method=name,
        signature=method.signature,
        modifiers=modifier_words(method.modifiers, OF_METHODS),
        max_stack=declared.max_stack,
        max_locals=declared.max_locals,
    )
    title = f"  {' '.join([*fields.modifiers, method.name])}{method.signature}"
    if method.modifiers & (NATIVE | ABSTRACT):
        yield record(fields, [title, f"    {fields.address}"])
        return
    yield record(
        fields, [title, f"    stack {fields.max_stack}, locals {fields.max_locals}  {fields.address}", COLUMNS]
    )
    with session.problems.guard(f"the bytecodes of {name}"):
        yield from bytecode_records(name, method, declared.bytecodes)
    with session.problems.guard(f"the exception table of {name}"):
        for start, end, target, catches in declared.handlers:
            handler = HandlerFields(method=name, start=start, end=end, target=target, catches=catches)
            yield record(handler, f"    from {start} to {end}, {catches or 'anything'} is caught at {target}")
    with session.problems.guard(f"the variables of {name}"):
        for local, signature, slot, start, end in method.local_variables():
            variable = VariableFields(method=name, name=local, signature=signature, slot=slot, start=start, end=end)
            yield record(variable, f"    from {start} to {end}, local {slot} is {type_name(signature)} {local}")
