"""Tells the frames that say what a thread is doing from those that only say how it waits."""

from collections.abc import Sequence

from ddrshell.model.threads import Frame

LIBRARY = (
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "com.sun.",
    "com.ibm.oti.",
    "com.ibm.jit.",
    "openj9.",
    "scala.",
    "kotlin.",
)
MECHANICS = (
    *("java.lang.Object", "java.lang.Thread", "java.lang.VirtualThread", "java.lang.System$", "java.lang.Access"),
    *("java.lang.invoke.", "java.util.concurrent.locks.", "jdk.internal.misc.", "jdk.internal.vm.", "sun.misc.Unsafe"),
    *(f"java.util.concurrent.ForkJoinPool.{how}Block" for how in ("managed", "unmanaged", "compensated")),
)


def is_library(frame: Frame) -> bool:
    """Of the class library, or the glue that the VM generates for a lambda."""
    name = frame.method.owner.name
    return name.startswith(LIBRARY) or "$$Lambda" in name


def telling_frame(frames: Sequence[Frame]) -> Frame | None:
    """The program's innermost frame; with none, the library's innermost that is not parking or waiting."""
    own = (frame for frame in frames if not is_library(frame))
    others = (frame for frame in frames if not frame.method.full_name.startswith(MECHANICS))
    return next(own, None) or next(others, None) or next(iter(frames), None)
