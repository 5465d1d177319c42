from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.native.code_names import CodeNames, generated_code_at
from ddrshell.analysis.native.symbol_search import symbols_named
from ddrshell.api import Fields, Pointer, Record, Session, ShellError, record, row
from ddrshell.plumbing.errors import suggestion
from ddrshell.target.modules import Module


class SymbolFields(Fields, kind="symbol"):
    address: Pointer
    name: str | None
    offset: int
    size: int | None
    type: str
    module: str | None


def run(
    session: Session,
    name: Annotated[str, "a symbol, a pattern with * and ?, or an address"],
    *,
    module: Annotated[str | None, "only in the library with this name"] = None,
) -> Iterator[Record]:
    """Find native symbols by name, or name an address.

    A C++ function is found with or without its parameters, or by its mangled name. An address may also be in a compiled
    Java method, the interpreter or a stub. `!modules` shows which symbols each library has.

    Example:
        !sym JNI_CreateJavaVM
        !sym Java_* --module libjava.so
    """
    target = session.target
    if name[:1].isdigit() or name.startswith("("):
        yield _symbol_record(session, session.evaluate(name).as_address())
        return
    modules = list(target.modules) if module is None else target.modules.named(module)
    if module is not None and not modules:
        raise ShellError(f"no module is named {module}{suggestion(module, (each.name for each in target.modules))}")
    symbols = list(symbols_named(target, name, modules))
    if not symbols:
        raise ShellError(f"no symbol matches {name}; !modules shows which libraries have symbols")
    for owner, symbol in symbols:
        address, kind = Pointer(symbol.address), "function" if symbol.is_code else "data"
        yield row(
            SymbolFields(address=address, name=symbol.name, offset=0, size=symbol.size, type=kind, module=owner.name),
            {"address": address, "size": symbol.size, "type": kind, "module": owner.name, "name": symbol.name},
        )


def _symbol_record(session: Session, address: int) -> Record:
    name = session.service(CodeNames).at(address)
    if name is None:
        raise ShellError(f"{address:#x} is in no library and no generated code; try !mappings {address:#x}")
    module, code = name.module, generated_code_at(session.vm, address)
    kind, size, place = str(name.kind), None, ""
    if isinstance(module, Module) and (symbol := session.target.symbols.of(module).at(address)):
        kind, size = "function" if symbol.is_code else "data", symbol.size
        place = f" [{module.name}+{address - module.start:#x}]"
    elif code:
        size, place = code.end - code.start, f" [{code.compiler}]" if code.compiler else ""
    at, file = Pointer(address), module.name if module else None
    fields = SymbolFields(address=at, name=name.symbol, offset=name.offset, size=size, type=kind, module=file)
    return record(fields, f"{address:#x}  {name}{place}")
