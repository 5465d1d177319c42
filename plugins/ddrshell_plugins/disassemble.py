from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Annotated

from ddrshell.analysis.expressions.methods import find_method
from ddrshell.analysis.native.code_names import generated_code_at
from ddrshell.analysis.native.instructions import Disassembly
from ddrshell.analysis.native.symbol_search import symbols_named
from ddrshell.api import Damaged, JavaMethod, Record, Service, Session, ShellError, heading, note

from ._instructions import instruction_records

BEFORE = 6  # instructions before an address, and after it
AFTER = 14
MAX_LIMIT = 1_000_000
MAX_CHOICES = 8


def run(
    session: Session,
    target: Annotated[str, "an address, a symbol or a Java method"],
    *,
    limit: Annotated[int | None, "this many instructions, from the target on"] = None,
) -> Iterator[Record]:
    """Show machine code: round an address, or all of a function or a compiled Java method.

    Call targets and data are named. Java lines are shown where the compiler recorded them. The instructions before
    an address are decoded from the start of its function; if that is not known, a note says that they are a guess.

    Example:
        !disassemble java.lang.String.hashCode
        !disassemble java.lang.String.hashCode --limit 12
    """
    if limit is not None and not 0 < limit <= MAX_LIMIT:
        raise ShellError(f"--limit {limit} is outside 1 to {MAX_LIMIT:,}")
    subject = _resolve(session, target)
    if isinstance(subject, int):
        yield from _around(session, subject, limit)
    elif isinstance(subject, range):
        yield from _whole(session, subject, limit)
    else:
        bodies = session.vm.code.bodies(subject)
        if not bodies:
            raise ShellError(f"{subject.full_name} has no compiled code; try !bytecodes {subject.address:#x}")
        for number, body in enumerate(bodies):
            if number:
                yield heading()
            yield from _whole(session, range(body.start, body.end), limit)


def _resolve(session: Session, word: str) -> int | range | JavaMethod:
    """Return the address, the function's extent or the Java method that a word names."""
    if word[:1].isdigit() or word.startswith("(") or ")->" in word:
        address = session.evaluate(word).as_address()
        if session.service(Disassembly).extent_at(address) is None and session.has(Service.CLASSES):
            with suppress(Damaged):
                return session.vm.classes.method_at(address)
        return address
    if "." in word.partition("(")[0]:
        try:
            return find_method(session.vm, word)
        except ShellError:
            with suppress(ShellError):
                return session.evaluate(word).as_address()
            if "::" in word or not word.partition(".")[2][:1].isalpha() or not _functions(session, word):
                raise
    functions = _functions(session, word)
    if len(functions) > 1:
        choices = ", ".join(f"{extent.start:#x} {name}" for extent, name in islice(functions.items(), MAX_CHOICES))
        raise ShellError(f"{len(functions)} functions are named {word}; pick one by address: {choices}")
    if not functions:
        raise ShellError(f"no function is named {word}; try !sym *{word}*")
    extent = next(iter(functions))
    return extent or extent.start


def _functions(session: Session, name: str) -> dict[range, str]:
    """Return the functions of a name by their extents. The compiler's clones count only if there is no other."""
    symbols = [symbol for _, symbol in symbols_named(session.target, name, session.target.modules) if symbol.is_code]
    symbols = [symbol for symbol in symbols if "[clone" not in symbol.name] or symbols
    return {range(symbol.address, symbol.address + symbol.size): symbol.name for symbol in symbols}


def _title(session: Session, address: int) -> Record:
    name, code = session.service(Disassembly).names.at(address), generated_code_at(session.vm, address)
    if code and code.method:
        return heading(f"{code.name}{code.method.signature}  {code.compiler}, {code.end - code.start:,} bytes")
    if name is None:
        return heading(f"{address:#x} is in no known code")
    return heading(f"{name} [{name.module.name}]" if name.module and name.symbol else str(name))


def _whole(session: Session, extent: range, limit: int | None) -> Iterator[Record]:
    instructions = session.service(Disassembly).onwards(extent.start, extent.stop)
    yield _title(session, extent.start)
    yield from instruction_records(session, islice(instructions, limit))


def _around(session: Session, pc: int, limit: int | None) -> Iterator[Record]:
    disassembly = session.service(Disassembly)
    listing = disassembly.around(pc, 0 if limit else BEFORE, 0 if limit else AFTER)
    yield _title(session, pc)
    if listing.guessed:
        yield note(f"no known instruction boundary leads to {pc:#x}, so the instructions before it are a guess")
    instructions = islice(disassembly.onwards(pc), limit) if limit else listing.instructions
    yield from instruction_records(session, instructions, pc)
