"""Bytecodes against javap, on classes that the VM has linked and run."""

import re
import subprocess

import pytest

from ddrshell.model.bytecodes import NAMES
from support.altered import altered
from support.cores import SCENARIO, core_of, folder_of, java_home
from support.running import records, session_of, shell, text

# Between them: wide forms, both switches, numbers of each kind, lambdas and method handles.
LIBRARY = [
    *("java.lang.String", "java.lang.Long", "java.lang.Math", "java.lang.Character", "java.lang.CharacterDataLatin1"),
    *("java.util.HashMap", "java.util.concurrent.ConcurrentHashMap", "java.lang.invoke.InvokerBytecodeGenerator"),
]
INSTRUCTION = re.compile(r"\s+(\d+): ([a-z]\w*)\s*(.*?)\s*(?:// (\w+) ?(.*))?")
PRIMITIVES = ("boolean", "byte", "char", "short", "int", "long", "float", "double")
ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", "\b": "\\b", "\f": "\\f", '"': '\\"', "\\": "\\\\"}


def javap(jdk, classes, path):
    """For each class, name and signature: the bytecodes, and the lines that start at each index."""
    command = [java_home(jdk) / "bin" / "javap", "-c", "-p", "-s", "-l", "-cp", path, *classes]
    output = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120).stdout
    found, owner, previous = {}, None, ""
    for line in output.split("\n"):
        if declared := re.match(r"(?:\w+ )*?(?:class|interface) ([\w.$]+)", line):
            owner = declared[1]
        elif line.startswith("    descriptor: ("):
            name = previous.partition("(")[0].split()[-1]
            name = "<clinit>" if name == "{};" else "<init>" if name == owner else name
            code, lines = found[owner, name, line.split()[-1]] = [], {}
        elif start := re.fullmatch(r"\s+line (\d+): (\d+)", line):
            lines.setdefault(int(start[2]), []).append(int(start[1]))
        elif match := INSTRUCTION.fullmatch(line):
            code.append(expected(owner, *match.groups()))
        elif case := re.fullmatch(r" {8,}(-?\d+|default): (\d+)", line):
            code[-1][2].append(f"{case[1]} {case[2]}")
        previous = line
    return found


def expected(owner, bci, name, operands, kind, constant):
    numbers = [] if name.endswith("switch") else operands.replace(",", " ").split()
    if name.endswith("switch"):
        constant = None
    elif kind:
        numbers = numbers[1:] if name == "multianewarray" else []
    if kind in ("Field", "Method", "InterfaceMethod", "InvokeDynamic"):
        path, _, signature = re.sub(r"^#\d+:", "", constant).replace('"', "").partition(":")
        holder, _, member = path.rpartition(".")
        prefix = "" if kind == "InvokeDynamic" else f"{source_name(holder) if holder else owner}."
        constant = prefix + member + ":" * (kind == "Field") + signature
    elif kind == "class":
        constant = source_name(constant.strip('"')) if constant else owner
    elif kind in ("int", "long"):
        constant = int(constant.rstrip("l"))
    elif kind in ("float", "double"):
        constant = f"{float(constant[:-1]):.5g}"
    elif kind == "String":
        constant = plain(constant.replace("\\'", "'"))
    return int(bci), name, numbers, constant


def plain(string):
    """How javap prints other characters depends on its version and its locale."""
    return string.rstrip() if string.isascii() and string.isprintable() and not re.search(r"\?|\\u", string) else "?"


def source_name(internal):
    element = internal.lstrip("[")
    if element != internal:
        primitives = dict(zip("ZBCSIJFD", PRIMITIVES, strict=True))
        element = (primitives.get(element) or element[1:-1]) + "[]" * (len(internal) - len(element))
    return element.replace("/", ".")


def actual(bytecode):
    kind, value = bytecode.constant or (None, None)
    operands = [str(operand) for operand in bytecode.operands]
    if bytecode.name.endswith("switch"):
        operands = [*(f"{key} {target}" for key, target in bytecode.cases), f"default {operands[0]}"]
    if kind in ("float", "double"):
        value = f"{value:.5g}"
    elif kind == "String":
        value = plain("".join(ESCAPES.get(letter, letter) for letter in value))
    return bytecode.bci, bytecode.name, operands, value


def compare(name, jdk, path, library=()):
    """The opcodes that were compared."""
    session, seen = session_of(name), set()
    classes = [each for each in session.vm.classes.all() if not each.is_array and "$$Lambda" not in each.name]
    classes = [each for each in classes if each.name.startswith("scenario.") or each.name in library]
    truth = javap(jdk, [each.name for each in classes], path)
    for method in (method for each in classes for method in each.methods):
        code, lines = truth.get((method.owner.name, method.name, method.signature), ([], {}))
        if code:
            assert [actual(bytecode) for bytecode in session.vm.code.bytecodes(method)] == code, method
            assert all(method.line_at(bci) in numbers for bci, numbers in lines.items()), method
            seen.update(opcode for _, opcode, _, _ in code)
    assert not session.problems.drain()
    return seen


def test_there_is_a_name_for_each_opcode():
    assert (len(NAMES), NAMES.index("iinc"), NAMES.index("wide")) == (202, 132, 196)


@pytest.mark.parametrize("jdk", [8, 11, 17, 21, 25])
def test_hotspot_matches_javap(jdk):
    name = f"{jdk}-g1-ask"
    seen = compare(name, jdk, folder_of(name) / "app", LIBRARY)
    assert seen >= {"lookupswitch", "ldc", "ldc_w", "ldc2_w", "invokeinterface", "newarray", "iinc"}
    assert jdk == 8 or seen >= {"tableswitch", "invokedynamic"}


@pytest.mark.parametrize("name", ["j9-8-crash", "j9-17-gencon", "j9-21-gencon"])
def test_openj9_matches_javap(name, tmp_path):
    jdk, sources = 8, (SCENARIO / "scenario").glob("*.java")  # All these cores ran classes from that javac.
    command = [
        java_home(jdk) / "bin" / "javac",
        "-g",
        "-nowarn",
        "-source",
        "8",
        "-target",
        "8",
        "-d",
        tmp_path,
        *sources,
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    assert compare(name, jdk, tmp_path) >= {"ldc", "ldc2_w", "invokeinterface", "new", "areturn", "monitorenter"}


@pytest.mark.parametrize("name", ["sample", "j9-8-crash"])  # In a fresh core, hotOuter may have no code of its own.
def test_a_method_is_named_by_name_signature_or_address(name):
    (method,) = [
        each for each in session_of(name).vm.classes.named("scenario.Locks")[0].methods if each.name == "hotOuter"
    ]
    inside = session_of(name).vm.code.bodies(method)[0].start + 9
    words = ["scenario.Locks.hotOuter", "scenario/Locks.hotOuter(I)V", hex(method.address), hex(inside)]
    found = records(name, *(f"!bytecodes {word}" for word in words), kind="bytecode")
    assert {(each["command"], each["method"]) for each in found} == {
        (n, "scenario.Locks.hotOuter") for n in range(1, 5)
    }
    assert "invokestatic     scenario.Locks.hotInner(I)V" in text(name, f"!bytecodes {words[0]}")


def test_what_is_not_one_method_is_refused():
    complaints = {
        "java.lang.String.indexOf": "pick one: java.lang.String.indexOf(I)I",
        "java.lang.String.indexOf(D)": "has no signature (D)",
        "scenario.Locks.rst": "did you mean rest",
        "scenario.Natives.writeTo": "is native",
        "rest": "write CLASS.NAME",
        "0x1230": "neither a method nor in a compiled one",
    }
    done = shell(core_of("25-g1-crash"), input="\n".join(f"!bytecodes {word}" for word in complaints))
    for error, complaint in zip(done.stderr.splitlines(), complaints.values(), strict=True):
        assert complaint in error


def test_a_broken_opcode_ends_the_listing_with_a_problem(tmp_path):
    (method,) = [
        each for each in session_of("j9-8-crash").vm.classes.named("scenario.Locks")[0].methods if each.name == "rest"
    ]
    folder = altered("j9-8-crash", tmp_path, {method.bytecode_start + 3: b"\xfd"})
    found = records(folder, "!bytecodes scenario.Locks.rest", status=4)
    assert [each["kind"] for each in found] == ["bytecode", "problem"]
    assert found[1]["address"] == hex(method.bytecode_start + 3)
    (folder / "core").unlink()
