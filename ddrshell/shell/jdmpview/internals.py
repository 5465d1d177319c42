"""The arguments of jdmpview's commands on compiled code, classes and modules, turned into the words of ours."""

import re

from ddrshell.shell.jdmpview.arguments import Misuse, Stages


def jit_stack(words: list[str]) -> Stages:
    """Return the stages for `THREAD,SP,PC[,ELS]`. Other words, such as a thread's name with a comma, are ours."""
    first, *rest = words or [""]
    if not re.search(r",(0x[0-9a-fA-F]*|[0-9]*)$", first):
        return [["!jitstack", *words]]
    thread, *places = first.split(",")
    if len(places) not in (2, 3) or not all([thread, *places]):
        raise Misuse(f"cannot take '{first}'")
    options = [word for pair in zip(("--sp", "--pc", "--els"), places, strict=False) for word in pair]
    return [["!jitstack", thread, *options, *rest]]


def jit_stack_slots(words: list[str]) -> Stages:
    return [[*jit_stack(words)[0], "--slots"]]


def rom_class(words: list[str]) -> Stages:
    if "maps" in words[1:]:
        raise Misuse("cannot show stack maps, so leave 'maps' out; '!stackslots' says which slots hold objects")
    return [["!classfile", *(word.removeprefix("name:") for word in words)]]


def object_sizes(words: list[str]) -> Stages:
    return [["!objectsizeinfo", *("--unused" if word == "-a" else word for word in words)]]


def find_modules(words: list[str]) -> Stages | None:
    topic, *rest = words or [""]
    if topic == "help":
        return [["help", "!findmodules"]]
    options = {"all": [], "name": [], "requires": ["--reading"], "package": ["--package"]}.get(topic)
    if options is not None and topic != "all" and not rest:
        raise Misuse(f"needs a name after '{topic}'")
    return None if options is None else [["!findmodules", *options, *rest]]


def module_part(words: list[str]) -> Stages | None:
    return _part("!dumpmodule", ("requires", "exports", "classes", "packages"), words)


def package_part(words: list[str]) -> Stages | None:
    return _part("!dumppackage", ("exportsto", "classes"), words)


def _part(command: str, parts: tuple[str, ...], words: list[str]) -> Stages | None:
    topic, *rest = words or [""]
    if topic.lower() in parts:
        return [[command, "--only", *words]]
    return {"all": [[command, *rest]], "help": [["help", command]]}.get(topic)
