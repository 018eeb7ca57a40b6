"""Times as people type them. One that could mean two things is refused, never guessed."""

import calendar
import re
import unicodedata
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from intentd.cli.parameters import parse_duration
from intentd.zones import moment_of

_EXAMPLES = "such as `in 2h`, `tomorrow 9:00`, `friday 2pm`, `5 jan 8:30` or `2027-01-05 08:00`"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_DAYS_AHEAD = {
    "yesterday": -1,
    "today": 0,
    "tomorrow": 1,
    "day after tomorrow": 2,
    "今天": 0,
    "明天": 1,
    "后天": 2,
}
_CLOCK = re.compile(
    r"""(?<![\d/.:-]) (?:
        (?P<hour>\d\d?) (?::(?P<minute>\d\d) (?::(?P<second>\d\d))?)? \s? (?P<half>[ap])\.?m\b\.?
      | (?P<hour24>\d\d?) : (?P<minute24>\d\d) (?::(?P<second24>\d\d))? (?![\d:])
      | (?P<word>noon|midnight)
    )""",
    re.VERBOSE,
)


def parse_moment(typed: str, now: datetime, zone: ZoneInfo, *, day_end: bool = False) -> datetime:
    """With `day_end`, a day with no time means its last second, as suits "until"."""
    text = " ".join(unicodedata.normalize("NFKC", typed[:100]).lower().replace(",", " ").split())
    try:
        if text.startswith(("in ", "+")):
            return now + timedelta(seconds=parse_duration(text.removeprefix("in").lstrip("+ ")))
        if re.match(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d.*(z|[+-]\d\d(:?\d\d)?)$", text):
            return datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", text.upper()))
        return _local(re.sub(r"(?<=\d)t(?=\d)", " ", text), now, zone, day_end)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{typed[:100]!r}: {str(error).rstrip('.')}.") from None


def _local(text: str, now: datetime, zone: ZoneInfo, day_end: bool) -> datetime:
    today = now.astimezone(zone).date()
    found = _CLOCK.search(text)
    rest = text.replace(found[0], " ", 1) if found else text
    words = " ".join(word for word in rest.split() if word not in ("at", "on", "the", "of"))
    if found is None:
        bare = re.fullmatch(r"(?:(.*\D) )?(\d\d?)(?:\.\d\d)?", words)
        if bare and not _named(bare[1] or "", _MONTHS):
            raise ValueError(f"{bare[2]} could be a day, or morning or evening; write 9:00 or 9pm")
        days = _days(words, today)
        if not day_end:
            raise ValueError("it needs a time of day, such as 9:00")
        return moment_of(datetime.combine(days[0], time(23, 59, 59)), zone)
    if found["word"] == "midnight" and words:
        raise ValueError("midnight could start or end that day; write 0:00 or 23:59")
    clock = _clock(found)
    days = _days(words, today) if words else [today, today + timedelta(days=1)]
    moments = [moment_of(datetime.combine(day, clock), zone) for day in days]
    if days[0] == today and moments[0] > now and _named(words.removeprefix("this "), _WEEKDAYS):
        raise ValueError("that could be today or in a week; write `today` or the date")
    return next((moment for moment in moments if moment > now), moments[0])


def _clock(found: re.Match[str]) -> time:
    if found["word"]:
        return time(12 if found["word"] == "noon" else 0)
    if found["hour24"]:
        return time(int(found["hour24"]), int(found["minute24"]), int(found["second24"] or 0))
    if not 1 <= int(found["hour"]) <= 12:
        raise ValueError("with am or pm the hour runs from 1 to 12")
    hour = int(found["hour"]) % 12 + (12 if found["half"] == "p" else 0)
    return time(hour, int(found["minute"] or 0), int(found["second"] or 0))


def _named(word: str, names: tuple[str, ...]) -> int | None:
    """Its place among `names`, from 1, if it is one or the start of one."""
    stem = word.rstrip(".")
    return next(
        (n for n, name in enumerate(names, 1) if len(stem) > 2 and name.startswith(stem)), None
    )


def _days(words: str, today: date) -> list[date]:
    """The day meant; or, where the first may have passed, the next such day too."""
    if words in _DAYS_AHEAD:
        return [today + timedelta(days=_DAYS_AHEAD[words])]
    if weekday := _named(words.removeprefix("this "), _WEEKDAYS):
        first = today + timedelta(days=(weekday - today.isoweekday()) % 7)
        return [first, first + timedelta(days=7)]
    if words.startswith("next ") and _named(words[5:], _WEEKDAYS):
        raise ValueError(f"`{words}` could be either of two weeks; write `{words[5:]}` or the date")
    if iso := re.fullmatch(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?", words):
        return [date(*map(int, iso.groups()))]
    if re.fullmatch(r"\d{1,2}[-/.]\d{1,2}([-/.]\d{2,4})?\.?", words):
        raise ValueError(
            f"`{words}` could be day/month or month/day; name the month, as in `5 jan`"
        )
    day_number = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
    for form in (rf"{day_number} (?P<month>\D+?)", rf"(?P<month>\D+?) {day_number}"):
        spelt = re.fullmatch(form + r"(?: (?P<year>\d{4}))?", words)
        if spelt and (month := _named(spelt["month"], _MONTHS)):
            return [_dated(today, int(spelt["day"]), month, spelt["year"])]
    raise ValueError(f"it is not a time {_EXAMPLES}")


def _dated(today: date, day: int, month: int, year: str | None) -> date:
    if year:
        return date(int(year), month, day)
    coming = today.year + ((month, day) < (today.month, today.day))
    while (month, day) == (2, 29) and not calendar.isleap(coming):
        coming += 1
    return date(coming, month, day)
