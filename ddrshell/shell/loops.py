"""DDR's `!foreach`, which makes a list, and `!do`, which runs a command for each of its elements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple

from ddrshell.api.records import Record, heading, note
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import counted
from ddrshell.shell.parse.words import is_blank
from ddrshell.shell.piping import piped_address

SEPARATOR = "=" * 40


@dataclass
class Elements:
    texts: list[str] = field(default_factory=list)
    is_open: bool = False  # The lines that follow are elements, not commands.

    def takes(self, line: str) -> bool:
        """Take a line of input if the list is open, and return whether it did. An empty line or a `do` closes it."""
        words = line.lower().split()
        self.is_open &= bool(words) and words[0] not in ("do", "!do")
        if self.is_open and not is_blank(line):
            self.texts.append(line.strip())
        return self.is_open


class Loop(NamedTuple):
    """What these commands are given."""

    elements: Elements
    answer: Callable[[list[str]], Iterator[Record]]  # runs one command, and reports its failure
    piped: Iterator[Record] | None = None


def foreach(loop: Loop, element: Annotated[Sequence[str], "addresses, names or other words"] = ()) -> Iterable[Record]:
    """Make the list that 'do' works through.

    After | it takes each record's address, or each line that tokens, charsfrom or charsto left. With neither words nor
    a pipe, it takes the lines that follow, up to an empty one.

    Example:
        !threads --state blocked | foreach
        foreach main Finalizer
    """
    if loop.piped is not None and element:
        raise ShellError(f"foreach takes its elements from the pipe, so it does not take '{' '.join(element)}'")
    loop.elements.texts = []  # If the pipe fails, `do` must not go through an older list.
    loop.elements.texts = list(element) if loop.piped is None else _piped_elements(loop.piped)
    loop.elements.is_open = loop.piped is None and not element
    return [] if loop.elements.is_open else [note(f"The list has {counted(len(loop.elements.texts), 'element')}.")]


def _piped_elements(records: Iterable[Record]) -> list[str]:
    texts, kinds = [], set()
    for record in (record for record in records if record.is_result):
        kinds.add(record.kind)
        if (address := piped_address(record, str)) is not None:
            texts.append(hex(address))
        elif record.kind == "line":
            texts.append(record.fields["text"].strip())
    if kinds and not texts:
        raise ShellError(f"the {', '.join(sorted(kinds))} records have no address; pick a word of each with 'tokens'")
    return list(filter(None, texts))


def do(
    loop: Loop, command: Annotated[Sequence[str], "[echo] [quiet] [token=TEXT], then a command"]
) -> Iterator[Record]:
    """Run a command once for each element of the list that 'foreach' made.

    The element is its last argument, or with token=TEXT stands for that text in its arguments. 'echo' shows each
    command, and 'quiet' leaves out the lines between their answers. One that fails does not stop the rest.

    Example:
        foreach 1 2 3
        do quiet token=N !print N * N
    """
    words, switches, token = list(command), set(), ""
    while words and (words[0] in ("echo", "quiet") or words[0].startswith("token=")):
        word = words.pop(0)
        switches.add(word)
        token = word.removeprefix("token=") if word.startswith("token=") else token
    if not words or words[0].lower().removeprefix("!") in COMMANDS:
        raise ShellError("do needs a command to run, other than do and foreach")
    if not loop.elements.texts:
        yield note("The list is empty; 'foreach' makes one.")
    for number, element in enumerate(list(loop.elements.texts)):
        arguments = [word.replace(token, element) for word in words[1:]] if token else [*words[1:], element]
        if number and "quiet" not in switches:
            yield heading(SEPARATOR)
        if "echo" in switches:
            yield heading(" ".join([">", words[0], *arguments]))
        for record in loop.answer([words[0], *arguments]):
            yield replace(record, fields=record.fields | {"foreach": element})


COMMANDS: dict[str, Callable[..., Iterable[Record]]] = {"foreach": foreach, "do": do}
