from collections.abc import Iterator

from ddrshell.api import (
    Fields,
    JavaThread,
    Record,
    Service,
    Session,
    caveat,
    http_request,
    in_jdbc_call,
    jdbc_call,
    note,
    record,
    thread_link,
    thread_text,
)

from ._waits import place_of


class RequestFields(Fields, kind="request"):
    thread: JavaThread
    request: str | None
    sql: str | None


def run(session: Session) -> Iterator[Record]:
    """Show the URL that each Tomcat or Jetty thread serves, and the SQL that each JDBC call runs.

    Example:
        !requests
    """
    session.require(Service.FRAME_SLOTS)
    is_any_seen = False
    for thread in session.threads():
        with session.problems.guard(f"the request of {thread_text(thread)}"):
            request, sql = http_request(session, thread), jdbc_call(session, thread)
            is_unread = not sql and in_jdbc_call(session, thread)
            if is_unread:
                session.problems.report(f"{thread_text(thread)} executes a statement whose SQL was not found")
            if request or sql or is_unread:
                is_any_seen = True
                details = filter(None, [request, sql, f"at {place_of(session, thread)}"])
                lines = [f"{thread_text(thread)}  {thread_link(thread)}", *(f"  {text}" for text in details)]
                yield record(RequestFields(thread=thread, request=request, sql=sql), lines)
    if not is_any_seen:
        yield note(f"No thread{session.problems.among('threads')} is seen to serve a request or to run SQL.")
    yield caveat("Not seen: other servers' requests, and those that no thread's frames still refer to.")
