"""How a walk says that it met damage and went on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

from ddrshell.plumbing.errors import Damaged, MissingLayout, ShellError
from ddrshell.plumbing.scope import Scope

Item = TypeVar("Item")
Method = TypeVar("Method", bound=Callable[..., Any])
UNREADABLE = (Damaged, MissingLayout)


class Problem(NamedTuple):
    message: str
    address: int | None


class Problems:
    """Collects problems until the dispatcher turns them into records.

    Internal, and may change: attempt, drain, guard_each, held_back, pending, readable, repeat, scope, watched.
    """

    def __init__(self) -> None:
        self.pending: list[Problem] = []
        self.scope = Scope()  # of the command that is running

    @property
    def partial(self) -> bool:
        """Return whether the running command has met a problem, even one that has been shown already."""
        return self.scope.met_problem or bool(self.pending)

    def among(self, things: str) -> str:
        """Return the words that must follow "no" or "nothing" in a partial answer, or "" in a whole one."""
        return f" among the {things} that could be read" if self.partial else ""

    def report(self, message: str, address: int | None = None) -> None:
        self.pending.append(Problem(message, address))

    def repeat(self, problems: Iterable[Problem]) -> None:
        """Report problems that were held back or remembered."""
        self.pending.extend(problems)

    def guard(self, what: str) -> "_Guard":
        """Return a context manager that turns damage or a missing layout into a problem about `what`."""
        return _Guard(self, what)

    def attempt(self, what: str, read: Callable[[], Item]) -> Item | None:
        """Return what `read` gives inside a `guard`, or None if it met damage."""
        with self.guard(what):
            return read()
        return None

    def readable(self, what: str, items: Iterable[Item]) -> list[Item]:
        """Return the items that a generator yields inside a `guard`, before any damage."""
        read: list[Item] = []
        with self.guard(what):
            read.extend(items)
        return read

    def guard_each(self, items: Iterable[Item], work: Callable[[Item], None], what: Callable[[Item], str]) -> None:
        """Call `work` on each item as if inside a `guard`, at less cost where the items are many."""
        for item in items:
            try:
                work(item)
            except UNREADABLE as damage:
                self.report(f"{what(item)}: {damage}", damage.address)

    def held_back(self) -> "_HeldBack":
        """Return a context manager that collects the block's problems in a list, and does not report them."""
        return _HeldBack(self)

    @contextmanager
    def watched(self) -> Iterator[list[Problem]]:
        """Yield a list that collects the block's problems, which are reported as well."""
        try:
            with self.held_back() as problems:
                yield problems
        finally:
            self.repeat(problems)

    def drain(self) -> list[Problem]:
        """Return the pending problems, and forget them."""
        drained = self.pending[:]
        self.pending.clear()
        return drained


# These two are entered for each class and frame, where a generator's cost would show.
class _Guard:
    __slots__ = ("_problems", "_what")

    def __init__(self, problems: Problems, what: str) -> None:
        self._problems, self._what = problems, what

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if isinstance(error, UNREADABLE):
            self._problems.report(f"{self._what}: {error}", error.address)
            return True
        return False


class _HeldBack:
    __slots__ = ("_outer", "_problems")

    def __init__(self, problems: Problems) -> None:
        self._problems = problems

    def __enter__(self) -> list[Problem]:
        self._outer, self._problems.pending = self._problems.pending, []
        return self._problems.pending

    def __exit__(self, *_: object) -> None:
        self._problems.pending = self._outer


def remembered(method: Method) -> Method:
    """Cache a method of an object that has `problems`, and report its problems again at every call.

    A plain cache would present a partial answer as whole the second time.
    """
    store = f"_remembered_{method.__qualname__}"

    @wraps(method)
    def recall(self: Any, *arguments: Any) -> Any:
        results = self.__dict__.setdefault(store, {})
        if arguments not in results:
            try:
                with self.problems.held_back() as problems:
                    value = method(self, *arguments)
            except ShellError:
                self.problems.repeat(problems)  # They may be why it failed.
                raise
            results[arguments] = value, list(dict.fromkeys(problems))
        value, problems = results[arguments]
        self.problems.repeat(problems)
        return value

    return cast(Method, recall)


def chain(first: int, following: Callable[[int], int], *, ring: bool = False, limit: int = 5_000_000) -> Iterator[int]:
    """Yield the nodes of a linked list, up to a null link or, in a ring, back to the first. A cycle is damage."""
    seen: set[int] = set()
    node = first
    while node:
        if node in seen:
            raise Damaged(f"the list at {first:#x} loops back to {node:#x}", node)
        if len(seen) >= limit:
            raise Damaged(f"the list at {first:#x} has more than {limit:,} nodes", node)
        seen.add(node)
        yield node
        node = following(node)
        if ring and node == first:
            return


def bounded(count: int, limit: int, what: str, address: int) -> int:
    """Return a count that was read from the dump. Raise Damaged if no real JVM could have it."""
    if not 0 <= count <= limit:
        raise Damaged(f"{what} at {address:#x} is {count:,}, outside 0 to {limit:,}", address)
    return count
