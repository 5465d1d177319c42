"""What accumulates, which field owns it, and whether a limit holds it."""

from functools import cache
from pathlib import Path

import pytest

import ddrshell
from ddrshell.analysis.facts.buildups import buildup_of
from support.programs import program

SOURCE = Path(__file__).with_name("Bounds.java")
# By static field: the field that owns the pages, and whether they have a limit.
PILES = {
    "evicting": ("Bounds.evicting", True),
    "recent": ("Bounds$Recent.pages", True),
    "history": ("Bounds$History.pages", True),
    "log": ("Bounds$Log.pages", True),
    "weighed": ("Bounds$Weighed.pages", True),
    "ring": ("Bounds$Ring.slots", True),
    "queue": ("Bounds.queue", True),
    "guava": ("Bounds.guava", True),
    "roomy": ("Bounds.roomy", False),
    "endless": ("Bounds.endless", False),
    "looseGuava": ("Bounds.looseGuava", False),
    "forgetful": ("Bounds$Forgetful.pages", False),
    "gauged": ("Bounds$Gauged.pages", False),
}
# An HPROF file has neither code nor modifiers to tell these by.
ONLY_IN_A_CORE = ("history", "log", "ring", "forgetful")


@cache
def opened(file):
    return ddrshell.open(program(SOURCE, 21, "-Xmx64m", jars=("guava",), ask=["GC.heap_dump heap.hprof"]) / file)


def static(name, file="core"):
    vm = opened(file).vm
    return vm.objects.static(vm.classes.named("Bounds")[0], name)


def buildup(name, file="core"):
    session, holder = opened(file), static(name, file)
    return buildup_of(session, session.heap.select([holder]), session.heap.retained_classes(holder))


@pytest.mark.parametrize("file", ["core", "heap.hprof"])
@pytest.mark.parametrize("name", PILES)
def test_the_elements_their_field_and_their_limit(name, file):
    found, (field, is_bounded) = buildup(name, file), PILES[name]
    assert (found.element, found.field) == ("Bounds$Page", field)
    if file == "core" or name not in ONLY_IN_A_CORE:
        assert bool(found.bound and found.bound.is_reached) == is_bounded, found.bound


def test_the_line_that_adds_is_named_and_whether_any_removes():
    lines = SOURCE.read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "maxSize = Math.max" in text)
    assert buildup("gauged").added_at == [f"Bounds$Gauged.add(Bounds.java:{line})"]
    assert (buildup("gauged").is_removed_from, buildup("history").is_removed_from) == (False, True)
    assert (buildup("gauged").is_history, buildup("log").is_history) == (False, True)


def test_arrays_are_named_by_their_field_and_not_by_a_minor_class():
    found = buildup("journal")
    assert (found.element, found.instances, found.field) == ("byte[]", 40, "Bounds$Journal.committed")
    assert found.owner == static("journal").committed
