"""Flags and system properties, against jcmd."""

import re

import pytest

from support.running import records
from support.values_program import JDKS, values_core

FLAG = re.compile(r"^ *(\w+) (\w+) +:?= (.*?) *\{[^}]*\}(?: *\{(.*)\})?$", re.MULTILINE)
ESCAPE = re.compile(r"\\(u[0-9A-F]{4}|.)")

pytestmark = pytest.mark.parametrize("jdk", JDKS)


def test_flags(jdk):
    found = {flag["name"]: flag for flag in records(values_core(jdk), "!flags --all")}
    expected = FLAG.findall((values_core(jdk) / "VM.flags.txt").read_text())
    assert len(expected) > 400
    for kind, name, value, origin in expected:
        parse = {"bool": "true".__eq__, "double": lambda text: pytest.approx(float(text), abs=1e-6)}.get(kind, int)
        if kind.startswith("ccstr"):
            assert (found[name]["value"] or "") == value, name
        else:
            assert found[name]["value"] == parse(value), name
        assert not origin or found[name]["origin"] in origin, name


def test_flags_at_their_defaults_show_only_when_asked_for(jdk):
    changed = {flag["name"]: (flag["value"], flag["origin"]) for flag in records(values_core(jdk), "!flags")}
    assert changed["MaxHeapFreeRatio"] == (71, "command line")
    assert "MinHeapFreeRatio" not in changed
    assert "MinHeapFreeRatio" in {flag["name"] for flag in records(values_core(jdk), "!flags heapfree")}


def unescaped(text):
    letters = {"n": "\n", "t": "\t", "r": "\r"}
    return ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else letters.get(m[1], m[1]), text)


def test_system_properties(jdk):
    lines = (values_core(jdk) / "VM.system_properties.txt").read_text().splitlines()
    expected = dict(map(unescaped, line.split("=", 1)) for line in lines if "=" in line and line[0] != "#")
    assert expected["changed"] == "later \u4e16"
    assert {found["name"]: found["value"] for found in records(values_core(jdk), "!sysprops")} == expected


def test_startup_properties(jdk):
    assert [found["value"] for found in records(values_core(jdk), "!sysprops changed --startup")] == ["before"]
