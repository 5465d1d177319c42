"""Which classes only hold the program's objects, and so are never to blame for them; and how to name the rest."""

import re
from collections.abc import Callable, Sequence

from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.text import matcher

# Not com.sun and com.ibm as a whole: they also have programs, such as javac, Jersey and WebSphere.
JDK = ("java.", "javax.", "jdk.", "sun.", "com.ibm.oti.", "com.ibm.jit.", "openj9.")
# Libraries of collections and caches, and languages' runtimes. Their objects only hold the program's.
CONTAINERS = (
    *("com.google.common.", "com.github.benmanes.caffeine.", "org.apache.commons.collections", "org.jctools."),
    *("it.unimi.dsi.", "gnu.trove.", "org.eclipse.collections.", "scala.", "kotlin.", "clojure.lang."),
)
# What differs from run to run in the name of a lambda's class, or of another hidden one.
GENERATED = re.compile(r"(?<=\$\$Lambda)\$\d+|[/+](?:0x)?[0-9a-f]+(?=(?:\[\])*$)")


def lasting_name(name: str) -> str:
    """Return a class's name as it would be in another run."""
    return GENERATED.sub("", name)


def library_test(more: Sequence[str] = ()) -> Callable[[JavaClass], bool]:
    """Return a test for arrays, the JDK's classes, libraries of collections, and the classes that `more` matches."""
    tests = [matcher(pattern) for pattern in more]

    def is_library(java_class: JavaClass) -> bool:
        name = java_class.name
        return java_class.is_array or name.startswith(JDK + CONTAINERS) or any(test(name) for test in tests)

    return is_library
