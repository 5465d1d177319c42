"""Java's modules and packages: how a user names one, and its record."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    Pointer,
    Record,
    Service,
    Session,
    ShellError,
    class_link,
    record,
    row,
)
from ddrshell.internal import loader_name
from ddrshell.model.java_modules import JavaModule, JavaModules, JavaPackage
from ddrshell.plumbing.errors import suggestion

NO_MODULES = "This VM has no named module; they came with Java 9."


class JavaModuleFields(Fields, kind="java_module"):
    address: Pointer  # of the J9Module, or else of the object
    name: str
    version: str | None
    object: JavaObject | None
    loader: Pointer | None
    open: bool
    relation: str | None  # "read" or "exported to", if it is listed under another module or a package


class PackageFields(Fields, kind="package"):
    address: Pointer | None  # of the J9Package
    name: str
    module: str
    to_all: bool
    to_unnamed: bool
    targets: list[str]


class ModuleClassFields(Fields, kind="module_class"):
    address: Pointer
    class_: JavaClass
    module: str


def modules_of(session: Session) -> JavaModules:
    session.require(Service.DECLARATIONS)
    return session.vm.java_modules


def modules_named(session: Session, word: str) -> list[JavaModule]:
    """Return the modules that a word names: one for each layer that has this name, or the one at an address."""
    known = modules_of(session).all()
    if named := [module for module in known if module.name == word]:
        return named
    with suppress(ShellError):
        address = session.evaluate(word).as_address()
        if addressed := [module for module in known if address in (module.address, module.object)]:
            return addressed
    hint = suggestion(word, [module.name for module in known]) or "; '!findmodules' lists them"
    raise ShellError(f"no named module has the name or address '{word}'{session.problems.among('modules')}{hint}")


def packages_named(session: Session, word: str) -> list[JavaPackage]:
    modules, name, address = modules_of(session), word.replace("/", "."), read_number(word)
    packages = (package for module in modules.all() for package in modules.packages(module))
    return [package for package in packages if package.name == name or (address and package.address == address)]


def module_rows(session: Session, modules: Iterable[JavaModule], relation: str | None = None) -> Iterator[Record]:
    for module in sorted(modules, key=lambda module: module.name):
        fields = module_fields(session, module, relation)
        loader = loader_name(session.vm.objects.wrap(module.loader)).partition(" ")
        cells = {"loader": loader[2].strip('"') or loader[0], "details": fields.address}
        yield row(fields, {relation or "module": module.name, **cells})


def module_fields(session: Session, module: JavaModule, relation: str | None = None) -> JavaModuleFields:
    return JavaModuleFields(
        address=Pointer(module.address, "!dumpmodule"),
        name=module.name,
        version=module.version,
        object=session.vm.objects.wrap(module.object),
        loader=Pointer(module.loader) if module.loader else None,
        open=module.is_open,
        relation=relation,
    )


def package_fields(package: JavaPackage) -> PackageFields:
    return PackageFields(
        address=Pointer(package.address) if package.address else None,
        name=package.name,
        module=package.module.name,
        to_all=package.to_all,
        to_unnamed=package.to_unnamed,
        targets=sorted(target.name for target in package.targets),
    )


def audience(package: PackageFields) -> str:
    """Return whom a package is exported to."""
    if package.to_all:
        return "everyone"
    return ", ".join([*package.targets, *["unnamed modules"] * package.to_unnamed]) or "nobody"


def class_records(session: Session, module: JavaModule, is_wanted: Callable[[str], bool]) -> Iterator[Record]:
    """Yield the loaded classes of a module whose package is wanted."""
    modules = modules_of(session)
    for java_class in sorted(session.classes(), key=lambda each: each.name):
        package = java_class.name.partition("/")[0].rpartition(".")[0]
        with session.problems.guard(f"the module of {java_class.name}"):
            is_member = package and not java_class.is_array and modules.address_of(java_class) == module.address
            if is_member and is_wanted(package):
                fields = ModuleClassFields(address=class_link(java_class), class_=java_class, module=module.name)
                yield record(fields, f"{java_class.name}  {fields.address}")
