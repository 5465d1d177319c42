"""Groovy's own collections. Its literals make Java's.

Source: the classes named here, in groovy/lang, Groovy 2.4.
"""

from ddrshell.javalib.collections.layout import Instance, Layout, Trait, whole_array
from ddrshell.javalib.collections.libraries.variants import EMPTY, Classes, having, made, wrapping

PACKAGE = "groovy.lang."


def _numbers(this: Instance) -> range:
    """Return an IntRange's items. Only one that knows whether it is inclusive has its ends as they were written."""
    first, last, inclusive = this.integer("from"), this.integer("to"), this.reference("inclusive")
    if inclusive is None:
        return range(first, last + 1)[:: -1 if this.expect("reverse") else 1]
    step = -1 if first > last else 1
    return range(first, last + step if inclusive.expect("value") else last, step)


RANGE = Layout(
    lambda this: iter(_numbers(this)), lambda this: len(_numbers(this)), traits=Trait.COMPUTED | Trait.PRIMITIVES
)
ITEMS: Classes = {
    f"{PACKAGE}IntRange": having("from to reverse inclusive", RANGE),
    f"{PACKAGE}EmptyRange": EMPTY,
    f"{PACKAGE}Tuple": made("contents", whole_array),
    f"{PACKAGE}ListWithDefault": wrapping("delegate"),
}
ENTRIES: Classes = {f"{PACKAGE}MapWithDefault": wrapping("delegate")}
