"""The frames of the thread that failed.

Source: frame::print_on_error and print_C_frame in runtime/frame.cpp, JDK 6 to 25.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ddrshell.backends.crash_log.log import HEX, MAX_SHORT_LINE, Log, pattern
from ddrshell.backends.text.prefixes import Line
from ddrshell.model.classes import NamedMethod
from ddrshell.model.listings import ListedFrame
from ddrshell.model.threads import NamedFrame

MethodMaker = Callable[[str, str, str], NamedMethod]  # from a class's name, a method's name and a signature

FRAME = re.compile(r"([CVJjvA]) +(\S.*)")
LIBRARY = pattern(rf"\[(.{{1,260}}?)\+{HEX}\] *(.*)")
ADDRESS = pattern(HEX)
OFFSET = pattern(rf"\+{HEX}")
COMPILE_ID = pattern(r"\d{1,9}%? +(?:(c1|c2|jvmci|graal\w*) +)?")
METHOD = re.compile(r"([^\s(]+)(\([^\s)]*\)\[*(?:L[^\s;]*;|\w))?(?:\+(\d{1,6}))?")
COMPILED_PC = pattern(rf"@ {HEX} \[0x\w{{1,16}}\+{HEX}\]")
HIDDEN_SUFFIX = re.compile(r"\+(?=0x)")
# Solaris prints a C++ function's result, as in "void*Arena::grow(unsigned long)".
RESULT_TYPE = re.compile(r"[\w :<>*&]{1,200}?[ *&](?=\w+(?:::~?\w+)*(?:<[^(]{0,400})?\()")
ENTERS_VM = ("Unsafe_", "JVM_", "jni_")
UNSAFE = ("sun.misc.Unsafe", "jdk.internal.misc.Unsafe")
NOT_LISTED = "the log has no native frame from here to the Java code"
MAX_UNLISTED = 4  # Java frames that the walk of a native stack may pass over, as it does a native method's own


class FrameReader:
    def __init__(self, method: MethodMaker, library_starts: Mapping[str, int]) -> None:
        self._method, self._starts = method, library_starts

    def stack(self, log: Log, pc: int | None, is_in_native: bool) -> list[ListedFrame]:
        """Return the native and the Java frames as one stack. With neither list, the heading may name one frame."""
        # If printing them with their source lines fails, JDK 21 and later print the native frames again.
        native = max((self._frames(lines) for lines in log.after_each("Native frames:")), key=len, default=[])
        if not (native and (native[0].library or native[0].symbol or native[0].java)):
            native[:1] = self._frames(_problematic(log)) or native[:1]  # Windows names no generated code in the list.
        if native and pc:
            native[0] = native[0]._replace(pc=pc)
        frames = _merged(native, self._frames(log.after("Java frames:")))
        return _with_native_methods(frames, is_in_native)

    def _frames(self, lines: Iterable[Line]) -> list[ListedFrame]:
        matches = ((FRAME.match(line.text[:MAX_SHORT_LINE]), line.number) for line in lines)
        return [self._frame(match[1], match[2], number) for match, number in matches if match]

    def _frame(self, letter: str, text: str, number: int) -> ListedFrame:
        if letter in "JjA" and (java := self._java(letter, text, number)):
            return java
        if text.startswith("~"):
            name, _, rest = text[1:].partition(" 0x")
            address = ADDRESS.match(f"0x{rest}")
            return ListedFrame(int(address[1], 16) if address else None, name, is_stub=True, dump_line=number)
        if placed := LIBRARY.match(text):
            library, distance = placed[1], int(placed[2], 16)
            pc = self._starts[library.lower()] + distance if library.lower() in self._starts else None
            symbol, offset = _symbol(placed[3])
            return ListedFrame(pc, symbol, offset if symbol else distance, library, dump_line=number)
        address = ADDRESS.match(text)
        return ListedFrame(int(address[1], 16) if address else None, dump_line=number)

    def _java(self, letter: str, text: str, number: int) -> ListedFrame | None:
        task = COMPILE_ID.match(text)
        named = METHOD.match(text, task.end() if task else 0)
        owner, _, name = named[1].rpartition(".") if named else ("", "", "")
        if not (named and owner):
            return None
        method = self._method(HIDDEN_SUFFIX.sub("/", owner), name, named[2] or "")
        if letter == "j":
            frame = NamedFrame(method, "interpreted", int(named[3]) if named[3] else None, dump_line=number)
            return ListedFrame(java=frame, dump_line=number)
        place = COMPILED_PC.search(text)
        pc, offset = (int(place[1], 16), int(place[2], 16)) if place else (None, None)
        is_native = "(0 bytes)" in text  # A native method's wrapper has no bytecodes.
        frame = NamedFrame(method, "native" if is_native else "compiled", pc=pc, dump_line=number)
        return ListedFrame(pc, offset=offset, java=frame, dump_line=number)


def _problematic(log: Log) -> list[Line]:
    title = log.headed("Problematic frame:")
    return [line for line in log.heading if title and line.number > title[1]][:1]


def _symbol(text: str) -> tuple[str | None, int | None]:
    """Return the function and the offset in "name(int)+0x1f  (file.cpp:12)"."""
    offsets = list(OFFSET.finditer(text))
    name = text[: offsets[-1].start()] if offsets else text.partition("  (")[0]
    result = None if name.startswith("operator") else RESULT_TYPE.match(name)
    if result and result[0].count("<") == result[0].count(">") and "operator" not in result[0]:
        name = name[result.end() :]
    is_only_source = name.startswith("(") and name.endswith(")")
    return (None, None) if is_only_source else (name or None, int(offsets[-1][1], 16) if offsets else None)


def _merged(native: list[ListedFrame], walked: list[ListedFrame]) -> list[ListedFrame]:
    """Return the native frames with the Java frames that only the second list has."""
    java = [frame for frame in walked if frame.java]
    depths = [depth for depth, frame in enumerate(native) if frame.java]
    if not java:
        return native
    if not depths:
        return [*native, java[0]._replace(gap=NOT_LISTED if native else None), *java[1:]]
    first = native[depths[0]].java
    alike = (
        at for at, each in enumerate(java[:MAX_UNLISTED]) if first and each.java and each.java.method is first.method
    )
    passed = next(alike, None)
    if passed is None:
        return native
    return [
        *native[: depths[0]],
        *java[: passed if depths[0] else 0],
        *native[depths[0] :],
        *java[passed + len(depths) :],
    ]


def _with_native_methods(frames: list[ListedFrame], is_in_native: bool) -> list[ListedFrame]:
    """Return the frames with each native method marked. The log shows it as interpreted, at bci 0."""
    is_innermost = True
    for depth, frame in enumerate(frames):
        if java := frame.java:
            callee = frames[depth - 1] if depth else ListedFrame()
            was_called = not (callee.library or "jvm.").lower().startswith(("libjvm", "jvm."))
            was_called |= (callee.symbol or "").startswith(ENTERS_VM)
            was_called |= is_innermost and depth > 0 and (is_in_native or java.method.class_name in UNSAFE)
            if java.kind == "interpreted" and java.bci == 0 and was_called:
                frames[depth] = frame._replace(java=replace(java, kind="native", bci=None))
            is_innermost = False
    return frames
