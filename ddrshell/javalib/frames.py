"""Which frames are the program's own, and which only show how the runtime waits."""

from collections.abc import Sequence

from ddrshell.javalib.frameworks.catalogue import has_role, may_be_in_framework
from ddrshell.model.threads import Frame

CLASS_LIBRARY = ("java.", "javax.", "jdk.", "sun.", "com.sun.", "com.ibm.oti.", "com.ibm.jit.", "openj9.")
# The methods through which any thread starts, calls, parks or waits.
THREAD_MECHANICS = (
    *("java.lang.Object", "java.lang.Thread", "java.lang.VirtualThread", "java.lang.System$", "java.lang.Access"),
    *("java.lang.invoke.", "java.util.concurrent.locks.", "jdk.internal.misc.", "jdk.internal.vm.", "sun.misc.Unsafe"),
    *(f"java.util.concurrent.ForkJoinPool.{how}Block" for how in ("managed", "unmanaged", "compensated")),
)


def is_library(frame: Frame) -> bool:
    """Return whether a frame is of the class library, of a language's runtime, or of the glue for a lambda."""
    name = frame.method.class_name
    if name.startswith(CLASS_LIBRARY) or "$$Lambda" in name:
        return True
    return may_be_in_framework(name) and has_role("language_runtime", name, frame.method.name)


def relevant_frame(frames: Sequence[Frame]) -> Frame | None:
    """Return the program's innermost frame, or else the library's innermost that is not parking or waiting."""
    own = (frame for frame in frames if not is_library(frame))
    others = (frame for frame in frames if not frame.method.full_name.startswith(THREAD_MECHANICS))
    return next(own, None) or next(others, None) or next(iter(frames), None)
