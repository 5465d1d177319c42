from collections.abc import Iterator
from typing import Any

from ddrshell.api import Fields, Record, Service, Session, note, row
from ddrshell.internal import primitive
from ddrshell.model.settings import Settings


class RuntimeSettingFields(Fields, kind="runtime_setting"):
    name: str
    initial: str | None
    current: Any


def run(session: Session) -> Iterator[Record]:
    """Show the settings that can change while the VM runs, as given and as they are now.

    For OpenJ9 that is the soft limit of the heap, where 0 is none. For HotSpot it is that limit, and each flag that was
    set through JMX, jcmd or jinfo.

    Example:
        !runtimesettings
    """
    settings: Settings = session.require(Service.SETTINGS)
    listed = settings.at_run_time()
    for name, initial, current in listed:
        plain = primitive(current) if isinstance(current, float) else current
        shown = str(current).lower() if isinstance(current, bool) else current
        fields = RuntimeSettingFields(name=name, initial=initial, current=plain)
        yield row(fields, {"setting": name, "initial": "not set" if initial is None else initial, "current": shown})
    if not listed:
        yield note(f"No flag was changed at run time{session.problems.among('flags')}.")
