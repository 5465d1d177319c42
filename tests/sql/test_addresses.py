"""No query computes on an address in silence, and every use of an address as an address works."""

import pytest

from ddrshell.api import Pointer, ShellError
from support.incidents import incident
from support.ledger import answer
from support.running import records

COMPUTING = """
SELECT sum(amount) FROM (SELECT * FROM Account)
SELECT avg(x) FROM (SELECT amount AS x FROM (FROM Account))
WITH a(x) AS (SELECT amount FROM Account), b AS (FROM a) SELECT median(x) FROM b
WITH RECURSIVE r(a, b) AS (SELECT 0::UBIGINT, amount FROM Account UNION SELECT b, a FROM r) SELECT sum(a) FROM r
SELECT min(amount) FROM Account
SELECT max(COLUMNS('amo.*')) FROM Account
SELECT sum(#2) FROM Account
SELECT sum(a.amount) FROM Owner o, threads, range(2), Account a
SELECT sum(amount) FROM Owner o RIGHT JOIN Account a ON a.owner = o._address AND o.port > length(a.memo)
SELECT sum(amount) FROM Account a FULL JOIN Account b USING (amount)
SELECT sum(amount) FROM Account a SEMI JOIN Owner o ON a.owner = o._address
SELECT sum(amount) FROM Account WHERE owner IN (SELECT _address FROM Owner)
SELECT sum(x) FROM (SELECT 1 AS x UNION ALL SELECT amount FROM Account)
SELECT 1 UNION ALL SELECT amount FROM Account
SELECT 20 INTERSECT SELECT amount FROM Account
SELECT sum(CASE WHEN memo <> '' THEN amount ELSE 0 END) FROM Account
SELECT sum(coalesce(amount, 0)) FROM Account
SELECT sum(nullif(amount, NULL)), 1 FROM Account
SELECT sum(amount) OVER () FROM Account
SELECT lag(amount) OVER () + 1 FROM Account
SELECT rank() OVER (ORDER BY amount) FROM Account
SELECT list(memo ORDER BY amount) FROM Account
SELECT arg_max(memo, amount) FROM Account
SELECT list_sum(list(amount)) FROM Account
SELECT list_max([amount]) FROM Account
SELECT list_sort(list(amount)) FROM Account
SELECT list_transform([1], lambda x: list_transform([2], lambda y: x + y + amount)) FROM Account
SELECT list_filter(list(amount), lambda x: x > 10) FROM Account
SELECT sum(x) FROM (SELECT unnest([amount]) AS x FROM Account)
SELECT sum(x) FROM Account, unnest([amount]) t(x)
SELECT sum(x) FROM unnest((SELECT list(amount) FROM Account)) t(x)
SELECT count(*) FROM Account, range(amount::BIGINT)
SELECT sum(a.amount) FROM (SELECT a FROM Account a)
SELECT sum({'x': amount::BIGINT}.x) FROM Account
SELECT geomean(amount) FROM Account
SELECT fdiv(amount, 2) FROM Account
SELECT amount AS x, x * 2 FROM Account
SELECT -amount FROM Account
SELECT amount::DECIMAL(18, 2) FROM Account
SELECT sum(TRY_CAST(amount::VARCHAR AS DOUBLE)) FROM Account
SELECT amount || '' FROM Account
SELECT string_agg(amount) FROM Account
SELECT greatest(amount, 10) FROM Account
SELECT memo FROM Account ORDER BY amount DESC LIMIT 1
SELECT DISTINCT ON (memo) memo FROM Account ORDER BY memo, amount
FROM Account WHERE amount > 10
FROM Account WHERE amount = 20
FROM Account WHERE amount <> 9.5
FROM Account WHERE amount = '20'
FROM Account WHERE amount IN (20, 30)
FROM Account WHERE amount NOT IN (SELECT port FROM Owner)
FROM Account WHERE amount BETWEEN 1 AND 50
FROM Account WHERE list_contains([20], amount)
FROM Account WHERE 50 > ALL (SELECT amount FROM Account)
SELECT CASE amount WHEN 20 THEN 1 END FROM Account
SELECT count(*) FILTER (amount > 10) FROM Account
SELECT 1 FROM Account GROUP BY amount HAVING amount > 10
FROM Account a JOIN Owner o ON a.amount = o.port
FROM Account a JOIN Owner o ON a.amount < o.port OR o.port = 1
FROM Account a JOIN Account b ON a.amount < b.amount
FROM Account a ASOF JOIN Account b ON a.amount >= b.amount
FROM Account a WHERE EXISTS (FROM Owner WHERE port < a.amount)
SELECT (SELECT amount FROM Account LIMIT 1) + 1
SELECT (SELECT a.amount + port FROM Owner LIMIT 1) FROM Account a
SELECT sum(x) FROM Account, LATERAL (VALUES (amount)) t(x)
SELECT 1 LIMIT (SELECT amount FROM Account LIMIT 1)
PIVOT Account ON memo IN ('a') USING sum(amount) GROUP BY owner
SELECT sum(v) FROM (UNPIVOT (SELECT amount FROM Account) ON amount INTO NAME n VALUE v)
SELECT max(amount._text) FROM Account
SELECT max(t) FROM (SELECT trim(amount._text) AS t FROM Account)
SELECT median(amount._text) FROM Account
FROM Account WHERE amount._text > '50'
FROM Account ORDER BY amount._text
"""
MANY = ", ".join(f"'{number}'" for number in range(30))  # For so many, DuckDB has an operator of its own.


@pytest.mark.parametrize("query", COMPUTING.strip().splitlines())
def test_a_query_that_needs_the_value_is_told_how_to_get_it(query):
    with pytest.raises(ShellError, match=r"amount\S* is .* java.math.BigDecimal.* write amount._value .* Account"):
        answer(query)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT sum(count) FROM Account", "count._value"),
        ("FROM Account WHERE isOpen", "isOpen._value"),
        ("SELECT max(opened) FROM Account", "opened._value"),
        ("SELECT max(opened._text) FROM Account", "opened._value"),
        ("SELECT max(day._text) FROM Far", "day._value"),
        ("SELECT sum(value) FROM entries", "value._(value|number)"),
        ("FROM entries WHERE value = 5", "compared with 5"),
        ("SELECT sum(owner) FROM Account", "owner.FIELD"),
        ("FROM Account WHERE owner > 10", "owner._address"),
        ("SELECT sum(_address::HUGEINT) FROM Account", "sum of addresses"),
        ("SELECT avg(target) FROM refs", "avg of addresses"),
        ("FROM refs WHERE target = 5", "compared with 5"),
        (
            """WITH RECURSIVE r(a, n) USING KEY (a) AS (SELECT owner, 0 FROM Account UNION ALL SELECT a, 1 FROM r
            WHERE n < (SELECT sum(a) FROM recurring.r) AND n = 0) FROM r""",
            "owner is an address",
        ),
        ("SELECT sum(address) FROM classes", "sum of addresses"),
        (f'SELECT "7" + 1 FROM (PIVOT Account ON memo IN ({MANY}) USING first(amount) GROUP BY due)', "amount._value"),
    ],
)
def test_other_addresses_are_refused_too(query, message):
    with pytest.raises(ShellError, match=message):
        answer(query)


@pytest.mark.parametrize("file", ["core", "heap.hprof"])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT sum(amount._value), max(amount._value) FROM Account", (129.75, 100.25)),
        ("SELECT sum(x) FROM (SELECT *, amount._value AS x FROM Account) WHERE x > 10", (120.25,)),
        ("SELECT sum(amount._text::DECIMAL(9, 2)), max(due._text) FROM Account", (129.75, "1970-04-11")),
        ("SELECT sum(count._value), bool_or(isOpen._value) FROM Account", (3129, False)),
        ("SELECT sum(port) FROM Account a JOIN Owner o ON a.owner = o._address", (3 * 47432,)),
        ("SELECT sum(port) FROM threads, Account a, Owner o WHERE owner = o._address AND name = 'main'", (3 * 47432,)),
        ("SELECT count(*) FROM Owner WHERE _address NOT IN (SELECT owner FROM Account)", (1,)),
        ("SELECT sum((SELECT port FROM Owner o WHERE o._address = owner)) FROM Account", (3 * 47432,)),
        ("SELECT count(*) FROM Account WHERE owner IS NOT NULL AND owner <> 0x10 AND _address > 0", (3,)),
        ("SELECT count(DISTINCT owner), len(list(owner)) FROM Account", (3, 3)),
        ("SELECT sum(s.n) FROM (SELECT {'o': owner, 'n': 2} AS s FROM Account)", (6,)),
        ("SELECT sum(port) FROM Account, unnest([owner]) t(x), Owner o WHERE x = o._address", (3 * 47432,)),
        ("SELECT list_sum(list_transform(list(owner), lambda x, i: i)) FROM Account", (6,)),
        ("SELECT count(*) FROM (SELECT min(source) FROM refs, Account a WHERE target = owner GROUP BY owner)", (3,)),
        (
            """WITH RECURSIVE r(a, n) AS (SELECT owner, 0 FROM Account UNION SELECT source, n + 1 FROM r, refs
            WHERE target = a AND n < 1) SELECT sum(n) FROM r""",
            (3,),
        ),
    ],
)
def test_addresses_join_and_values_add_up_with_nothing_to_remark(query, expected, file):
    assert answer(query, file) == ([expected], "")


def test_an_address_can_be_typed_in_any_form():
    ((owner,),), _ = answer("SELECT owner FROM Account LIMIT 1")
    for typed in (f"= {owner}", f"= '{owner}'", f"= {owner.address}", f"IN ({owner}, 0x8)", f"IN (VALUES ({owner}))"):
        assert answer(f"SELECT count(*) FROM Account WHERE owner {typed}") == ([(1,)], ""), typed


@pytest.mark.parametrize(
    ("query", "remark"),
    [
        ("SELECT _address + _size FROM Account", "computes on it"),
        ("SELECT amount._address::HUGEINT FROM Account", "computes on it"),
        ("SELECT memo FROM Account ORDER BY owner", "where the objects lie"),
        ("SELECT count(DISTINCT amount) FROM (FROM Account)", "amount._value has the value"),
        ("SELECT max(value._text) FROM entries", "puts '100' before '9'"),
        ("SUMMARIZE Account", "leaves out addresses and the texts of numbers: _address, amount"),
    ],
)
def test_what_may_be_meant_is_answered_with_a_remark(query, remark):
    rows, remarks = answer(query)
    assert rows and remark in remarks


def test_only_an_address_is_shown_as_one():
    query = "SELECT owner, [owner], {'o': owner}, 4096::UBIGINT, hash(owner), cardinality(map([1], [2])) FROM Account"
    ((owner, listed, struct, cast, hashed, counted), *_), _ = answer(query)
    assert (type(owner), listed, struct, cast) == (Pointer, [owner], {"o": owner}, Pointer(4096))
    assert (type(hashed), counted) == (int, 1)
    query = "SELECT owner, (owner, 1), map {'k': owner}, histogram(owner), histogram(1) FROM Account GROUP BY 1"
    ((owner, *nested), *_), _ = answer(query)
    assert nested == [[owner, 1], {"k": owner}, {str(owner): 1}, {"1": 1}]


def test_the_staged_tables():
    lines = [
        "!sql SELECT sum(amount) FROM (SELECT * FROM Account)",
        "!sql SELECT sum(amount._value) AS total, max(amount._value) AS most FROM Account",
        "!sql SELECT count(*) AS visits FROM Visit WHERE attributes.size > 1",
    ]
    found = records(incident("Tables", 21, hprof=True), *lines, status=1)
    assert "write amount._value" in found[0]["message"]
    assert [record["row"] for record in found if "row" in record] == [{"total": 129.75, "most": 100.25}, {"visits": 5}]
