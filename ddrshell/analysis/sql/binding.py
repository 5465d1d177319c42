"""Finds the tables and columns in DuckDB's syntax tree of a query, and gives them names that it can look up."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ddrshell.analysis.heap.field_paths import MemberKey, Step
from ddrshell.analysis.sql.names import distinct, path_text
from ddrshell.analysis.sql.tables import SqlTable

Node = dict[str, Any]


@dataclass
class TableUse:
    """A table at one place in a query, and the columns that are asked of it there."""

    table: SqlTable
    name: str
    view: str
    alias: str
    asked: dict[tuple[Step, ...], str] = field(default_factory=dict)
    named: set[tuple[Step, ...]] = field(default_factory=set)  # not only by a `*`

    def column(self, path: Sequence[Step]) -> str | None:
        """Ask for a column or a path. Return its name in the view, or None if the table has no such column."""
        if "." in str(path[0]) and not self.table.column_named(str(path[0])):
            path = [*str(path[0]).split("."), *path[1:]]
        if (first := self.table.column_named(str(path[0]))) is None:
            return None
        key = (first, *path[1:])
        if key not in self.asked:
            taken = [*self.asked.values(), *self.table.columns] if path[1:] else []
            (self.asked[key],) = distinct([path_text(key)], taken)
        self.named.add(key)
        return self.asked[key]

    def ask_all(self) -> None:
        self.asked = {(name,): name for name in self.table.columns} | self.asked


class QueryScope(NamedTuple):
    uses: list[TableUse]
    others: set[str]  # the names of subqueries and table functions


class Binder:
    def __init__(self, table_named: Callable[[Sequence[str]], SqlTable]) -> None:
        self._table_named = table_named
        self._tables: dict[tuple[str, ...], SqlTable] = {}
        self._stars: list[tuple[Node, list[TableUse]]] = []
        self._aliases: list[Node] = []  # the names in an ORDER BY that stand for what is selected
        self.uses: list[TableUse] = []
        self.notes: list[str] = []

    def bind(self, tree: Node) -> None:
        """Rewrite the tree in place to read from views. A `*` leaves out the paths that other parts of it added."""
        self._bind(tree, (), frozenset())
        for star, uses in self._stars:
            shown = {name.lower() for use in uses for name in use.table.columns}
            shown |= {name.lower() for name in star["exclude_list"]}
            added = {name.lower(): name for use in uses for name in use.asked.values()}
            star["exclude_list"] += [name for folded, name in added.items() if folded not in shown]

    def _bind(self, node: Any, scopes: Sequence[QueryScope], defined: frozenset[str]) -> None:
        """Bind a node and all below it. `defined` has the names that WITH gives."""
        if isinstance(node, list):
            for item in node:
                self._bind(item, scopes, defined)
        if not isinstance(node, dict):
            return
        for entry in (node.get("cte_map") or {}).get("map", ()):
            self._bind(entry["value"], scopes, defined)
            defined |= {entry["key"].lower()}
        if node.get("cte_name"):
            defined |= {node["cte_name"].lower()}
        if node.get("type") == "SELECT_NODE":
            scopes = [self._scope_of(node["from_table"], defined), *scopes]
            self._group_by_aliases(node, scopes[0])
            self._aliases += _order_by_keys_naming_aliases(node)
        if any(node is alias for alias in self._aliases):
            return
        if node.get("class") in ("STAR", "POSITIONAL_REFERENCE") and scopes:
            uses = [use for use in scopes[0].uses if node.get("relation_name", "").lower() in ("", use.alias.lower())]
            for use in uses:
                use.ask_all()
            if node["class"] == "STAR" and not node["expr"]:
                self._stars.append((node, uses))
        if node.get("class") == "FUNCTION":  # as in name.upper()
            *steps, function = node["qualified_name"]["path"]
            subject: Node = {"class": "COLUMN_REF", "column_names": steps}
            if self._bind_path(subject, scopes):
                node["qualified_name"]["path"] = [*subject["column_names"], function]
                node["catalog"], node["schema"] = ["", *subject["column_names"]][-2:]
        if not self._bind_path(node, scopes):
            self._bind([value for key, value in node.items() if key != "cte_map"], scopes, defined)

    def _group_by_aliases(self, select: Node, scope: QueryScope) -> None:
        """Resolve each name in GROUP BY that is both an alias and a column, for which SQL takes the column.

        In `SELECT status._text AS status ... GROUP BY status` only the alias can be meant.
        """
        groups = select["group_expressions"]
        for position, path in enumerate(map(_path_of, groups)):
            if len(path) != 1 or not any(use.table.column_named(str(path[0])) for use in scope.uses):
                continue
            name = str(path[0]).lower()
            item = next((item for item in select["select_list"] if item["alias"].lower() == name), None)
            spellings = [[name], *([use.alias.lower(), name] for use in scope.uses)]
            if item is None or [str(step).lower() for step in _path_of(item)] in spellings:
                continue
            if len(_path_of(item)) > 1 and _path_of(item) not in map(_path_of, groups):
                groups[position] = deepcopy(item) | {"alias": ""}
            else:
                self.notes.append(
                    f"GROUP BY {path[0]} takes the table's column, and not the alias of that name; "
                    "GROUP BY ALL or a position takes what is selected."
                )

    def _scope_of(self, source: Node, defined: frozenset[str]) -> QueryScope:
        scope, joined_on, needs_all = QueryScope([], set()), [], False
        for node in _join_tree_nodes(source):
            joined_on += node.get("using_columns", ())
            needs_all |= node.get("ref_type") == "NATURAL" or node["type"] == "PIVOT"
            parts = node["qualified_name"]["path"] if node["type"] == "BASE_TABLE" else []
            is_defined = parts and parts[-1].lower() in defined and ".".join(parts[:-1]).lower() in ("", "recurring")
            if parts and not is_defined:
                scope.uses.append(self._point_at_view(node, tuple(parts)))
            elif node["type"] not in ("JOIN", "EMPTY"):
                scope.others.add((node.get("alias") or "".join(parts[-1:])).lower())
        for use in scope.uses:
            if needs_all:
                use.ask_all()
            for name in joined_on:
                use.column([name])
        return scope

    def _point_at_view(self, node: Node, parts: tuple[str, ...]) -> TableUse:
        if parts not in self._tables:
            self._tables[parts] = self._table_named(parts)
        use = TableUse(self._tables[parts], parts[-1], f"dump table {len(self.uses)}", node["alias"] or parts[-1])
        node.update(alias=use.alias, catalog_name="", schema_name="", table_name=use.view)
        node["qualified_name"] = {"path": [use.view]}
        if node.get("column_name_alias"):
            use.ask_all()
        self.uses.append(use)
        return use

    def _bind_path(self, node: Node, scopes: Sequence[QueryScope]) -> bool:
        """Replace a path by a column of the view that has it. Return False if the node is no such path."""
        path, may_be_inner = _path_of(node), False
        if not path:
            return False
        for scope in scopes:
            first = str(path[0]).lower()
            named = [use for use in scope.uses if use.alias.lower() == first]
            if path[1:] and isinstance(path[1], str) and (named or first in scope.others):
                names = [[use.alias, name] for use in named if (name := use.column(path[1:]))]
            elif may_be_inner or not (names := [[name] for use in _having(first, scope) if (name := use.column(path))]):
                # A subquery's columns are not known here, and a path must not pass over one to an outer table.
                may_be_inner |= bool(scope.others and path[1:])
                for use in named:  # The whole row, as a struct.
                    use.ask_all()
                continue
            if names:
                alias = node.get("alias", "")
                node.clear()
                node.update({"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": alias, "column_names": names[0]})
            return bool(names)
        return False


def _order_by_keys_naming_aliases(select: Node) -> list[Node]:
    aliases = [[item["alias"].lower()] for item in select["select_list"]]
    keys = (order["expression"] for modifier in select["modifiers"] for order in modifier.get("orders", ()))
    return [key for key in keys if [str(step).lower() for step in _path_of(key)] in aliases]


def _having(column: str, scope: QueryScope) -> list[TableUse]:
    """Return the tables in which to look for a column that is named without its table."""
    storing = [use for use in scope.uses if use.table.column_named(column) and not use.table.derives(column)]
    return storing or scope.uses


def _join_tree_nodes(source: Node) -> Iterator[Node]:
    yield source
    for side in ("left", "right", "source"):
        if source.get(side):
            yield from _join_tree_nodes(source[side])


def _path_of(node: Node) -> list[Step]:
    """Return the steps of `a.b`, `a['k'].b` or `a[0]`, or none for any other expression."""
    if node.get("class") == "COLUMN_REF":
        return list(node["column_names"])
    if node.get("type") not in ("ARRAY_EXTRACT", "STRUCT_EXTRACT"):
        return []
    base, literal = _path_of(node["children"][0]), node["children"][1].get("literal") or {}
    if not base or literal.get("kind") not in ("STRING", "INTEGER"):
        return []
    if node["type"] == "STRUCT_EXTRACT":
        return [*base, literal["text"]]
    return [*base, MemberKey(int(literal["text"]) if literal["kind"] == "INTEGER" else literal["text"])]
