"""The failures that a user sees as one line."""


class ShellError(Exception):
    """A command cannot answer. The message names the cause and the offending value."""


class CannotOpen(ShellError):
    """The file is not a JVM core that can be read."""


class Unsupported(ShellError):
    """This VM or dump lacks what was asked for. The message gives the reason and a remedy."""


class Damaged(ShellError):
    """What the dump holds at an address is not what has to be there."""

    def __init__(self, message: str, address: int | None = None) -> None:
        super().__init__(message)
        self.address = address


class Fault(Damaged):
    """The dump does not hold the bytes at an address."""

    def __init__(self, address: int, reason: str) -> None:
        super().__init__(f"cannot read {address:#x}: {reason}", address)
        self.reason = reason
