"""jdmpview's ways to write arguments, each turned into the words of our commands."""

import re

from ddrshell.plumbing.errors import ShellError

Stages = list[list[str]]
UNITS = {"b": 1, "h": 2, "w": 4, "g": 8}
FORMATS = {"x": "hex", "d": "signed", "u": "unsigned", "k": "pointers", "a": "pointers"}
FIND_WIDTHS = {"u8": 1, "u16": 2, "u32": 4, "u64": 8, "udata": 8, "pointer": 8}
EVERYTHING = ("*", "all")
MAX_DIGITS = 18
COMMON_OPTIONS = {"-keep": "--keep", "-i": "--ignore-case", "-ignorecase": "--ignore-case"}
CUTTING_OPTIONS = {
    "tokens": {"-keep": "--keep"},
    "charsfrom": {**COMMON_OPTIONS, "-e": "--exclude", "-exclude": "--exclude"},
    "charsto": {**COMMON_OPTIONS, "-include": "--include"},
}


class Misuse(ShellError):
    """An alias was given wrong arguments. The alias adds its usage to the message."""


def bare_hex(word: str) -> str:
    return f"0x{word}" if re.fullmatch(r"[0-9a-fA-F]+", word) else word


def _split_options(words: list[str]) -> tuple[list[str], list[str]]:
    """Split words into jdmpview's arguments, and the options of ours that follow them."""
    end = next((position for position, word in enumerate(words) if word.startswith("--")), len(words))
    return words[:end], words[end:]


def whatis(words: list[str]) -> Stages:
    return [["!whatis", *map(bare_hex, words[:1]), *words[1:]]]


def hexdump(words: list[str]) -> Stages:
    plain, options = _split_options(words)
    lengths = [str(int(word, 8)) if re.fullmatch(r"0[0-7]{1,22}", word) else word for word in plain[1:]]
    return [["!hexdump", *map(bare_hex, plain[:1]), *(word.replace("#", "0x") for word in lengths), *options]]


def j9x(words: list[str]) -> Stages:
    plain, options = _split_options(words)
    if not plain:
        return [["!hexdump", "--unit", "8", *options]]
    start, *parts = "".join(plain).split(",")
    if ".." in start:
        start, _, end = start.partition("..")
        parts.insert(0, f"({_j9x_numbers(end)})-({_j9x_numbers(start)})")
    elif parts:
        parts[0] = _j9x_numbers(parts[0], in_hex=True)
    if len(parts) > 3 or not all([start, *parts]):
        raise Misuse(f"cannot take '{' '.join(plain)}'")
    length, unit, columns = parts + ["32", "8", ""][len(parts) :]
    if columns:
        options = ["--columns", columns, *options]
    return [["!hexdump", _j9x_numbers(start), length, "--unit", unit, *options]]


def _j9x_numbers(text: str, in_hex: bool = False) -> str:
    """Return an expression with the numbers of !j9x respelt: `d32` is decimal, and if `in_hex` the others are hex."""

    def number(match: re.Match[str]) -> str:
        if re.fullmatch(r"d[0-9]+", match[0]):
            return match[0][1:].lstrip("0") or "0"
        return bare_hex(match[0]) if in_hex else match[0]

    return re.sub(r"(?<![\w.$>])\w+", number, text)


def examine(words: list[str]) -> Stages:
    """Return the stages for `x/`. The first word has the letters that follow it."""
    letters, *target = words
    parts = re.fullmatch(rf"([0-9]{{0,{MAX_DIGITS}}})([a-z]{{0,2}})", letters.lower())
    units = [UNITS[letter] for letter in parts[2] if letter in UNITS] if parts else []
    formats = [letter for letter in parts[2] if letter not in UNITS] if parts else []
    if parts is None or len(units) > 1 or len(formats) > 1 or not set(formats) <= {*FORMATS, "j", "i"}:
        raise Misuse(f"cannot take '{letters}': the units are b h w g, and the formats x d u k a i j")
    count, format_ = int(parts[1] or 1) or 1, formats[0] if formats else "x"
    if format_ == "j":
        if not target or target[0].startswith("0x"):
            return [["!elementinfo", *target[:1]]]
        return [["!instances", "--exact", target[0]], ["!elementinfo"]]
    if not target:
        raise Misuse("needs an address")
    if format_ == "i":
        return [["!disassemble", "".join(target), *(["--limit", str(count)] if parts[1] else [])]]
    usual_unit = 8 if FORMATS[format_] == "pointers" else 4
    unit = units[0] if units else usual_unit
    return [["!hexdump", "".join(target), str(count * unit), "--unit", str(unit), "--format", FORMATS[format_]]]


def _is_search(words: list[str]) -> bool:
    """Return whether the words are `PATTERN,START,END,BOUNDARY,BYTES,MATCHES`."""
    return len(words) == 1 and words[0].count(",") == 5


def _search_options(word: str, size: int) -> list[str]:
    """Return the options of !find for a search. Its END is the last place where a match of `size` bytes starts."""
    _, start, end, boundary, _, matches = word.split(",")
    is_unbounded = not end or (len(end) >= 16 and re.fullmatch(r"(0x)?f+", end.lower()))
    last = "" if is_unbounded else f"{bare_hex(end)}+{size}"
    options = {"--from": bare_hex(start), "--align": boundary, "--to": last, "--limit": matches or "1"}
    return [part for option in options.items() if option[1] for part in option]


def find(words: list[str]) -> Stages:
    if not _is_search(words):
        return typed_find(words) or [["!find", *words]]
    if not (pattern := words[0].partition(",")[0]):
        raise Misuse("needs a pattern")
    if pattern.startswith("0x"):
        digits = "0" * (len(pattern) % 2) + pattern[2:]
        return [["!find", *_search_options(words[0], len(digits) // 2), "--bytes", digits]]
    options = _search_options(words[0], len(pattern.encode(errors="replace")))
    return [["!find", *options, "--encoding", "utf-8", "--", pattern]]


def find_pointer(words: list[str]) -> Stages:
    if _is_search(words):
        return [["!find", *_search_options(words[0], 8), "--pointer", bare_hex(words[0].partition(",")[0])]]
    return [["!find", "--pointer", *map(bare_hex, words[:1]), *words[1:]]]


def typed_find(words: list[str], limit: str = "1") -> Stages | None:
    """Return the stages for DDR's `u32 PATTERN [START]`, or None if the words are not of this form."""
    kind = words[0].lower() if words else ""
    if len(words) not in (2, 3) or _split_options(words)[1] or kind not in (*FIND_WIDTHS, "ascii"):
        return None
    options = ["--limit", limit, *(["--from", bare_hex(words[2])] if words[2:] else [])]
    if kind == "ascii":
        return [["!find", *options, "--encoding", "utf-8", "--", words[1]]]
    width = FIND_WIDTHS[kind]
    if not re.fullmatch(rf"(0x)?[0-9a-f]{{1,{2 * width}}}", words[1].lower()):
        raise Misuse(f"cannot take '{words[1]}' as a {kind}: write up to {2 * width} hex digits")
    return [["!find", *options, "--align", str(width), "--number", f"{int(words[1], 16):0{2 * width}x}"]]


def find_all(words: list[str]) -> Stages:
    if (stages := typed_find(words, limit="0")) is None:
        raise Misuse(f"needs one of {', '.join(FIND_WIDTHS)} or ascii, and a pattern")
    return stages


def java_object(words: list[str]) -> Stages:
    if len(words) in (2, 3) and all(re.fullmatch(rf"[0-9]{{1,{MAX_DIGITS}}}", word) for word in words[1:]):
        end = words[2] if words[2:] else int(words[1]) + 16
        return [["!elementinfo", words[0], "--range", f"{words[1]}:{end}"]]
    return [["!elementinfo", *words]]


def compressed_object(words: list[str]) -> Stages:
    return java_object([*(f"compressed({word})" for word in words[:1]), *words[1:]])


def statics(words: list[str]) -> Stages:
    """Return the command for a class's statics. A J9Class's address may also look like a compressed reference."""
    classes = [f"class({word})" if word[:1].isdigit() else word for word in words[:1]]
    return [["!elementinfo", *classes, *words[1:]]]


def debug_event_data(words: list[str]) -> Stages:
    return [["!threads", "--fields", ",".join(f"debugEventData{number}" for number in range(1, 9)), *words]]


def info_thread(words: list[str]) -> Stages:
    if len(words) == 1 and words[0].lower() in EVERYTHING:
        return [["!threads"], ["!stack"]]
    return [["!stack", *words]] if words else [["!threads"]]


def info_class(words: list[str]) -> Stages:
    orders = {"-sort:name": ["class"], "-sort:count": ["count"], "-sort:size": ["bytes"]}
    names = [word for word in words if word.lower() not in (*orders, *EVERYTHING)]
    if names and "*" not in names[0]:
        return [["!classinfo", *names]]
    sorts = [["sort", *orders[word.lower()]] for word in words if word.lower() in orders]
    return [["!histogram", "--all", *(name.replace("/", ".") for name in names)], *sorts]


def info_heap(words: list[str]) -> Stages:
    return [["!heap", "--regions"] if words else ["!heap"]]


def monitors(words: list[str]) -> Stages | None:
    """Return the stages for jdmpview's `!monitors`, or None for words that our command takes itself."""
    topic, *rest = [word.lower() for word in words] or ["--"]
    if topic.startswith("-"):
        return None
    if topic in ("objects", "system", "table", "tables") and rest in ([], ["all"], ["active"]):
        return [["!monitors", *(["--all"] if topic == "system" and rest == ["all"] else [])]]
    if topic == "deadlock" and not rest:
        return [["!deadlock"]]
    if topic in ("object", "thread", "j9vmthread") and len(rest) == 1:
        return [["!elementinfo" if topic == "object" else "!threadmonitors", words[1]]]
    raise Misuse(f"cannot take '{' '.join(words)}'")


def snap_format(words: list[str]) -> Stages:
    """Return the command for `!snapformat`, whose only plain word is a file to write."""
    options, thread, rest = ["--all"], list[str](), list(words)
    while rest:
        word = rest.pop(0)
        if word == "-help":
            return [["help", "!snapformat"]]
        if word in ("-f", "-d", "-t", "-s", "--file", "--formats", "--select") and not rest:
            raise Misuse(f"needs a value after {word}")
        if word == "-t":
            thread = ["--", rest.pop(0)]
        elif word in ("-f", "-d", "-s", "--file", "--formats", "--select"):
            options += [word, rest.pop(0)]
        else:
            options += [word] if word.startswith("-") else ["-f", word]
    return [["!trace", *options, *thread]]


def cutting(name: str, words: list[str]) -> list[str]:
    """Respell the options of tokens, charsFrom or charsTo. Any other word is the pattern, even one like -Xmx."""
    known = CUTTING_OPTIONS[name]
    known = known | {ours: ours for ours in (*known.values(), "--help", "-h")}
    plain = [word for word in words if word.lower() not in known and word != "--"]
    return [name, *(known[word.lower()] for word in words if word.lower() in known), *["--"] * bool(plain), *plain]


def grep_context(words: list[str]) -> list[str]:
    """Respell jdmpview's grep: +N keeps lines after a match, -N lines before it, and +-N both."""
    words = ["-E" if word in ("-r", "-G") and "--" not in words[:at] else word for at, word in enumerate(words)]
    flags = {"+": "-A", "-": "-B", "+-": "-C"}
    context = re.fullmatch(r"(\+-|\+|-)(\d+)", words[1]) if words[2:] else None
    return [words[0], flags[context[1]], context[2], *words[2:]] if context else words
