"""The VM's flags: the list of JDK 11 and later, or else what the options on its command line set."""

from contextlib import suppress

from ddrshell.backends.crash_log.log import MAX_SHORT_LINE, SIZE, Log, pattern, size_of
from ddrshell.model.vm import Flag

LISTED = pattern(r"(\w{1,12}) +(\w{1,99}) +:?= ?([^{]*)\{[^}]*\} *\{([^}]*)\}")
OPTION = pattern(r"-XX:([+-]?)(\w{1,99})(?:=(.*))?")
SIZED = pattern(SIZE)
SHORT_OPTIONS = {"-Xmx": "MaxHeapSize", "-Xms": "InitialHeapSize", "-Xmn": "MaxNewSize", "-Xss": "ThreadStackSize"}
GIVEN = "command line"


def flags_of(log: Log) -> list[Flag]:
    matches = filter(None, (LISTED.match(line.text[:MAX_SHORT_LINE]) for line in log.after(r"\[Global flags\]")))
    listed = [Flag(match[2], _value(match[3].strip(), match[1]), match[4]) for match in matches]
    return listed or _given(log.text("jvm_args: (.*)") or log.text("Command Line: (.*)") or "")


def _given(options: str) -> list[Flag]:
    flags: dict[str, Flag] = {}
    for word in options.split():
        if option := OPTION.match(word):
            value = option[1] == "+" if option[1] else _value(option[3] or "")
            flags[option[2]] = Flag(option[2], value, GIVEN)
        elif (name := SHORT_OPTIONS.get(word[:4])) and isinstance(size := _value(word[4:]), int):
            flags[name] = Flag(name, size >> 10 if name == "ThreadStackSize" else size, GIVEN)  # That one is in KiB.
    return sorted(flags.values(), key=lambda flag: flag.name)


def _value(text: str, kind: str = "") -> bool | int | float | str | None:
    if kind.startswith("ccstr"):
        return text or None
    if text in ("true", "false"):
        return text == "true"
    if "." not in text and (sized := SIZED.fullmatch(text.removeprefix("-"))):
        return size_of(sized[1], sized[2]) * (-1 if text[0] == "-" else 1)
    with suppress(ValueError):
        return float(text) if "." in text else text
    return text
