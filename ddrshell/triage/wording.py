"""The one way in which a program's own data enters a report, so that it can be left out."""

from typing import NamedTuple

from ddrshell.describe import summary
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import JavaThread
from ddrshell.text import quoted


class Wording(NamedTuple):
    with_data: bool = True

    def name(self, thread: JavaThread) -> str:
        """A thread's name is a heap string too, and servers put users and URLs in it."""
        if self.with_data:
            return thread.name
        return f"thread #{thread.java_id}" if thread.java_id else f"thread {thread.address:#x}"

    def thread(self, thread: JavaThread) -> str:
        return quoted(thread.name) if self.with_data else self.name(thread)

    def object(self, found: JavaObject) -> str:
        if self.with_data or found.java_class.is_array or found.mirrored_class:
            return summary(found)
        return found.java_class.name

    def data(self, text: str | None) -> str | None:
        return text if self.with_data else None
