"""The reader of javacores."""

from pathlib import Path

from ddrshell.backends.javacore.environment import Environment
from ddrshell.backends.javacore.file import JavacoreFile, sections_at, starts_in
from ddrshell.backends.javacore.incident import event_name
from ddrshell.backends.javacore.threads import lasting_threads
from ddrshell.backends.javacore.vm import Javacore
from ddrshell.backends.text.file import Text
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.target.containers.contents import Contents
from ddrshell.target.modules import map_file
from ddrshell.target.moment import Moment
from ddrshell.target.sources import Sources


def open_file(path: Path, sources: Sources, contents: Contents) -> JavacoreFile:
    file = JavacoreFile(path, contents)
    if not file.starts:
        raise CannotOpen("it has a javacore's words, but none of its lines")
    file.snapshots = len(file.starts)
    return file


def find_vm(file: JavacoreFile, problems: Problems) -> Javacore:
    file.first_line = file.text.line_number(file.starts[file.snapshot - 1])
    return Javacore(file, sections_at(file.text, file.starts, file.snapshot - 1), problems)


def moments(path: Path) -> list[Moment]:
    with map_file(path) as image:
        text, listed = Text(image), []
        starts = starts_in(text)
        for index, start in enumerate(starts):
            sections = sections_at(text, starts, index)
            environment = Environment(sections)
            clock = environment.clock()
            moment = Moment(text.line_number(start), clock.dumped, environment.pid(), clock.started, clock.uptime)
            version = sections.text("1CIJAVAVERSION") or None
            listed.append(
                moment._replace(version=version, threads=lasting_threads(sections), event=event_name(sections))
            )
        return listed
