"""Views: a user's own, and the one for Java PathFinder on a stand-in."""

import json
from pathlib import Path

import pytest

from support.cores import core_of
from support.programs import program
from support.running import records, shell, text

STAND_IN = "gov.nasa.jpf.vm.StandIn"
VIEWS = {
    "scenario.Ancestor": "yield record('origin', 'from ' + session.plain(found.origin), count=found.count)",
    "java.lang.Iterable": "yield record('iterable', 'can be iterated')",
    "java.util.HashMap": "raise ValueError('oops')",
    "java.lang.Integer": "yield record('set', 'a set', members={1})",
    "java.lang.Long": "yield record('first', 'kept'); session.read(8, 8)",
    "java.lang.Double": "not Python",
}


@pytest.fixture
def viewed(tmp_path):
    (tmp_path / "views").mkdir()
    for name, body in VIEWS.items():
        source = f"from ddrshell.api import record\ndef view(session, found):\n    {body} {'!' * ('Double' in name)}\n"
        (tmp_path / "views" / f"{name}.py").write_text(source)

    def run(*paths):
        commands = "\n".join(f"!elementinfo scenario.Stage.specimen{path}" for path in paths)
        done = shell(core_of("j9-8-gencon"), "--plugin-dir", tmp_path, "--json", input=commands)
        return done, [json.loads(line) for line in done.stdout.splitlines()]

    return run


def test_a_view_applies_to_subtypes_and_no_other_is_loaded(viewed):
    done, (specimen, listed, other) = viewed("", ".list", ".latin")
    count = next(field["value"] for field in specimen["fields"] if field["name"] == "count")
    assert specimen["views"] == [{"kind": "origin", "view": "scenario.Ancestor", "count": count}]
    assert [view["kind"] for view in listed["views"]] == ["iterable"]
    assert (other["views"], done.stderr, done.returncode) == ([], "", 0)


def test_a_broken_view_costs_a_warning(viewed):
    done, found = viewed(".map", ".boxedInt", ".boxedDouble")
    assert [record["views"] for record in found] == [[], [], []] and done.returncode == 0
    assert [line.split(": ")[2] for line in done.stderr.splitlines()] == ["ValueError", "TypeError", "SyntaxError"]


def test_damage_in_a_view_is_a_problem(viewed):
    done, (element, problem) = viewed(".boxedLong")
    assert [view["kind"] for view in element["views"]] == ["first"]
    assert (problem["kind"], problem["address"], done.returncode) == ("problem", "0x8", 4)


@pytest.fixture(scope="module")
def stand_in():
    return program(Path(__file__).with_name(f"{STAND_IN}.java"), 25)


def models(core, *names, status=0):
    found = records(core, *(f"!elementinfo {STAND_IN}.{name}" for name in names), kind="element", status=status)
    return [record["views"][0] for record in found]


def values(model):
    return {field["name"]: field["value"] for field in model["fields"]}


def test_the_modelled_object(stand_in):
    account, earlier, string, numbers, statics = models(stand_in, "account", "earlier", "text", "numbers", "statics")
    assert (account["reference"], account["class"], account["current"]) == (1, "bank.Account", True)
    assert values(account) == {"open": True, "cents": -5_000_000_000, "rate": 0.1, "grade": "A", "name": 2, "fee": 1.5}
    monitor = {"owner": "owner", "count": 2, "contenders": ["late", "patient", "woken"]}
    assert account["monitor"] == monitor | {"blocked": ["late"], "waiting": ["patient"]}
    assert account["referencing_threads"] == [{"id": 1, "name": "late"}, {"id": 9, "name": None}]
    flags = dict.fromkeys(("frozen", "immutable", "marked"), False) | dict.fromkeys(("constructed", "shared"), True)
    flags |= {"exposed": True, "finalized": False, "sharing_frozen": False}
    locks = [(lock["field"], lock["locks"], lock["remaining_checks"]) for lock in account["field_locks"]]
    assert (account["sid"], locks) == (77, [("open", [], None), ("cents", [2], 3)])
    assert (len(account["object_attributes"]), list(account["field_attributes"])) == (1, ["rate"])
    assert account["attributes"] == {"word": 0x8000034C, "pin_count": 3, "live": True, **flags}
    assert (earlier["current"], earlier["monitor"]) == (False, monitor | {"blocked": None, "waiting": None})
    assert (string["text"], numbers["class"], numbers["elements"]) == ("Zo\xeb", "byte[]", [90, 111, -61, -85])
    assert (statics["static"], statics["current"], values(statics)) == (True, True, {"opened": 41})


def test_the_model_in_text(stand_in):
    shown = text(stand_in, f"!elementinfo {STAND_IN}.account")
    assert "models bank.Account, reference @1" in shown and "= @2 java.lang.String  !elementinfo 0x" in shown


def test_a_damaged_model_keeps_its_other_parts(stand_in):
    (broken,) = models(stand_in, "broken", status=4)
    assert broken["fields"] is None and broken["monitor"]["count"] == 0
