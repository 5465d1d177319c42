"""`!instances`. What is expected follows from the scenario's source and its truth file."""

import pytest

from ddrshell.api import ShellError
from ddrshell.internal import Namesakes
from ddrshell_plugins import instances
from support.cores import truth_of
from support.running import records, session_of, text
from support.values_program import JDKS, values_core

CORES = [
    *("j9-8-gencon", "j9-8-balanced", "j9-17-fullrefs-jit", "j9-21-balanced"),
    *("8-parallel-wide-ask", "25-g1-compact-ask", "17-zgc", "25-zgc"),
]
ORDER, SPECIMEN = "scenario.Order", "scenario.Specimen"


def answer(name, class_name, *where, **options):
    session = session_of(name)
    found = list(instances.run(session, Namesakes([session.class_of(class_name)]), where=where, **options))
    assert not session.problems.drain()
    return found


def objects(name, class_name, *where, **options):
    return [found.fields["address"] for found in answer(name, class_name, *where, **options) if found.kind == "object"]


def count(name, class_name, *where, **options):
    (total,) = (each for each in answer(name, class_name, *where, count=True, **options) if each.kind == "total")
    return total.fields["count"]


@pytest.fixture(scope="module", params=CORES)
def name(request):
    return request.param


def test_conditions_select_the_orders_that_the_source_makes(name):
    ids = range(truth_of(name)["instances"][ORDER])
    for where, meant in {
        (): lambda n: True,
        ("id>=5", "id < 9"): lambda n: 5 <= n < 9,
        ("id!=3", "id<=0x10"): lambda n: n != 3 and n <= 16,
        ("id<99999999999999999999", "id>-1.5"): lambda n: True,
        ('customer="customer-7"',): lambda n: n % 1000 == 7,
        ("customer!=customer-7",): lambda n: n % 1000 != 7,
        ("customer==CUSTOMER-7",): lambda n: False,
        ("customer~MER-99",): lambda n: str(n % 1000).startswith("99"),
        ("customer~c*77",): lambda n: n % 100 == 77,
        ("customer.length==10",): lambda n: n % 1000 < 10,
        ("payload.length>32",): lambda n: n % 5 == 4,
        ("payload==null",): lambda n: False,
        ("payload==scenario.Stage.leak.elementData[7].payload",): lambda n: n == 7,
        ("this!=scenario.Stage.leak.elementData[7]",): lambda n: n != 7,
    }.items():
        assert sorted(order.id for order in objects(name, ORDER, *where, live=True)) == list(filter(meant, ids)), where


def test_every_kind_of_field_is_compared(name):
    truth = truth_of(name)["scenario.Stage.specimen"]
    values = {path[1:]: value for path, value in truth["values"].items() if "[" not in path}
    values |= {"huge.length": 400000, "empty.length": 0, "colour": truth["colour"]}
    for path, value in values.items():
        word = f'"{value}"' if isinstance(value, str) else "null" if value is None else str(value).lower()
        counts = [count(name, SPECIMEN, f"{path}{operator}{word}", live=True) for operator in ("==", "!=")]
        assert counts == [1, 0], path
    assert count(name, SPECIMEN, "tiny<0", "small<0", "letter>z", f"colour={truth['colour']}", live=True) == 1
    assert count(name, SPECIMEN, "nothing.value!=1") == 0
    assert count(name, "scenario.Ancestor", f"shadowed=={truth['shadowed_in_ancestor']}", live=True) == 1
    (specimen,) = objects(name, SPECIMEN, live=True)
    assert objects(name, f"{SPECIMEN}$Inner", f"this$0=={specimen.address:#x}", live=True) == [specimen.inner]


def test_subtypes_are_included_unless_exact(name):
    (specimen,) = objects(name, SPECIMEN, live=True)
    assert objects(name, "scenario.Ancestor", live=True) == [specimen]
    assert objects(name, "scenario.Ancestor", exact=True) == []
    assert specimen.list in objects(name, "java.util.Collection", "size==5")
    assert specimen.words in objects(name, "java.lang.Object[]", "length==3")
    assert specimen.words not in objects(name, "java.lang.Object[]", "length==3", exact=True)
    assert specimen.ints not in objects(name, "java.lang.Object[]", "length==3")
    assert specimen.huge in objects(name, "java.lang.Object", "length==400000")


@pytest.mark.parametrize("jdk", JDKS)
def test_a_field_is_told_from_its_shadow(jdk):
    core = values_core(jdk)
    assert count(core, "Values$Shadow", "size==99") == 1
    assert count(core, "java.util.ArrayList", "size==99", "modCount==13") == 0
    assert count(core, "java.util.concurrent.TimeUnit", "this==DAYS") == 1


@pytest.mark.parametrize(
    ("class_name", "condition", "message"),
    [
        (ORDER, "custmer==x", "scenario.Order has no instance field custmer; did you mean customer"),
        (ORDER, "payload.lenght>1", "did you mean length"),
        (ORDER, "id.x>1", r"id \(int\) has no instance field x"),
        (ORDER, "id", "'id' is not a condition"),
        (ORDER, "id=>5", "is not a condition"),
        (ORDER, "id==five", "cannot be compared with text"),
        (ORDER, "id==null", "cannot be compared with a reference"),
        (ORDER, "id~5", "cannot be compared with text"),
        (ORDER, "customer==7", "text goes in quotes"),
        (ORDER, "customer>abc", "compares numbers"),
        (ORDER, "customer==a.txt", "a.txt is not in quotes"),
        (ORDER, 'customer=="a', "not one quoted text"),
        (ORDER, "payload==0x10", "no object is at that address"),
        (ORDER, "id." * 40 + "id==1", "the limit is 32"),
        (SPECIMEN, "colour==BLU", "did you mean BLUE"),
    ],
)
def test_a_bad_condition_is_refused(class_name, condition, message):
    with pytest.raises(ShellError, match=message):
        answer("25-zgc", class_name, condition)


def test_rows_pipe_into_other_commands():
    orders = truth_of("25-g1-ask")["instances"][ORDER]
    counted, value, listed, total = records(
        "25-g1-ask",
        f"!instances {ORDER} | count",
        "!instances String --live --where 'this == \"customer-7\"' | head 1 | !print",
        f"!instances {ORDER} --where id==7",
    )
    assert (counted["count"], value["value"]) == (orders, "customer-7")
    assert (listed["kind"], listed["class"]) == ("object", ORDER)
    assert f"out of {orders:,} objects. Garbage is included" in total["message"]
    assert "Garbage is not included" in text("25-zgc", f"!instances {ORDER} --count")


def test_garbage_with_dangling_fields_is_no_problem(name):
    assert count(name, "java.lang.Object", "value.length>=0") >= count(name, "java.lang.String", live=True) > 1000


@pytest.mark.parametrize("name", ["sample", "j9-8-gencon"])
def test_two_fields_and_members_compare(name):
    assert count(name, ORDER, "id<payload.length") == sum(number < 8 + 8 * (number % 5) for number in range(5000))
    assert count(name, ORDER, "id*2==payload.length+4") == sum(n * 2 == 12 + 8 * (n % 5) for n in range(5000))
    truth = truth_of(name)["scenario.Stage.specimen"]
    assert count(name, SPECIMEN, f'map["key1"]=={truth["map"]["key1"]}', f"list[2]=={truth['list'][2]}") == 1
    assert count(name, SPECIMEN, "words[2]==this.latin") == 1
    assert count(name, SPECIMEN, "words[0]==this.latin") == 0


def test_two_fields_that_can_never_be_equal_are_refused():
    with pytest.raises(ShellError, match="can never be equal"):
        count("sample", SPECIMEN, "colour==this.latin")
