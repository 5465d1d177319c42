"""Lists, and the sets that store their own items.

Source: the classes named here, in java/util, JDK 6 to 25.
"""

from itertools import repeat

from ddrshell.javalib.collections.layout import (
    CONCURRENT,
    EMPTY,
    UTIL,
    Instance,
    Items,
    Layout,
    Trait,
    after_header,
    array_prefix,
    counted_in,
    counter,
    in_fields,
    linked_values,
    set_bits,
    whole_array,
)


def _linked_items(this: Instance) -> Items:
    if this.has_field("header"):
        return (node.expect("element") for node in after_header(this, "next"))
    return (item for _, (item,) in linked_values(this.expect("first"), "next", "item"))


def _one_or_two_items(this: Instance) -> Items:
    yield this.expect("e0")
    # A missing second element is null in older releases, and a marker in newer ones.
    objects = this.object_model
    owners = (owner for owner in objects.classes.named(f"{UTIL}ImmutableCollections") if owner.static_field("EMPTY"))
    if (second := this.expect("e1")) not in (None, *(objects.static(owner, "EMPTY") for owner in owners)):
        yield second


def _enum_set_items(this: Instance) -> Items:
    universe = this.required("universe")
    for ordinal in set_bits(this.expect("elements")):
        yield from universe.elements(ordinal, ordinal + 1)


SINGLETON = in_fields("element")
ITEMS = {
    f"{UTIL}ArrayList": array_prefix("elementData", "size"),
    f"{UTIL}Vector": array_prefix("elementData", "elementCount"),
    f"{UTIL}LinkedList": counted_in("size", _linked_items),
    f"{UTIL}Arrays$ArrayList": whole_array("a"),
    f"{UTIL}RegularEnumSet": Layout(_enum_set_items),
    f"{UTIL}JumboEnumSet": Layout(_enum_set_items),
    f"{UTIL}Collections$CopiesList": Layout(
        lambda this: repeat(this.expect("element"), this.count("n")), counter("n"), traits=Trait.COMPUTED
    ),
    f"{UTIL}Collections$EmptyList": EMPTY,
    f"{UTIL}Collections$EmptySet": EMPTY,
    f"{UTIL}Collections$SingletonList": SINGLETON,
    f"{UTIL}Collections$SingletonSet": SINGLETON,
    f"{UTIL}ImmutableCollections$List12": Layout(_one_or_two_items, traits=Trait.NEVER_EMPTY),
    f"{UTIL}ImmutableCollections$Set12": Layout(_one_or_two_items, traits=Trait.NEVER_EMPTY),
    f"{UTIL}ImmutableCollections$ListN": whole_array("elements"),
    f"{UTIL}ImmutableCollections$SetN": Layout(lambda this: filter(None, this.required("elements"))),
    f"{CONCURRENT}CopyOnWriteArrayList": whole_array("array"),
}
