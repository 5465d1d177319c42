"""How strongly an object can be reachable."""

from enum import IntEnum

from ddrshell.model.classes import JavaClass


class Strength(IntEnum):
    """An object has the first of these that reaches it. The first two are live.

    Internal, and may change: word.
    """

    UNREACHABLE = 0
    STRONG = 1
    CONSERVATIVE = 2  # only from a word in a frame that may be stale, or no reference at all
    SOFT = 3
    WEAK = 4
    FINALIZABLE = 5
    PHANTOM = 6

    @property
    def word(self) -> str:
        return self.name.lower()

    @property
    def is_live(self) -> bool:
        return self in (Strength.STRONG, Strength.CONSERVATIVE)


KINDS = {
    "java.lang.ref.SoftReference": Strength.SOFT,
    "java.lang.ref.WeakReference": Strength.WEAK,
    "java.lang.ref.PhantomReference": Strength.PHANTOM,
    "java.lang.ref.Reference": Strength.FINALIZABLE,  # The only other subclass that the class library allows.
}


def referent_strength(java_class: JavaClass) -> Strength:
    parent = java_class.superclass  # Its lineage is shared by thousands of classes, and is built once.
    lineage = (java_class, *(parent.lineage if parent else ()))
    return next((KINDS[owner.name] for owner in lineage if owner.name in KINDS), Strength.STRONG)
