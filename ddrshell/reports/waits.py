"""How a wait for a lock reads."""

from ddrshell.describe import object_text, thread_link, thread_text
from ddrshell.jvm.locking import Locking
from ddrshell.jvm.locks import Wait
from ddrshell.jvm.objects import JavaObject


def wait_lines(locking: Locking, wait: Wait, indent: str) -> list[str]:
    lines = [f"{indent}{wait.relation} on {object_text(JavaObject(locking.vm.objects, wait.object))}"]
    owner, lost = locking.ownership(wait)
    if owner or lost:
        lines.append(f"{indent}  held by " + (f"{thread_text(owner)}  {thread_link(owner)}" if owner else str(lost)))
    return lines
