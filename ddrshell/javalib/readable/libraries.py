"""The options, tuples, numbers and strings of other languages and of common libraries, as those print them.

Source: the classes named here, in Scala 2.11 to 2.13, Kotlin 1.3 to 2.1, Clojure 1.11, Groovy 2.4, Guava 16 to 33 and
Netty 4.1.
"""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import NamedTuple

from ddrshell.javalib.library_names import field_names, library_name, tuple_item
from ddrshell.javalib.readable.names import symbol
from ddrshell.javalib.strings import MAX_CHARACTERS
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.plumbing.problems import bounded

Show = Callable[[JavaValue], str]
MAX_PARTS = 1 << 10  # of a GString


class Form(NamedTuple):
    fields: str  # that a class must have, as `field_names` takes them
    write: Callable[[JavaObject, list[JavaValue], Show], str]  # It is given their values, and what prints a value.
    levels: int = 1  # of nesting that it counts as; one with very many parts may not nest as deeply


def form_of(java_class: JavaClass) -> tuple[Form, list[str]] | None:
    """Return how a class's objects print, with the names of the fields that it takes; or None."""
    if not library_name(java_class.name):
        return None
    for owner in java_class.lineage:
        for form in FORMS.get(library_name(owner.name) or "", ()):
            if (names := field_names(owner, form.fields)) is not None:
                return form, names
    return None


def _filled(pattern: str, fields: str = "") -> list[Form]:
    """Return the form that has the fields' values in place of each `{}`."""
    return [Form(fields, lambda _, values, show: pattern.format(*map(show, values)))]


def _tuple(size: int) -> list[Form]:
    def write(obj: JavaObject, _: list[JavaValue], show: Show) -> str:
        return f"({','.join(show(tuple_item(obj, number + 1)) for number in range(size))})"

    return [Form(f"_{size}", write)]


def _large_or_small(_: JavaObject, values: list[JavaValue], show: Show) -> str:
    """Return an integer that is in a long, unless it has a BigInteger."""
    large, small = values
    return show(small if large is None else large)


def _lazy(_: JavaObject, values: list[JavaValue], show: Show) -> str:
    (value,) = values
    is_unset = isinstance(value, JavaObject) and value.class_name == "kotlin.UNINITIALIZED_VALUE"
    return "Lazy value not initialized yet." if is_unset else show(value)


def _progression(obj: JavaObject, _: list[JavaValue], show: Show) -> str:
    first, last, step = map(obj.integer, ("first", "last", "step"))
    return f"{first}..{last} step {step}" if step > 0 else f"{first} downTo {last} step {-step}"


def _var(obj: JavaObject, _: list[JavaValue], show: Show) -> str:
    namespace, name = obj.reference("ns"), obj.reference("sym")
    if namespace and name:
        return f"#'{symbol(namespace.required('name'), MAX_CHARACTERS)}/{show(name)}"
    return f"#<Var: {show(name) if name else '--unnamed--'}>"


def _interpolated(obj: JavaObject, _: list[JavaValue], show: Show) -> str:
    """Return a GString's text: its constant parts, with a value after each."""
    strings, values = obj.required("strings"), obj.required("values")
    bounded(strings.array_length, MAX_PARTS, "the number of a GString's parts", obj.address)
    parts = zip_longest(map(show, strings), map(show, values.elements(0, strings.array_length)), fillvalue="")
    return "".join(text + value for text, value in parts)


def _byte_buf(obj: JavaObject, values: list[JavaValue], _: Show) -> str:
    return "{}(ridx: {}, widx: {})".format(obj.class_name, *values)


FORMS: Mapping[str, list[Form]] = {
    "scala.None$": _filled("None"),
    "scala.Some": _filled("Some({})", "value|x"),
    "scala.util.Left": _filled("Left({})", "value|a"),
    "scala.util.Right": _filled("Right({})", "value|b"),
    "scala.util.Success": _filled("Success({})", "value"),
    "scala.util.Failure": _filled("Failure({})", "exception"),
    "scala.Symbol": _filled("Symbol({})", "name"),
    "scala.runtime.BoxedUnit": _filled("()"),
    **{f"scala.Tuple{size}": _tuple(size) for size in range(1, 23)},
    "scala.math.BigDecimal": _filled("{}", "bigDecimal"),
    "scala.math.BigInt": [Form("bigInteger _long", _large_or_small), *_filled("{}", "bigInteger")],
    "scala.collection.mutable.StringBuilder": _filled("{}", "underlying"),
    "kotlin.Pair": _filled("({}, {})", "first second"),
    "kotlin.Triple": _filled("({}, {}, {})", "first second third"),
    "kotlin.Unit": _filled("kotlin.Unit"),
    "kotlin.Result$Failure": _filled("Failure({})", "exception"),
    "kotlin.text.Regex": [
        Form("nativePattern", lambda obj, _, show: show(obj.required("nativePattern").expect("pattern")))
    ],
    **{f"kotlin.{kind}LazyImpl": [Form("value", _lazy)] for kind in ("Synchronized", "SafePublication", "Unsafe")},
    "kotlin.InitializedLazyImpl": _filled("{}", "value"),
    **{f"kotlin.ranges.{kind}Range": _filled("{}..{}", "first last") for kind in ("Char", "Int", "Long")},
    **{f"kotlin.ranges.{kind}Progression": [Form("first last step", _progression)] for kind in ("Int", "Long")},
    "clojure.lang.Ratio": _filled("{}/{}", "numerator denominator"),
    "clojure.lang.BigInt": [Form("bipart lpart", _large_or_small)],
    "clojure.lang.Var": [Form("ns sym", _var)],
    "clojure.lang.Atom": _filled("{}", "state"),
    "clojure.lang.Volatile": _filled("{}", "val"),
    "org.codehaus.groovy.runtime.GStringImpl": [Form("strings values", _interpolated, levels=2)],
    "com.google.common.base.Present": _filled("Optional.of({})", "reference"),
    "com.google.common.base.Absent": _filled("Optional.absent()"),
    "io.netty.util.AbstractConstant": _filled("{}", "name"),
    "io.netty.buffer.AbstractByteBuf": [Form("readerIndex writerIndex", _byte_buf)],
}
