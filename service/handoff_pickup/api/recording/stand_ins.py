"""Replaces what differs between two runs of the demo: its folder, the time, hashes and ids."""

import hashlib
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

_FOLDER = "/tmp/pickup-demo"
_NOW = datetime(2026, 12, 24, 9, 30, tzinfo=UTC)
_STEP = timedelta(minutes=15)  # a recording takes far less than half of this

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?\+00:00")
_MINUTE_FORMATS = {
    "%Y-%m-%dT%H:%M": re.compile(r"\b\d{4}-\d\d-\d\dT\d\d:\d\d(?![:\d])"),
    "%Y-%m-%d %H:%M": re.compile(r"\b\d{4}-\d\d-\d\d \d\d:\d\d(?![:\d])"),
    "%y%m%d-%H%M": re.compile(r"\b\d{6}-\d{4}(?=-)"),  # in a snapshot's name
}
_AGE = re.compile(r'(?<="age_seconds":)\d+')
_HASH = re.compile(r"\b(?!0+\b)(?:[0-9a-f]{7}|[0-9a-f]{12,64})\b")
_SHORT_HASH_LENGTH = 7


def with_stand_ins(text: str, folder: str) -> str:
    """`text` is one response, from a process whose time zone is UTC."""
    return _fixed_hashes(_fixed_times(text.replace(folder, _FOLDER)))


def _fixed_times(text: str) -> str:
    text = _TIMESTAMP.sub(lambda match: _moved(datetime.fromisoformat(match[0])).isoformat(), text)
    for form, pattern in _MINUTE_FORMATS.items():
        text = _fixed_minutes(text, form, pattern)
    return _AGE.sub("0", text)


def _fixed_minutes(text: str, form: str, pattern: re.Pattern[str]) -> str:
    return pattern.sub(lambda match: f"{_moved(datetime.strptime(match[0], form)):{form}}", text)


def _moved(moment: datetime) -> datetime:
    """As far from the fixed present as `moment` is from the real one, so that a claim still ends later."""
    return _NOW + _STEP * round((moment.replace(tzinfo=UTC) - datetime.now(UTC)) / _STEP)


def _fixed_hashes(text: str) -> str:
    """Hashes that differ stay different, and a short hash stays the start of its full one."""
    numbers: dict[str, int] = defaultdict(lambda: len(numbers))

    def stand_in(match: re.Match[str]) -> str:
        number = numbers[match[0][:_SHORT_HASH_LENGTH]]
        return hashlib.sha256(str(number).encode()).hexdigest()[: len(match[0])]

    return _HASH.sub(stand_in, text)
