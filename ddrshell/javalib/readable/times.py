"""Times as Java prints them.

Source: java/time, java/util/Date.java, and java/sql/Date.java, Time.java and Timestamp.java, JDK 8 to 25.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject

DAY = 86_400  # seconds
BILLION = 10**9
CYCLE_YEARS = 400  # after which the calendar repeats
CYCLE_DAYS = 146_097
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_GREGORIAN = -12_219_292_800_000  # milliseconds; before that, Date uses the Julian calendar
FIRST_ZONED_YEAR = 1901  # Before that, Java's rules for a zone are not this machine's.


def _year(year: int) -> str:
    return f"{'+' * (year > 9999)}{year:0{5 if year < 0 else 4}}"


def _fraction(nanos: int) -> str:
    """Return a fraction of a second in as many groups of three digits as it needs."""
    return f".{nanos:09}".removesuffix("000").removesuffix("000") if nanos else ""


def local_date(obj: JavaObject) -> str:
    return f"{_year(obj.integer('year'))}-{obj.integer('month'):02}-{obj.integer('day'):02}"


def local_time(obj: JavaObject) -> str:
    hour, minute, second, nanos = map(obj.integer, ("hour", "minute", "second", "nano"))
    return f"{hour:02}:{minute:02}" + (f":{second:02}{_fraction(nanos)}" if second or nanos else "")


def local_date_time(obj: JavaObject) -> str:
    return f"{local_date(obj.required('date'))}T{local_time(obj.required('time'))}"


def zone(obj: JavaObject) -> str:
    return string_text(obj.required("id"))


def offset_date_time(obj: JavaObject) -> str:
    return local_date_time(obj.required("dateTime")) + zone(obj.required("offset"))


def zoned_date_time(obj: JavaObject) -> str:
    region = obj.required("zone")
    return offset_date_time(obj) + ("" if region == obj.required("offset") else f"[{zone(region)}]")


def instant(obj: JavaObject) -> str:
    days, seconds = divmod(obj.integer("seconds"), DAY)
    cycles, days = divmod(days, CYCLE_DAYS)
    day, time = date(1970, 1, 1) + timedelta(days), f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{_year(day.year + cycles * CYCLE_YEARS)}-{day:%m-%d}T{time}{_fraction(obj.integer('nanos'))}Z"


def duration(obj: JavaObject) -> str:
    total = obj.integer("seconds") * BILLION + obj.integer("nanos")
    sign, (seconds, nanos) = "-" * (total < 0), divmod(abs(total), BILLION)
    fraction = f".{nanos:09}".rstrip("0").rstrip(".")
    parts = (str(seconds // 3600), "H"), (str(seconds // 60 % 60), "M"), (f"{seconds % 60}{fraction}", "S")
    return "PT" + ("".join(f"{sign}{amount}{unit}" for amount, unit in parts if amount != "0") or "0S")


def period(obj: JavaObject) -> str:
    parts = ((obj.integer(name), name[0].upper()) for name in ("years", "months", "days"))
    return "P" + ("".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0D")


def old_date(obj: JavaObject) -> str | None:
    """Return a Date's text in the JVM's default zone, by this machine's rules for it; in UTC if either is missing."""
    if (at := _moment(obj)) is None:
        return None
    name = at.tzname() or ""
    name = name if name[:1].isalpha() else f"GMT{at.isoformat()[-6:]}"
    return f"{at.ctime()[:7]} {at:%d %H:%M:%S} {name} {at.year}"  # Only ctime names days and months in English always.


def sql_timestamp(obj: JavaObject) -> str | None:
    fraction = f"{obj.integer('nanos'):09}".rstrip("0") or "0"
    return _without_zone(obj, f"%Y-%m-%d %H:%M:%S.{fraction}")


def _without_zone(obj: JavaObject, form: str) -> str | None:
    """Return a text that Java writes in its default zone without naming it. In any other zone, that must be said."""
    at = _moment(obj)
    return None if at is None else at.strftime(form) + (" UTC" if at.tzinfo is UTC else "")


def _moment(obj: JavaObject) -> datetime | None:
    """Return the time of a Date, or None if it is before the Gregorian calendar or is being changed."""
    calendar, milliseconds = obj.reference("cdate"), obj.integer("fastTime")
    if calendar is not None and not calendar.expect("normalized"):
        return None  # A setter has changed it, and `fastTime` does not know yet.
    if milliseconds < FIRST_GREGORIAN:
        return None
    with suppress(OverflowError):
        at = EPOCH + timedelta(milliseconds=milliseconds)
        return at.astimezone(_default_zone(obj) if at.year >= FIRST_ZONED_YEAR else UTC)
    return None


def _default_zone(obj: JavaObject) -> tzinfo:
    from zoneinfo import ZoneInfo

    objects = obj.object_model
    for owner in objects.classes.prepared("java.util.TimeZone"):
        default = objects.static(owner, "defaultTimeZone") if owner.static_field("defaultTimeZone") else None
        if isinstance(default, JavaObject):
            name = string_text(default.required("ID"), 64)
            with suppress(ValueError, LookupError, OSError):
                if name.startswith(("GMT+", "GMT-")):
                    return timezone(timedelta(milliseconds=default.integer("rawOffset")), name)
                return ZoneInfo(name)
    return UTC


FORMS: Mapping[str, Callable[[JavaObject], str | None]] = {
    "java.util.Date": old_date,
    "java.sql.Date": lambda obj: _without_zone(obj, "%Y-%m-%d"),
    "java.sql.Time": lambda obj: _without_zone(obj, "%H:%M:%S"),
    "java.sql.Timestamp": sql_timestamp,
    "java.time.Instant": instant,
    "java.time.LocalDate": local_date,
    "java.time.LocalTime": local_time,
    "java.time.LocalDateTime": local_date_time,
    "java.time.OffsetTime": lambda obj: local_time(obj.required("time")) + zone(obj.required("offset")),
    "java.time.OffsetDateTime": offset_date_time,
    "java.time.ZonedDateTime": zoned_date_time,
    "java.time.ZoneOffset": zone,
    "java.time.ZoneRegion": zone,
    "java.time.Duration": duration,
    "java.time.Period": period,
    "java.time.Year": lambda obj: str(obj.integer("year")),
    "java.time.YearMonth": lambda obj: f"{_year(obj.integer('year')).lstrip('+')}-{obj.integer('month'):02}",
    "java.time.MonthDay": lambda obj: f"--{obj.integer('month'):02}-{obj.integer('day'):02}",
}
