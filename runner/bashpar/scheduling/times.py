"""Times as people type them. What could mean two moments is refused, with the ways to say each."""

import contextlib
import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from bashpar.errors import InvalidError
from bashpar.files import suggest

_FORMS = 'write "2030-01-31 02:00 Europe/Berlin", "tomorrow 2am UTC", "in 90 minutes" or "now"'
_RECURRING_FORMS = 'write "every monday 2am UTC" or "every day 02:00 Europe/Berlin"'
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_SPAN = (
    r"(\d{1,6}(?:\.\d{1,6})?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
)
_ABSOLUTE = (
    r"(?P<day>.*?)(?: ?\bat |(?<=\d)t| |^)"
    r"(?P<clock>\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\b\.?)?| ?[ap]\.?m\b\.?))"
    r"(?: (?P<near>today|tomorrow))?(?P<zone>.*?)(?: (?P<last>today|tomorrow))?"
)
"""It only cuts the text into its day, time and zone."""
_OFFSET = r"(?:utc|gmt)? ?([+-])(\d{1,2})(?::?([0-5]\d))?"
_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC)
_GRACE = timedelta(minutes=1)
_FURTHEST = timedelta(days=366 * 10)


def parse_time(text: str, now: datetime) -> datetime:
    """Return a moment from now on, in the zone that the text names."""
    words = _words(text)
    if words == "now":
        moment = now
    elif re.fullmatch(rf"(?:in |\+)(?:{_SPAN} ?){{1,4}}", words):
        spans = re.findall(_SPAN, words)
        seconds = sum(float(count) * _UNIT_SECONDS[unit[0]] for count, unit in spans)
        moment = now + min(timedelta(seconds=seconds), 2 * _FURTHEST)
    else:
        moment = _absolute(words, now)
    if moment < now - _GRACE:
        raise InvalidError(f"{describe(moment)} has passed; give a later time, or `now`")
    if moment > now + _FURTHEST:
        raise InvalidError(f"{describe(moment)} is over ten years away; check the year")
    return moment


def is_recurring(text: str) -> bool:
    return text.lower().split()[:1] == ["every"]


def next_occurrence(text: str, after: datetime) -> datetime:
    """Return the first moment after this one of "every monday 2am UTC", or of "every day ...".

    It keeps to the zone's clock. A time that comes twice as the clocks change is taken the first
    time, and one that is skipped is taken as if they hadn't changed yet.
    """
    day_words, time_of_day, zone = _parts(_words(text).removeprefix("every "), _RECURRING_FORMS)
    names = [name for name in day_words.split() if name != "and"]
    weekdays = {*range(7)} if names == ["day"] else {*map(parser.parserinfo().weekday, names)}
    if not weekdays or None in weekdays:
        raise InvalidError(f"{day_words!r} names no days of the week; {_RECURRING_FORMS}")
    # Start from yesterday, since a time that the clocks skipped may fall after midnight.
    days = (after.astimezone(zone).date() + timedelta(days=ahead) for ahead in range(-1, 9))
    moments = (
        datetime.combine(day, time_of_day, zone) for day in days if day.weekday() in weekdays
    )
    in_utc = (moment.astimezone(UTC) for moment in moments)
    return next(moment for moment in in_utc if moment > after).astimezone(zone)


def zone_named(name: str) -> tzinfo:
    """Read an IANA name or an offset. It also reads what `str` makes of its result."""
    key = name.lower().replace(" ", "_")
    if key in ("z", "utc", "gmt"):
        return UTC
    if found := re.fullmatch(_OFFSET, name.lower()):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        if offset > timedelta(hours=14):
            raise InvalidError(f"no zone is {offset} away from UTC")
        return timezone(offset if found[1] == "+" else -offset)
    zones = _zones()
    if key in zones:
        return ZoneInfo(zones[key])
    if cities := [zone for lowered, zone in zones.items() if lowered.endswith(f"/{key}")]:
        raise InvalidError(f"name the zone in full: {' or '.join(cities)}")
    fix = suggest(name.title(), list(zones.values())) if "/" in name else ""
    if not fix.startswith("did"):
        fix = "use a name such as America/New_York, an offset such as -05:00, or UTC"
    raise InvalidError(f"{name.upper()!r} doesn't name one zone; {fix}")


def describe(moment: datetime) -> str:
    local = f"{moment:%a %Y-%m-%d %H:%M} {moment.tzinfo}"
    return f"{local} ({moment.astimezone(UTC):%a %H:%M} UTC)" if moment.utcoffset() else local


@cache
def _zones() -> dict[str, str]:
    # Abbreviations are shared between zones or ignore summer time, and Etc/GMT+2 is UTC-2.
    named = (zone for zone in available_timezones() if "/" in zone and "GMT" not in zone)
    return {zone.lower(): zone for zone in sorted(named)}


def _words(text: str) -> str:
    return " ".join(text.lower().replace(",", " ").replace("−", "-").split())


def _parts(words: str, forms: str) -> tuple[str, time, tzinfo]:
    """Return the words that name the day, the time of day, and the zone."""
    found = re.fullmatch(_ABSOLUTE, words.replace("noon", "12pm"))
    if not found:
        raise InvalidError(f"there is no time of day in {words!r}; {forms}")
    if not (zone_name := found["zone"].strip()):
        raise InvalidError("add the time's zone, such as UTC, Europe/Berlin or -05:00")
    zone, time_of_day = zone_named(zone_name), _time_of_day(found["clock"])
    return found["day"] + (found["near"] or found["last"] or ""), time_of_day, zone


def _absolute(words: str, now: datetime) -> datetime:
    day_words, time_of_day, zone = _parts(words, _FORMS)
    moment = datetime.combine(_day(day_words, time_of_day, now.astimezone(zone)), time_of_day, zone)
    early, late = moment.utcoffset(), moment.replace(fold=1).utcoffset()
    if early is not None and late is not None and early != late:
        how = "comes twice" if early > late else "is skipped"
        raise InvalidError(
            f"{moment:%Y-%m-%d %H:%M} {how} in {zone}, as the clocks change; "
            f"give the offset that you mean, {timezone(early)} or {timezone(late)}"
        )
    return moment


def _time_of_day(clock: str) -> time:
    # dateutil would take 13pm and 0am, which are likelier slips than meant.
    if not re.fullmatch(r"(0+|1[3-9]|2\d)(?!\d).*m\.?", clock):
        with contextlib.suppress(ValueError):
            return parser.parse(clock).time().replace(microsecond=0)
    raise InvalidError(f"{clock!r} is not a time of day")


def _day(words: str, time_of_day: time, now: datetime) -> date:
    """Without a date, or with only a weekday, it is the next time that this comes round."""
    if words in ("today", "tomorrow"):
        return now.date() + timedelta(days=words == "tomorrow")
    soonest = now + timedelta(days=time_of_day < now.time())
    if not words:
        return soonest.date()
    first, _, rest = words.partition(" ")
    weekday = parser.parserinfo().weekday(first)
    if weekday is not None and not rest:
        return parser.parse(first, default=soonest).date()
    day = _date(words if weekday is None else rest)
    if weekday not in (None, day.weekday()):
        raise InvalidError(f"{day} is a {day:%A}, not a {first.title()}")
    return day


def _date(words: str) -> date:
    # dateutil guesses the order of numbers that don't start with the year, and fills in what is
    # missing from a default. A date that comes out the same under two defaults lacks nothing.
    if re.fullmatch(r"\d{4}[-/]\d\d?[-/]\d\d?|[a-z\d ]*[a-z]{3}[a-z\d ]* \d{4}", words):
        with contextlib.suppress(ValueError, OverflowError):
            (day,) = {parser.parse(words, default=each, ignoretz=True) for each in _DEFAULTS}
            if 2000 <= day.year < 3000:
                return day.date()
    raise InvalidError(f"{words!r} doesn't name one day; write the year first, as in 2030-01-31")
