"""Read a date and time as people and agents write it."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

_NUMERIC_DATE = re.compile(
    r"""
    (\d{4}) [-/.年]\ ? (\d{1,2}) [-/.月]\ ? (\d{1,2}) 日?          # 2026-12-24, 2026年12月24日
    (?: [tT\ ,]* (\d{1,2}):(\d\d) (?: :(\d\d) (\.\d+)? )? )?      # 17:30, 17:30:05.25
    \ ? (?i:UTC|GMT|Z)? (?: ([+-]) (\d{1,2}) :? (\d\d)? )?        # Z, UTC+8, +08:00
    """,
    re.VERBOSE,
)
_NAMED_MONTHS = [
    f"{date}{time}"
    for month in ("%B", "%b")
    for date in (f"{month} %d %Y", f"%d {month} %Y")
    for time in (" %H:%M:%S %z", " %H:%M %z", " %I:%M %p %z", " %H:%M:%S", " %H:%M", " %I:%M %p", "")
]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?(?![\d:])"
_YEAR_AFTER = r"(?:,? (?P<year>\d{4}))?"
_DAY_SPELLINGS = [
    re.compile(rf"(?<![\da-z])(?:{spelling})")
    for spelling in (
        r"(?P<year>20\d\d)[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",  # 2026-12-20
        r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月 ?(?P<day>\d\d?)",  # 12月20日
        rf"(?<!session ){_DAY}[ -](?:of )?{_MONTH_NAME}{_YEAR_AFTER}",  # 20 December
        rf"{_MONTH_NAME} {_DAY}{_YEAR_AFTER}",  # Dec 20, 2026
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>20\d\d)",  # 20.12.2026
        r"(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>20\d\d)",  # 12/20/2026
        r"(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>20\d\d)",  # 20/12/2026
    )
]
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d)(?::\d\d)?|(?= ?[ap]m\b)) ?([ap]m\b)?")
_HOUR_OF = {"morning": 9, "上午": 9, "afternoon": 15, "下午": 15, "evening": 19, "night": 22, "晚": 20}


class Day(NamedTuple):
    """A date as a heading gives it, which may leave out the year."""

    year: int | None
    month: int
    day: int
    minutes: int  # since midnight, and 0 if no time is given
    could_be_swapped: bool = False  # 05/12/2026 is in May, or in December


def find_day(text: str) -> Day | None:
    """Find the date within a text such as "Session of 20 December, 17:30"."""
    text = text[:200].lower()
    for spelling in _DAY_SPELLINGS:
        if not (match := spelling.search(text)):
            continue
        name = match["month"]
        month = int(name) if name.isdecimal() else _MONTHS.index(name[:3]) + 1
        year, day = int(match["year"]) if match["year"] else None, int(match["day"])
        if 1 <= month <= 12 and 1 <= day <= 31:
            could_be_swapped = bool(re.match(r"\d\d?/", match[0])) and max(day, month) <= 12
            return Day(year, month, day, _minutes(text[match.end() :]), could_be_swapped)
    return None


def _minutes(text: str) -> int:
    if not (clock := _CLOCK.search(text)):
        return next((hour * 60 for word, hour in _HOUR_OF.items() if word in text), 0)
    hour = int(clock[1])
    if clock[3]:
        hour = hour % 12 + (12 if clock[3] == "pm" else 0)
    return hour * 60 + int(clock[2] or 0)


def sort_keys(days: list[Day]) -> list[tuple[int, ...]]:
    """Make keys that put the days in order. All are equal if the order is in doubt."""
    keys = _keys(days)
    swapped = _keys(
        [day._replace(month=day.day, day=day.month) if day.could_be_swapped else day for day in days]
    )
    return keys if keys.index(max(keys)) == swapped.index(max(swapped)) else [() for _ in days]


def _keys(days: list[Day]) -> list[tuple[int, ...]]:
    if all(day.year for day in days):
        return [(day.year or 0, day.month, day.day, day.minutes) for day in days]
    # Without years, months that lie far apart span a new year: January follows December.
    months = [day.month for day in days]
    wraps = max(months) - min(months) > 6
    return [(int(wraps and day.month <= 6), day.month, day.day, day.minutes) for day in days]


def read_time(text: str) -> datetime | None:
    """Read the spellings that leave no doubt about day and month. No offset gives a naive time."""
    text = " ".join(text[:80].replace("：", ":").split())
    if match := _NUMERIC_DATE.fullmatch(text):
        text = _as_iso(match)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    for spelling in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), spelling)
    from email.utils import parsedate_to_datetime  # seldom reached, and slow to import

    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text)
    return None


def _as_iso(date: re.Match[str]) -> str:
    year, month, day, hour, minute, second, fraction, sign, offset_hours, offset_minutes = date.groups("")
    if sign:
        offset = f"{sign}{offset_hours:0>2}:{offset_minutes:0>2}"
    else:
        offset = "Z" if date[0].endswith(("Z", "z", "C", "T")) else ""  # the end of Z, UTC or GMT
    return f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}{fraction}{offset}"
