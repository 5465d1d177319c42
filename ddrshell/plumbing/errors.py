"""The failures that a user sees as one line."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class ShellError(Exception):
    """A command cannot answer. The message names the cause and the offending value."""


class CannotOpen(ShellError):
    """The file is not a JVM core that can be read."""


class FileChanged(ShellError):
    """The dump's file is no longer what was opened, so nothing that is read from it can be trusted."""


class Unsupported(ShellError):
    """This VM or dump lacks what was asked for. The message gives the reason and a remedy."""


class MissingLayout(Unsupported):
    """The dump does not describe a type, field or constant that was asked for.

    A guard reports it and goes on, as with damage. It is not Damaged, which a probe takes for "nothing is there".
    """

    address = None


class Damaged(ShellError):
    """What the dump holds at an address is not what has to be there."""

    def __init__(self, message: str, address: int | None = None) -> None:
        super().__init__(message)
        self.address = address


class Fault(Damaged):
    """The dump does not hold the bytes at an address.

    Internal, and may change: reason.
    """

    def __init__(self, address: int, reason: str) -> None:
        super().__init__(f"cannot read {address:#x}: {reason}", address)
        self.reason = reason


class NoSuchField(ShellError, AttributeError):
    """The caller named a field that the class does not have. The dump is not at fault."""

    def __init__(self, owner: str, field: str, known: Sequence[str]) -> None:
        hint = suggestion(field, known) or (f"; it has {', '.join(known)}" if known else "; it has none")
        super().__init__(f"{owner} has no field {field}{hint}")


class NullInPath(ShellError):
    """An expression goes on from a null."""


class PartialAnswer(UserWarning):
    """Damage in the dump made an answer to a script partial."""


@contextmanager
def needing(package: str, purpose: str) -> Iterator[None]:
    """Explain a failed import of one of the packages that are installed only where they have a wheel."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise Unsupported(
            f"{purpose} needs the Python package {package}, which is left out where it has no wheel, as on Alpine or "
            f"with an old glibc; try 'pip install {package}', or take the dump to a machine with glibc 2.28 or later"
        ) from None


def with_notes(message: str, error: BaseException) -> str:
    """Return a message, followed by the notes that were added to the error on its way up."""
    notes = getattr(error, "__notes__", ())
    return "; ".join([message.removesuffix("."), *notes]) if notes else message


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the "did you mean" that ends a message, or "" if no known word is near."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    near = [by_lower[name] for name in get_close_matches(word.lower(), by_lower, n=3, cutoff=0.7)]
    return f"; did you mean {' or '.join(near)}?" if near else ""
