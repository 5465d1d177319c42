"""What each expression in DuckDB's bound plan does with its arguments.

A function that is not listed here is taken to compute on them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ddrshell.analysis.sql.binding import Node
from ddrshell.analysis.sql.origins import ADDRESSES, PLAIN, AddressGuard, Kind, Origin, Origins, merged


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These give back some of their arguments, or put them into or take them out of a list, a struct or a map.
CARRYING = _names("""
    operator_coalesce operator_try bound_unnest
    window_lag window_lead window_first_value window_last_value window_nth_value
    first last any_value arbitrary mode list array_agg histogram
    list_value list_pack array_value unpivot_list list_extract list_element array_extract list_slice array_slice
    list_concat list_cat array_concat array_cat list_distinct array_distinct list_intersect array_intersect flatten
    list_select array_select list_where array_where list_resize array_resize list_zip array_zip
    row struct_pack struct_insert struct_concat struct_update struct_extract struct_extract_at
    map map_keys map_values map_entries map_from_entries map_extract map_extract_value element_at
""")
SORTING = _names("min max least greatest list_sort array_sort list_reverse_sort array_reverse_sort")
# These give their first argument, from the row that has the least or the greatest second one.
PICKING = frozenset(
    name + ending
    for name in ("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by")
    for ending in ("", "_null", "_nulls_last")
)
RANKING = _names("median quantile quantile_disc quantile_cont approx_quantile list_grade_up array_grade_up grade_up")
SEARCHING = _names("""
    contains list_contains list_has array_contains array_has list_position list_indexof array_position array_indexof
    list_has_any list_has_all array_has_any array_has_all map_contains
""")
# The answers of these hold for an object as they do for its address.
SAFE_ON_ADDRESSES = _names(
    "operator_is_null operator_is_not_null typeof len length array_length cardinality hex to_hex"
)
COUNTING = _names("count approx_count_distinct list_unique array_unique hash")
LIST_AGGREGATES = _names("list_aggr list_aggregate array_aggr array_aggregate aggregate")
LIST_FILTERS = _names("list_filter array_filter filter")
RESPELLING = _names("trim ltrim rtrim lower upper lcase ucase concat ||")  # A number's text is still one after these.
EQUALITIES = frozenset(
    f"COMPARE_{name}" for name in ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")
)


class Expressions:
    """Traces the expressions of one operator, whose input is `columns`.

    Below a table function, DuckDB names a column by its source in `bound`.
    """

    def __init__(self, columns: Sequence[Origins], bound: Mapping[int, Sequence[Origins]], guard: AddressGuard) -> None:
        self._columns, self._bound, self._guard = columns, bound, guard
        self._in_lambda: Origins | None = None  # all that its parameters and captures may hold

    def of(self, node: Node) -> Origins:
        """Return where an expression's value may come from, and have the guard judge each use within it."""
        match node["expression_class"]:
            case "BOUND_REF" if self._in_lambda is not None:
                return _narrowed(self._in_lambda, node)
            case "BOUND_REF":
                return self._columns[int(node["index"])]
            case "BOUND_COLUMN_REF":
                return self._bound[node["binding"]["table_index"]][int(node["binding"]["column_index"])]
            case "BOUND_CONSTANT":
                return _constant_origins(node["value"])
            case "BOUND_CASE":
                self.consume([check["when_expr"] for check in node["case_checks"]])
                return merged(map(self.of, [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]))
        return self._call_origins(node)

    def compare(self, comparison: str, left: Origins, right: Origins) -> None:
        self._guard.compared(left, right)
        if comparison not in EQUALITIES:
            self._guard.ordered(left | right, "a comparison")

    def sort_by(self, orders: Iterable[Node]) -> None:
        for order in orders:
            self._guard.ordered(self.of(order["expression"]), "ORDER BY")

    def group_by(self, keys: Iterable[Node]) -> list[Origins]:
        groups = [self.of(key) for key in keys]
        self._guard.matched(merged(groups))
        return groups

    def consume(self, part: Any) -> None:
        """Judge the expressions in a part of the plan that needs plain values, such as a filter or a limit."""
        if isinstance(part, dict) and "expression_class" in part:
            self._guard.computed(self.of(part), "a condition or a limit")
        elif isinstance(part, dict | list):
            children = part.values() if isinstance(part, dict) else part
            for inner in children:
                self.consume(inner)

    def _call_origins(self, node: Node) -> Origins:
        children = [*node.get("children", ()), *filter(None, [node.get("child")])]
        arguments = [self.of(child) for child in children if child["type"] != "LAMBDA"]
        self.sort_by([*node.get("orders", ()), *node.get("arg_orders", ())])
        self.sort_by((node.get("order_bys") or {}).get("orders", ()))
        self.group_by(node.get("partitions", ()))
        self.consume([node.get(part) for part in ("filter", "filter_expr", "start_expr", "end_expr")])
        if node["type"] == "OPERATOR_CAST":
            return self._cast_origins(node, arguments[0])
        if node["type"].startswith("COMPARE_"):
            for other in arguments[1:]:
                self.compare(node["type"], arguments[0], other)
            return PLAIN
        name = _name_of(node)
        if body := next((child["lambda_expr"] for child in children if child["type"] == "LAMBDA"), None):
            inner = Expressions((), self._bound, self._guard)
            inner._in_lambda = merged([*arguments, self._in_lambda or PLAIN])
            result = inner.of(body)
            return arguments[0] if name in LIST_FILTERS else result
        if name in LIST_AGGREGATES:
            name, arguments = str(children[1].get("value", {}).get("value", name)).lower(), arguments[:1]
        if node.get("aggregate_type") == "DISTINCT" or node.get("distinct"):
            self._guard.matched(merged(arguments))
        return self._function_origins(name, node, arguments)

    def _function_origins(self, name: str, node: Node, arguments: list[Origins]) -> Origins:
        guard, given = self._guard, merged(arguments)
        if name in CARRYING:
            return _narrowed(given, node)
        if name in SORTING:
            guard.ordered(given, name)
            if name in ("least", "greatest"):
                for other in arguments[1:]:
                    guard.compared(arguments[0], other)
            return given
        if name in PICKING:
            guard.ordered(arguments[1], name)
            return arguments[0]
        if name in SEARCHING:
            guard.compared(arguments[0], merged(arguments[1:]))
        elif name not in SAFE_ON_ADDRESSES | COUNTING:
            is_aggregate = "AGGREGATE" in node["type"] or _name_of(node) in LIST_AGGREGATES
            result = guard.computed(given, name, is_aggregate)
            if name in RANKING:
                guard.ordered(given, name)
            if name in RESPELLING:
                result |= {origin for origin in given if origin.kind is Kind.TEXT}
            if any(_has_type(child, "UBIGINT") for child in node.get("children", ())):
                return result
            given = result
        if _has_type(node, "UBIGINT"):
            return frozenset([Origin(Kind.UNSIGNED)])
        return given if name in RESPELLING else PLAIN

    def _cast_origins(self, node: Node, given: Origins) -> Origins:
        if node["return_type"]["id"] == "BOOLEAN":
            return self._guard.computed(given, "a condition")
        is_disguised = not _has_type(node, "UBIGINT")
        marked = (each._replace(is_disguised=is_disguised) if each.kind in ADDRESSES else each for each in given)
        return _narrowed(frozenset(marked), node)


def _name_of(node: Node) -> str:
    if node["type"] in ("BOUND_FUNCTION", "BOUND_AGGREGATE", "WINDOW_AGGREGATE"):
        return str(node["qname"]["path"][-1]).lower()
    return str(node["type"]).lower()


def _has_type(node: Node, name: str) -> bool:
    """Return whether the expression has this type, or is a list or a struct with a part of it."""
    return f'"id": "{name}"' in json.dumps(node.get("return_type"))


def _narrowed(origins: Origins, node: Node) -> Origins:
    """Return those of the origins that a value of the expression's type can have, as after taking a struct apart."""

    def fits(origin: Origin) -> bool:
        if origin.kind in ADDRESSES:
            return origin.is_disguised or _has_type(node, "UBIGINT")
        return origin.kind is not Kind.TEXT or _has_type(node, "VARCHAR")

    return frozenset(origin if fits(origin) else Origin(Kind.PLAIN) for origin in origins)


def _constant_origins(value: Node) -> Origins:
    if value["is_null"]:
        return frozenset()
    content, kind = value["value"], value["type"]["id"]
    if kind == "HUGEINT":
        content = content["upper"] << 64 | content["lower"]
    if kind == "VARCHAR":  # DuckDB reads '0x7f10' as a number.
        with suppress(ValueError):
            content = int(content, 0)
    return frozenset([Origin(Kind.LITERAL, number=content)]) if type(content) is int and kind != "DECIMAL" else PLAIN
