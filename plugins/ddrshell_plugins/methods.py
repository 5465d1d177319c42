from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Service, Session, matcher, note, record
from ddrshell.internal import spelt_out


class MethodFields(Fields, kind="method"):
    method: str
    signature: str
    address: Pointer


def run(
    session: Session, pattern: Annotated[str, "NAME or CLASS.NAME, then a signature if you like; * is a wildcard"]
) -> Iterator[Record]:
    """Find methods by name, in every loaded class.

    Example:
        !methods java.lang.Thread.sleep*
        !methods java/lang/Object.wait(J)V
        !methods finalize
    """
    qualified, bracket, signature = pattern.partition("(")
    class_pattern, _, name = qualified.rpartition(".")
    named, signed = matcher(name, whole=True), matcher(f"({signature}*" if bracket else "*")
    by_name, command = session.require(Service.DECLARATIONS).by_name(), f"!{session.vm.method_type.lower()}"
    in_class = matcher(spelt_out(class_pattern.replace("/", "."), by_name, whole=True) or "*", whole=True)
    shown = 0
    for owner in (owner for class_name in sorted(filter(in_class, by_name)) for owner in by_name[class_name]):
        with session.problems.guard(f"the methods of {owner.name}"):
            for method in owner.methods:
                if named(method.name) and signed(method.signature):
                    shown += 1
                    link = Pointer(method.address, command)
                    fields = MethodFields(method=method.full_name, signature=method.signature, address=link)
                    yield record(fields, f"{method.full_name}{method.signature}  {link}")
    if not shown:
        yield note(f"No method matches{session.problems.among('classes')}.")
