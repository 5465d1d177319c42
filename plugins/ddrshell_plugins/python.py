from collections.abc import Iterator

from ddrshell.api import Record, Session
from ddrshell.shell.python_prompt import python_prompt


def run(session: Session) -> Iterator[Record]:
    """Open a Python prompt on this dump.

    There, 'session' is the object that plugins get and that ddrshell.open gives, and run("COMMAND") gives a command's
    records. Ctrl-D comes back.

    Example:
        !python
    """
    python_prompt(session)
    yield from ()
