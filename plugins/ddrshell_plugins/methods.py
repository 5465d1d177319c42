from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Pointer, Record, Session, matcher, note, record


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
    in_class = matcher(class_pattern.replace("/", ".") or "*", whole=True)
    named, signed = matcher(name, whole=True), matcher(f"({signature}*" if bracket else "*")
    command = f"!{session.vm.method_type.lower()}"
    shown = 0
    for class_name, classes in sorted(session.vm.classes.by_name().items()):
        for owner in classes if in_class(class_name) else ():
            with session.problems.guard(f"the methods of {class_name}"):
                for method in owner.methods:
                    if named(method.name) and signed(method.signature):
                        shown += 1
                        link = Pointer(method.address, command)
                        line = f"{method.full_name}{method.signature}  {link}"
                        yield record(
                            MethodFields(method=method.full_name, signature=method.signature, address=link), line
                        )
    if not shown:
        yield note(f"No method matches{session.problems.among('classes')}.")
