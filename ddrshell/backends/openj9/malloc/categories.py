"""The tree of memory categories that OpenJ9's port library counts its allocations under."""

from ddrshell.layout.types import Struct
from ddrshell.model.native_blocks import Amount, Category
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded

MAX_CATEGORIES = 4096
MAX_DEPTH = 32


def port_globals(java_vm: Struct) -> Struct:
    port = java_vm.follow("portLibrary")
    if port.has("omrPortLibrary"):
        port = port.follow("omrPortLibrary")
    return port.follow("portGlobals")


def category_tree(port: Struct, problems: Problems) -> Category:
    by_code = _categories(port, problems)
    children: dict[int, list[int]] = {code: [] for code in by_code}
    for code, category in by_code.items():
        with problems.guard("the children of a memory category"):
            count = bounded(category["numberOfChildren"], MAX_CATEGORIES, "their number", category.address)
            children[code] += port.types.memory.array("I", category["children"], count)
    listed = {child for codes in children.values() for child in codes}
    placed: set[int] = set()

    def branches(codes: list[int], depth: int) -> list[Category]:
        trees = []
        for code in codes:
            with problems.guard(f"the memory category {code:#x}"):
                if code not in by_code or code in placed or depth > MAX_DEPTH:
                    raise Damaged("it is not in the table, or is listed twice or too deep")
                placed.add(code)
                category = by_code[code]
                own = Amount(category["liveAllocations"], category["liveBytes"])
                trees.append(Category(category.text("name") or f"{code:#x}", own, branches(children[code], depth + 1)))
        return trees

    roots = branches([code for code in by_code if code not in listed], 0)
    roots += branches([code for code in by_code if code not in placed][:1], 0)  # A cycle has no root.
    used = [root for root in roots if any(root.total)]
    return used[0] if len(used) == 1 else Category("All", Amount(), used)


def _categories(port: Struct, problems: Problems) -> dict[int, Struct]:
    control, unknown = port.follow("control"), port.follow("unknownMemoryCategory")
    by_code = {unknown["categoryCode"]: unknown}  # This one is in no table.
    for name in ("language_memory_categories", "omr_memory_categories"):
        table = control.follow(name)
        count = bounded(table["numberOfCategories"], MAX_CATEGORIES, "the number of memory categories", table.address)
        for pointer in filter(None, port.types.memory.words(table["categories"], count)):
            with problems.guard("a memory category"):
                category = port.types.view("OMRMemCategory", pointer)
                by_code[category["categoryCode"]] = category
    return by_code
