"""The collections of other languages and of common libraries. A library's module is imported when it is first met."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from weakref import WeakKeyDictionary

from ddrshell.javalib.collections.layout import Layout, View
from ddrshell.javalib.collections.libraries.variants import Variant
from ddrshell.javalib.library_names import field_names, library_name
from ddrshell.model.classes import JavaClass

# By the start of a class's name. Each module has ITEMS and ENTRIES, which give each class's variants.
MODULES = {
    "scala.collection.immutable.": "scala_immutable",
    "scala.collection.": "scala_mutable",
    "kotlin.": "kotlin",
    "clojure.lang.": "clojure",
    "groovy.lang.": "groovy",
    "com.google.common.": "guava",
    "com.github.benmanes.caffeine.": "caffeine",
    "io.netty.": "netty",
    "org.jctools.": "netty",
}
_readers: WeakKeyDictionary[JavaClass, Layout | View | None] = WeakKeyDictionary()


def reader_of(java_class: JavaClass) -> Layout | View | None:
    """Return the reader of the first variant whose fields the class has, or None."""
    if not is_listed(java_class):
        return None
    if java_class not in _readers:
        variants, _ = _listing(library_name(java_class.name))
        fits = ((variant, field_names(java_class, variant.fields)) for variant in variants or ())
        _readers[java_class] = next((variant.make(*names) for variant, names in fits if names is not None), None)
    return _readers[java_class]


def is_listed(java_class: JavaClass) -> bool:
    """Return whether a module names the class, even if it cannot read this release of it."""
    return _listing(library_name(java_class.name))[0] is not None


def is_map(java_class: JavaClass) -> bool:
    return _listing(library_name(java_class.name))[1]


@cache
def _listing(name: str | None) -> tuple[Sequence[Variant] | None, bool]:
    """Return a class's variants, and whether it is a map."""
    file = next((file for package, file in MODULES.items() if name and name.startswith(package)), None)
    if file is None:
        return None, False
    module = import_module(f"{__name__}.{file}")
    return module.ENTRIES.get(name, module.ITEMS.get(name)), name in module.ENTRIES
