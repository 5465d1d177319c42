"""Follows each of the dump's columns through DuckDB's bound plan of a query.

In that plan every `*`, alias, macro and implicit cast is spelt out, so no way of writing a query hides a use.
Source: what `json_serialize_plan` gives without the optimizer, DuckDB 2.0. An operator that is not known here fails the
query, and is not passed over.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ddrshell.analysis.sql.binding import Node
from ddrshell.analysis.sql.origins import PLAIN, AddressGuard, Origins, merged
from ddrshell.analysis.sql.plan_expressions import Expressions

Columns = list[Origins]
KEEP_COLUMNS = {"FILTER", "ORDER_BY", "DISTINCT", "LIMIT", "SAMPLE"}
JOINS = {"COMPARISON_JOIN", "ANY_JOIN", "ASOF_JOIN", "POSITIONAL_JOIN", "CROSS_PRODUCT"}
SET_OPERATIONS = {"UNION", "EXCEPT", "INTERSECT"}


class Lineage:
    """Traces a plan's columns. `tables` has the origins of the columns of each of the dump's tables."""

    def __init__(self, tables: Mapping[str, Sequence[Origins]], guard: AddressGuard) -> None:
        self._tables, self._guard = tables, guard
        self._bound: dict[int, Columns] = {}  # by the number that DuckDB gives to each source of columns
        self._ctes: dict[int, Columns] = {}

    def columns_of(self, node: Node) -> Columns:
        """Return the origins of each column that an operator gives. Raise LookupError if it cannot be followed."""
        kind = node["type"].removeprefix("LOGICAL_")
        if kind == "MATERIALIZED_CTE":
            definition, body = node["children"]
            self._ctes[node["table_index"]] = self.columns_of(definition)
            return self.columns_of(body)
        if kind == "RECURSIVE_CTE":
            columns = self._columns_of_recursion(node)
        else:
            columns = self._columns_of_operator(kind, node, [self.columns_of(child) for child in node["children"]])
        if "table_index" in node:
            self._bound[node["table_index"]] = columns
        return columns

    def _columns_of_operator(self, kind: str, node: Node, inputs: list[Columns]) -> Columns:
        given = [column for columns in inputs for column in columns]
        expressions = Expressions(given, self._bound, self._guard)
        if kind in JOINS:
            return self._columns_of_join(node, inputs, expressions)
        if kind in SET_OPERATIONS:
            columns = [merged(sides) for sides in zip(*inputs, strict=True)]
            if kind != "UNION":
                for sides in zip(*inputs, strict=True):
                    self._guard.compared(sides[0], merged(sides[1:]))
            return columns
        if kind in KEEP_COLUMNS:
            expressions.sort_by(node.get("orders") or (node.get("order_by") or {}).get("orders", ()))
            expressions.group_by(node.get("distinct_targets", ()))
            expressions.consume([node.get(part) for part in ("expressions", "limit_val", "offset_val")])
            return _picked(given, node.get("projection_map"))
        if kind == "EXPRESSION_GET":
            return [merged(map(expressions.of, cells)) for cells in zip(*node["expressions"], strict=True)]
        made = [expressions.of(each) for each in node.get("expressions", ())]
        match kind:
            case "PROJECTION":
                return made
            case "WINDOW" | "UNNEST":
                self._bound[node[f"{kind.lower()}_index"]] = made
                return given + made
            case "AGGREGATE_AND_GROUP_BY":
                groups = expressions.group_by(node.get("groups", ()))
                groupings = [PLAIN] * len(node.get("grouping_functions", ()))
                self._bound |= {node["group_index"]: groups, node["aggregate_index"]: made}
                self._bound[node["groupings_index"]] = groupings
                return groups + made + groupings
            case "GET":
                return self._columns_of_scan(node, given)
            case "CTE_REF":
                return self._ctes[node["cte_index"]]
            case "PIVOT":
                keys, total = node["bound_pivot"]["group_count"], len(node["bound_pivot"]["types"])
                return given[:keys] + [merged(given[keys:-1])] * (total - keys)
            case "DUMMY_SCAN":
                return [PLAIN]
            case "CHUNK_GET":
                return [PLAIN] * len(node["chunk_types"])
            case "EMPTY_RESULT":
                return [frozenset()] * len(node["return_types"])
        raise LookupError(kind)

    def _columns_of_recursion(self, node: Node) -> Columns:
        """Follow the recursive part until it brings no column a new origin."""
        start, step = node["children"]
        columns, before = self.columns_of(start), None
        while columns != before:
            before = self._ctes[node["table_index"]] = columns
            columns = [merged(sides) for sides in zip(columns, self.columns_of(step), strict=True)]
        Expressions(columns, self._bound, self._guard).consume(node.get("payload_aggregates"))
        return columns

    def _columns_of_scan(self, node: Node, given: Columns) -> Columns:
        wanted = [column["index"] for column in node.get("column_indexes", ())]
        function = node["qname"]["path"][-1]
        if function == "seq_scan":
            stored = dict(enumerate(self._tables[node["function_data"]["table"]]))
            return [stored.get(index, PLAIN) for index in wanted] or [PLAIN]  # A scan has at least one column.
        passed_on = [given[index] for index in node.get("projected_input", ())]
        arguments = merged(given[: len(node.get("input_table_types", ()))])
        if function != "unnest":
            arguments = self._guard.computed(arguments, function)
        return [arguments] * max(len(wanted), 1) + passed_on

    def _columns_of_join(self, node: Node, inputs: list[Columns], both: Expressions) -> Columns:
        left, right = (Expressions(columns, self._bound, self._guard) for columns in inputs)
        for condition in node.get("conditions", ()):
            if condition.get("right"):
                both.compare(condition["comparison"], left.of(condition["left"]), right.of(condition["right"]))
            else:
                both.consume(condition)
        both.consume([node.get(part) for part in ("condition", "predicate", "expressions")])
        first = _picked(inputs[0], node.get("left_projection_map"))
        second = _picked(inputs[1], node.get("right_projection_map"))
        match node.get("join_type"):
            case "SEMI" | "ANTI":
                return first
            case "RIGHT_SEMI" | "RIGHT_ANTI":
                return second
            case "MARK":
                self._bound[node["mark_index"]] = [PLAIN]
                return [*first, PLAIN]
        return first + second


def _picked(columns: Columns, positions: Any) -> Columns:
    return [columns[position] for position in positions] if positions else columns
