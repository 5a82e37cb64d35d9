"""Reads a date and time as people and agents write it."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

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


def read_time(text: str) -> datetime | None:
    """Reads the spellings that leave no doubt about day and month. No offset gives a naive time."""
    text = " ".join(text[:80].replace("：", ":").split())
    if match := _NUMERIC_DATE.fullmatch(text):
        text = _as_iso(match)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    for spelling in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), spelling)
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
