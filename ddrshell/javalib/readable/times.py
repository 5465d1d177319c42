"""Source: java/time, java/util/Date.java, and java/sql/Date.java, Time.java and Timestamp.java, JDK 8 to 25."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject

DAY, BILLION, MILLION = 86_400, 10**9, 10**6
CYCLE_YEARS, CYCLE_DAYS = 400, 146_097  # The calendar repeats.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST_GREGORIAN = -12_219_292_800_000
FIRST_ZONED_YEAR = 1901  # Before that, Java's rules for a zone are not this machine's.
DAYS, MONTHS = "MonTueWedThuFriSatSun", "JanFebMarAprMayJunJulAugSepOctNovDec"


def _year(year: int) -> str:
    return f"{'+' * (year > 9999)}{year:0{5 if year < 0 else 4}}"


def _fraction(nanos: int) -> str:
    digits = f"{nanos:09}"
    return "" if not nanos else f".{digits[: 3 if not nanos % MILLION else 6 if not nanos % 1000 else 9]}"


def local_date(found: JavaObject) -> str:
    return f"{_year(found.integer('year'))}-{found.integer('month'):02}-{found.integer('day'):02}"


def local_time(found: JavaObject) -> str:
    hour, minute, second, nanos = map(found.integer, ("hour", "minute", "second", "nano"))
    return f"{hour:02}:{minute:02}" + (f":{second:02}{_fraction(nanos)}" if second or nanos else "")


def local_date_time(found: JavaObject) -> str:
    return f"{local_date(found.required('date'))}T{local_time(found.required('time'))}"


def zone(found: JavaObject) -> str:
    return string_text(found.required("id"))


def offset_time(found: JavaObject) -> str:
    return local_time(found.required("time")) + zone(found.required("offset"))


def offset_date_time(found: JavaObject) -> str:
    return local_date_time(found.required("dateTime")) + zone(found.required("offset"))


def zoned_date_time(found: JavaObject) -> str:
    region = found.required("zone")
    return offset_date_time(found) + ("" if region == found.required("offset") else f"[{zone(region)}]")


def year_month(found: JavaObject) -> str:
    return f"{_year(found.integer('year')).lstrip('+')}-{found.integer('month'):02}"


def month_day(found: JavaObject) -> str:
    return f"--{found.integer('month'):02}-{found.integer('day'):02}"


def instant(found: JavaObject) -> str:
    days, seconds = divmod(found.integer("seconds"), DAY)
    cycles, days = divmod(days, CYCLE_DAYS)
    day, time = date(1970, 1, 1) + timedelta(days), f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{_year(day.year + cycles * CYCLE_YEARS)}-{day:%m-%d}T{time}{_fraction(found.integer('nanos'))}Z"


def duration(found: JavaObject) -> str:
    total = found.integer("seconds") * BILLION + found.integer("nanos")
    sign, (seconds, nanos) = "-" * (total < 0), divmod(abs(total), BILLION)
    fraction = f".{nanos:09}".rstrip("0").rstrip(".")
    parts = (str(seconds // 3600), "H"), (str(seconds // 60 % 60), "M"), (f"{seconds % 60}{fraction}", "S")
    return "PT" + ("".join(f"{sign}{amount}{unit}" for amount, unit in parts if amount != "0") or "0S")


def period(found: JavaObject) -> str:
    parts = ((found.integer(name), name[0].upper()) for name in ("years", "months", "days"))
    return "P" + ("".join(f"{amount}{unit}" for amount, unit in parts if amount) or "0D")


def old_date(found: JavaObject) -> str | None:
    """Return a Date's text in the JVM's default zone, by this machine's rules for it; in UTC if either is missing."""
    at = _moment(found)
    if at is None:
        return None
    name = at.tzname() or ""
    name = name if name[:1].isalpha() else f"GMT{at.isoformat()[-6:]}"
    weekday, month = DAYS[3 * at.weekday() :][:3], MONTHS[3 * at.month - 3 :][:3]
    return f"{weekday} {month} {at:%d %H:%M:%S} {name} {at.year}"


def sql_date(found: JavaObject) -> str | None:
    return _without_zone(found, "%Y-%m-%d")


def sql_time(found: JavaObject) -> str | None:
    return _without_zone(found, "%H:%M:%S")


def sql_timestamp(found: JavaObject) -> str | None:
    fraction = f"{found.integer('nanos'):09}".rstrip("0") or "0"
    return _without_zone(found, f"%Y-%m-%d %H:%M:%S.{fraction}")


def _without_zone(found: JavaObject, form: str) -> str | None:
    """Return a text that Java writes in its default zone without naming it. In any other zone, that must be said."""
    at = _moment(found)
    return None if at is None else at.strftime(form) + (" UTC" if at.tzinfo is UTC else "")


def _moment(found: JavaObject) -> datetime | None:
    """Return the time of a Date, or None if it is before the Gregorian calendar or is being changed."""
    calendar, milliseconds = found.reference("cdate"), found.integer("fastTime")
    if calendar is not None and not calendar.expect("normalized"):
        return None  # A setter has changed it, and `fastTime` does not know yet.
    if milliseconds < FIRST_GREGORIAN:
        return None
    with suppress(OverflowError):
        at = EPOCH + timedelta(milliseconds=milliseconds)
        return at.astimezone(_default_zone(found) if at.year >= FIRST_ZONED_YEAR else UTC)
    return None


def _default_zone(found: JavaObject) -> tzinfo:
    from zoneinfo import ZoneInfo

    objects = found.object_model
    for owner in (owner for owner in objects.classes.named("java.util.TimeZone") if owner.static_base):
        default = objects.static(owner, "defaultTimeZone") if owner.static_field("defaultTimeZone") else None
        if isinstance(default, JavaObject):
            name = string_text(default.required("ID"), 64)
            with suppress(ValueError, LookupError, OSError):
                is_custom = name.startswith(("GMT+", "GMT-"))
                return (
                    timezone(timedelta(milliseconds=default.integer("rawOffset")), name)
                    if is_custom
                    else ZoneInfo(name)
                )
    return UTC
