from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import (
    Case,
    Fields,
    JavaClass,
    JavaObject,
    Pointer,
    Record,
    Session,
    caveat,
    counted,
    heading,
    matcher,
    note,
    object_link,
    omitted,
    quoted,
    record,
)
from ddrshell.api.facts import EndedThread, ExceptionGroup, Failure
from ddrshell.internal import spelt_out

GROUPS = 15
SHOWN_MESSAGES = 3
SHOWN_FRAMES = 4  # and then the program's innermost


class ExceptionFields(Fields, kind="exception"):
    address: JavaObject  # of one of them
    class_: JavaClass
    count: int
    live: int
    futures: int
    preallocated: bool
    messages: Sequence[dict[str, object]]  # each text, with its count
    frames: Sequence[str] | None


class EndedThreadFields(Fields, kind="ended_thread"):
    address: JavaObject
    name: str
    uncaught: bool | None  # None if the heap does not tell
    exception: JavaObject | None


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a class's name or of a message; * is a wildcard"] = None,
    *,
    threads: Annotated[bool, "list the threads that have ended instead, and why"] = False,
    all_: Annotated[bool, f"every group, message and frame, not the first {GROUPS} groups"] = False,
) -> Iterator[Record]:
    """List the exceptions in the heap, garbage included, by class and stack, with their messages.

    An exception that was caught lies in the heap until a collection takes it, so this is a log of the last moments,
    even of what the program did not log. One that is live is kept by something, such as a future that failed. Those
    that the VM makes in advance come last.

    Example:
        !exceptions
        !exceptions OutOfMemory --all
        !exceptions --threads
    """
    facts, matches = Case(session, walks_heap=True).facts, matcher(pattern)
    limit = None if all_ else session.scope.row_limit(GROUPS)
    if threads:
        ended = [each for each in facts.ended_threads if matches(each.name.text)]
        deaths = facts.uncaught if ended else {}
        ended.sort(key=lambda each: each.name not in deaths)
        for each in ended[:limit]:
            yield _thread_record(each, each.name in deaths, deaths.get(each.name))
        yield from omitted(len(ended), limit)
        yield note(f"{counted(len(ended), 'ended thread')}. {_coverage(session)}")
        return
    every, sampled, overwritten = facts.exceptions
    matches = matcher(pattern and spelt_out(pattern, (group.example.throwable.class_name for group in every)))
    groups = [
        group
        for group in every
        if matches(group.example.throwable.class_name) or any(matches(each.text) for each in group.messages)
    ]
    thrown = [group for group in groups if not group.is_preallocated]
    yield from (_group_record(group, all_) for group in thrown[:limit])
    yield from omitted(len(thrown), limit)
    if spare := [group for group in groups if group.is_preallocated]:
        yield heading(*[""] * bool(thrown), "Made in advance by the VM, which may have thrown them without a stack:")
        yield from (_group_record(group, all_) for group in spare)
    yield from (
        caveat(f"Of the {count:,} of {name}, only a random sample was read.") for name, count in sampled.items()
    )
    if overwritten:
        yield caveat(f"Left out as garbage that is partly overwritten: {counted(overwritten, 'exception')}.")
    total = counted(sum(group.objects for group in thrown), "exception")
    among = session.problems.among("objects")
    yield note(f"{total}{among}, in {counted(len(thrown), 'group')}. {_coverage(session)}")


def _group_record(group: ExceptionGroup, is_whole: bool) -> Record:
    example, messages = group.example, [(text.text, count) for text, count in group.messages.items()]
    remarks = [f"{group.live:,} live"] * (not group.is_preallocated)
    if group.futures:
        remarks.append(f"{group.futures:,} in failed futures")
    title = f"{group.objects:,} {example.throwable.class_name}" + (f" ({', '.join(remarks)})" if remarks else "")
    lines = [f"{title}  {Pointer(example.throwable.address, '!print')}"]
    shown = messages if is_whole else messages[:SHOWN_MESSAGES]
    lines += (f"    {count:,} x {quoted(text)}" for text, count in shown)
    if len(shown) < len(messages):
        lines.append(f"    and {counted(len(messages) - len(shown), 'other message')}")
    if not group.is_preallocated:
        lines += _frame_lines(example, is_whole)
    fields = ExceptionFields(
        address=example.throwable,
        class_=example.throwable.java_class,
        count=group.objects,
        live=group.live,
        futures=group.futures,
        preallocated=group.is_preallocated,
        messages=[{"text": text, "count": count} for text, count in messages],
        frames=None if example.frames is None else list(map(str, example.frames)),
    )
    return record(fields, lines)


def _frame_lines(failure: Failure, is_whole: bool) -> list[str]:
    if failure.frames is None:
        return ["    (their frames cannot be read from this dump, so they may come from several places)"]
    shown = list(failure.frames if is_whole else failure.frames[:SHOWN_FRAMES])
    lines = [f"    at {frame}" for frame in shown]
    rest = len(failure.frames) - len(shown)
    if own := [frame for frame in failure.own_frames[:1] if frame not in shown]:
        position = failure.frames.index(own[0])
        lines += [*["    ..."] * (position > len(shown)), f"    at {own[0]}"]
        rest = len(failure.frames) - position - 1
    return [*lines, f"    ... {rest:,} more"] if rest else lines


def _thread_record(ended: EndedThread, has_died: bool, failure: Failure | None) -> Record:
    how = f"died of {failure.text.text if failure else 'an uncaught exception'}" if has_died else "has ended"
    fields = EndedThreadFields(
        address=ended.thread,
        name=ended.name.text,
        uncaught=has_died or None,
        exception=failure.throwable if failure else None,
    )
    frames = _frame_lines(failure, is_whole=False) if failure else []
    return record(fields, [f"{ended.quoted.text} {how}  {object_link(ended.thread.address)}", *frames])


def _coverage(session: Session) -> str:
    if reason := session.heap.hidden_garbage():
        return f"Garbage was not looked at, as {reason}."
    return "Garbage is included, as far as the dump has it and no collection has taken it."
