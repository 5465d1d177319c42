"""How tables and columns are named. Nothing here loads numpy or DuckDB, so that Tab can use it."""

from collections.abc import Iterable, Sequence
from itertools import chain, count

from ddrshell.analysis.expressions.lookup import classes_by_short_name, classes_by_simple_name, classes_named
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import printable

# The columns that any object has, beside its fields. `*` gives the first four.
BUILT_INS = ("_address", "_size", "_retained", "_live", "_class", "_text", "_dominator")
# A number's or a time's value in SQL's own type. A field of such a name comes first, as these may not take its place.
NUMBER = "_number"
SECONDS = "_seconds"
DATE = "_date"
TIME = "_time"
DATETIME = "_datetime"
INSTANT = "_instant"
VALUE = "_value"  # whichever of the others the objects have
VALUES = (VALUE, NUMBER, SECONDS, DATE, TIME, DATETIME, INSTANT)
EXACT = "exact"
TABLES = {
    "objects": "_address _class _size _retained _live _dominator",
    "refs": "source target field position weak",
    "collections": "_address _class size capacity _size _retained",
    "entries": "collection position key value",
    "waste": "_address _class kind holder saves original members slots",
    "classes": "address name superclass loader instance_size instances bytes",
    "loaders": "_address name parent classes",
    "threads": "_address name id native_id state activity daemon virtual",
    "frames": "thread thread_name depth class method line kind",
    "locks": "lock thread thread_name relation count owner_name",
    "native_blocks": "address size callsite",
    "class_sizes": "name address objects bytes retained",
    "package_sizes": "name objects bytes retained",
    "loader_sizes": "name address objects bytes retained",
    "jar_sizes": "name objects bytes retained",
    "owners": "owner kind objects bytes retained",
    "owner_paths": "path owner objects bytes",
    "ownership": "_address owner keeper",
    "thread_sizes": "thread thread_name retained in_frames in_thread_locals",
    "frame_sizes": "thread thread_name depth class method retained largest",
    "thread_locals": "thread thread_name field key value stale retained",
}


def field_columns(java_class: JavaClass) -> dict[str, JavaField]:
    """Return a class's fields by column. SQL ignores case, so a name that is taken gets a number, subclasses first."""
    if not java_class.has(Service.FIELDS):
        return {}
    fields = [field for field in java_class.instance_fields if not field.hidden]
    depths = {owner: depth for depth, owner in enumerate(java_class.lineage)}
    ranked = sorted(fields, key=lambda field: depths.get(field.declared_in, 0))
    names = dict(zip(ranked, distinct((field.name for field in ranked), BUILT_INS), strict=True))
    return {names[field]: field for field in fields}


def class_columns(java_class: JavaClass) -> list[str]:
    return [BUILT_INS[0], *(["length"] if java_class.is_array else field_columns(java_class)), *BUILT_INS[1:4]]


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, with `:2`, `:3` and so on after any that is taken, in any letter case."""
    used, unique = {name.lower() for name in taken}, []
    for name in (printable(name) or "_" for name in names):
        spellings = chain([name], (f"{name}:{number}" for number in count(2)))
        unique.append(next(spelling for spelling in spellings if spelling.lower() not in used))
        used.add(unique[-1].lower())
    return unique


def path_text(path: Sequence[str | tuple[object]]) -> str:
    return "".join(f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in path).removeprefix(".")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def classes_for(vm: Vm, name: str) -> Sequence[JavaClass]:
    """Return the class of this name in each loader. The package and outer classes may go if only one class fits."""
    classes = classes_named(vm, name) or classes_by_simple_name(vm, name) or classes_by_short_name(vm, name)
    if not classes and not name[:1].isdigit():
        classes = [each for full, same in vm.classes.by_name().items() if full.endswith(f"${name}") for each in same]
    if len(names := sorted({each.name for each in classes})) > 1:
        raise ShellError(f"{len(names)} classes are named {name}; pick one: {', '.join(map(identifier, names[:8]))}")
    return classes
