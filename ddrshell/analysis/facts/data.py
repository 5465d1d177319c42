"""The program's data as a type: thread names, strings, messages, URLs and SQL."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ddrshell.javalib.summaries import summary
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.text import quoted

WITHHELD = "(withheld)"


@dataclass(frozen=True)
class Data:
    """Text that has the program's data in it. It prints as its stand-in, so only who asks for `text` can show it.

    Internal, and may change: dump_line.
    """

    text: str = field(repr=False)
    stand_in: str | None = None  # what can be said without the data
    dump_line: int | None = field(default=None, compare=False)  # where a text file has what it is about

    def __str__(self) -> str:
        return self.stand_in or WITHHELD


def sentence(template: str, *values: object) -> Data:
    """Return a template of `str.format`, filled once with the text of each Data and once with its stand-in."""
    shown = (value.text if isinstance(value, Data) else value for value in values)
    line = next((value.dump_line for value in values if isinstance(value, Data) and value.dump_line), None)
    return Data(template.format(*shown), template.format(*values), line)


def thread_data(thread: JavaThread) -> Data:
    """Return a thread's quoted name. Servers put users and URLs in those."""
    stand_in = f"thread #{thread.java_id}" if thread.java_id else f"thread {thread.handle:#x}"
    return Data(quoted(thread.name), stand_in, thread.dump_line)


def threads_data(threads: Sequence[JavaThread], shown: int = 3) -> Data:
    """Return the first few threads and the number of the others, as in '"a", "b" and 7 more'."""
    names: list[object] = list(map(thread_data, threads[:shown]))
    if len(threads) > shown:
        names.append(f"{len(threads) - shown:,} more")
    return sentence(" and ".join(", ".join(["{}"] * len(names)).rsplit(", ", 1)), *names)


def object_data(instance: JavaObject) -> Data:
    """Return what an object is, in a few words. Damage is said, and not raised."""
    if isinstance(instance, NamedObject):
        return Data(instance.class_name, instance.class_name)
    text = summary(instance)
    try:
        return Data(text, text if instance.java_class.is_array or instance.mirrored_class else instance.class_name)
    except Damaged:
        return Data(text, f"<no object at {instance.address:#x}>")
