"""What the manual lists is public and exists. All else is not exported, or its class says that it is internal."""

import re

import pytest

from support.cores import ROOT
from support.public_names import api_classes, attributes_of, exported, listed_for, manual, marked_internal, names_in

CLASSES = api_classes()


def test_every_exported_name_is_in_the_manual():
    assert exported().keys() - names_in(manual()) == set()


def test_every_function_and_class_in_the_manual_is_exported():
    tables = re.findall(r"^\| (?:Function in `ddrshell.api`|Class) \|.*\n((?:\|.*\n)+)", manual(), re.MULTILINE)
    listed = {name for table in tables for row in table.splitlines() for name in names_in(row.split("|")[1])}
    assert len(listed) > 20 and listed - exported().keys() == set()


@pytest.mark.parametrize("name", CLASSES)
def test_every_attribute_is_in_the_manual_or_marked_as_internal(name):
    """To mark one, add it to the sentence "Internal, and may change: ..." in its class's docstring."""
    assert attributes_of(CLASSES[name]) - listed_for(name) == marked_internal(CLASSES[name])


@pytest.mark.parametrize("name", CLASSES)
def test_every_attribute_in_the_manual_exists(name):
    inherited = {attribute for cls in CLASSES[name].__mro__ for attribute in attributes_of(cls)}
    assert listed_for(name) - inherited - exported().keys() == set()


def test_the_built_in_rules_need_only_public_names():
    rules = (ROOT / "plugins" / "ddrshell_plugins" / "rules").glob("*.py")
    assert [rule.name for rule in rules if "ddrshell.internal" in rule.read_text()] == []
