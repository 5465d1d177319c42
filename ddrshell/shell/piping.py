"""Which of a record's addresses goes to the next command of a pipeline."""

from collections.abc import Iterable
from typing import Any

from ddrshell.analysis.expressions.crash_log_values import SLOT_MARK, StoredWord
from ddrshell.analysis.expressions.values import Value
from ddrshell.api.records import Pointer, Record
from ddrshell.model.classes import JavaClass, Namesakes
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, RunningThreads
from ddrshell.plumbing.errors import ShellError

ANY_ADDRESS = ("address", "object")
CLASS_KINDS = ("class", "class_count", "class_change")
# By the type of the receiving parameter: the fields to take, the best first.
PREFERRED: dict[Any, tuple[str, ...]] = {
    JavaObject: ("object", "owner", "address"),  # A native block's owner is its direct buffer.
    Value: ("object", "address"),
    StoredWord: ("object", "address"),
    JavaThread: ("thread", *ANY_ADDRESS),
    RunningThreads: ("thread", *ANY_ADDRESS),
    JavaClass: (*ANY_ADDRESS, "class"),
    Namesakes: (*ANY_ADDRESS, "class"),
}


def piped_address(record: Record, wanted: Any) -> int | None:
    """Return the address in a record that suits a parameter of the type `wanted`, or None if it has none."""
    for name in PREFERRED.get(wanted, ANY_ADDRESS):
        value = record.fields.get(name)
        if isinstance(value, JavaThread):  # A thread dump may give only its ids.
            return value.handle
        if isinstance(value, Pointer | JavaObject | JavaClass):
            return value.address
    return record.fields.get("id") if wanted in (JavaThread, RunningThreads) else None


def piped_argument(record: Record, wanted: Any, address: int) -> str:
    """Return the address as it would be typed. For a broken reference, that is the slot which holds it."""
    if wanted is StoredWord and record.kind == "heap_fault" and record.fields["slot"]:
        return f"{SLOT_MARK}{address:#x}"
    if wanted is RunningThreads:  # The record is about one thread, and "#" keeps its virtual thread out.
        return f"#{address:#x}"
    return hex(address)


def gathered_arguments(records: Iterable[Record], command: str) -> list[str]:
    """Return a word for each record's object. A record about a class stands for its own instances."""
    words, kinds = [], set()
    for record in records:
        if record.kind in CLASS_KINDS:
            named = record.fields["class"]
            words.append(f"exact.{named.name if isinstance(named, JavaClass) else named}")
        elif (address := piped_address(record, Value)) is not None:
            words.append(hex(address))
        elif record.is_result:
            kinds.add(record.kind)
    if words:
        return words
    if kinds:
        raise ShellError(f"the {', '.join(sorted(kinds))} records have no address to give to {command}")
    raise ShellError(f"no record reached {command}")
