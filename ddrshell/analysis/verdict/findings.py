"""What a rule of `!analyze` yields."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.model.classes import JavaClass
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.text import counted, size_text


class Rank(IntEnum):
    """How grave a finding is."""

    FATAL = 1  # It ended the process.
    ROOT_CAUSE = 2  # It will not pass, and is the start of other troubles.
    CAUSE = 3
    SYMPTOM = 4  # Something else may explain it.
    OBSERVATION = 5  # It is notable, but holds up no work and takes nothing toward a limit. It is no finding.


@dataclass(frozen=True)
class Measure:
    """A quantity as evidence. `Measure(3, "thread", "at Shop.pay")` reads "3 threads at Shop.pay"."""

    value: float
    unit: str  # "byte", "second", or a noun in the singular
    what: str | Data

    def __post_init__(self) -> None:
        if not isinstance(self.value, int | float):
            raise TypeError("the value of a Measure must be a number")

    def __str__(self) -> str:
        if self.unit == "second":
            return f"{self.value:.1f} s {self.what}"
        amount = size_text(int(self.value)) if self.unit == "byte" else counted(int(self.value), self.unit)
        return f"{amount} {self.what}"


@dataclass(frozen=True)
class Cited:
    """A piece of evidence, with the line of a text file that shows it.

    Internal, and may change: file.
    """

    evidence: Measure | str | Data
    line: int | None  # from 1; None in a dump that is not text
    file: str | None = None  # if it is not the dump that is examined

    def __str__(self) -> str:
        return str(self.evidence)


@dataclass(frozen=True)
class Finding:
    """Internal, and may change: file, follows, is_observation, line."""

    cause: str  # a fixed word for scripts, such as "pool_starvation"
    summary: str | Data  # one sentence that can be pasted into a ticket
    evidence: Sequence[Cited | Measure | str | Data] = ()
    remedy: str = ""  # what usually mends it
    next: Sequence[object] = ()  # the commands that prove it: text, or Pointers
    threads: Sequence[JavaThread] = ()
    classes: Sequence[JavaClass | str] = ()
    rank: Rank = Rank.CAUSE
    weight: float = 0  # the harm: the share of the working threads that it holds up, or of a limit that it takes
    subject: object = None  # the thread, pool, object or memory area that it is about
    explains: Collection[object] = ()  # the subjects whose troubles follow from it
    line: int | None = None  # of a text file, for the evidence that names none; by default that of its first thread
    file: str | None = None  # `!analyze` fills it in.
    follows: Collection[object] = ()  # other subjects: whatever explains one of them explains this too

    @property
    def is_observation(self) -> bool:
        return self.rank == Rank.OBSERVATION


class NextStep(NamedTuple):
    """A command that is worth running on this dump, whether or not anything is wrong."""

    command: object  # text, or a Pointer
    why: str
