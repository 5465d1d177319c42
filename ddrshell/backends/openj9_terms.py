"""OpenJ9's options and messages, which its cores and its javacores share."""

import re

from ddrshell.model.classes import JavaMethod

# How the VM's messages start, in English: nls/j9vm, nls/j9cl and nls/vrfy, OpenJ9 0.46 to 0.59.
NATIVE_SHORTAGES = (
    "native memory exhausted",
    "Failed to create a thread",
    "Failed to fork OS thread",
    "Failed to allocate JNIEnv",
    "Failed to allocate monitor",
    "Failed to allocate OS monitor",
    "Failed to create stack trace",
    "verifier unable to allocate native memory",
)
THREAD_RESULT = "retVal "  # The message about a thread has this in any language.
TAG_CHECK = "omrmemtag.c", "j9memtag.c"  # where the VM checks a block that it is to free
SWITCH = re.compile(r"-XX:([+-])([^:=]+)")
SIZE = re.compile(r"(-X[a-z]+)(\d+[kmgtKMGT]?)")
SETTING = re.compile(r"(-D[^=]*|-XX:[^=:]*|[^=:]*)(?:[=:](.*))?", re.DOTALL)


def is_native_shortage(message: str) -> bool:
    """Return whether an OutOfMemoryError's message is about native memory or threads."""
    return message.startswith(NATIVE_SHORTAGES) or THREAD_RESULT in message


def split_argument(argument: str) -> tuple[str, bool | str | None]:
    """Return an argument's name and value: ("-XX:Name", True), ("-Xmx", "64m") or ("-Xint", None)."""
    if switch := SWITCH.fullmatch(argument):
        return f"-XX:{switch[2]}", switch[1] == "+"
    setting = SIZE.fullmatch(argument) or SETTING.fullmatch(argument)
    return (setting[1], setting[2]) if setting else (argument, None)


def jit_exclusion(method: JavaMethod) -> str:
    """Return the -Xjit option that excludes a method. The braces hold a pattern, in which "[" opens a set."""
    owner = re.sub(r"/(0x)?[0-9a-f]+$", "*", method.class_name)  # A hidden class has another address in each run.
    return f"-Xjit:exclude={{{owner.replace('.', '/')}.{method.name}{method.signature.replace('[', '?')}}}"
