"""A handoff among the snapshots: which of them replace it, and what it inherits from earlier ones."""

import math
import re
import unicodedata
from typing import NamedTuple

from service.handoff.model import Handoff, Inherited, InheritedKind
from service.handoff.validation import is_of_the_same_task
from service.pathnames import LATEST, SNAPSHOT_NAME
from service.workspace.parsed import parse_in_turn
from service.workspace.remembered import Remembered
from service.workspace.snapshots import Position, Timeline, created_as_written

MOST_SNAPSHOTS_INHERITED_FROM = 200
_UNREAD = "Pickup did not read {} and the snapshots before it. Older rules and dead ends are there."
# Chinese and Japanese put no space between words, so each of their characters counts as one.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class _Lesson(NamedTuple):
    kind: InheritedKind
    text: str
    words: str  # with a space on both sides of each, so that only whole words match


class _Gist(NamedTuple):
    is_handoff: bool
    lessons: tuple[_Lesson, ...]


def _lessons(handoff: Handoff) -> tuple[_Lesson, ...]:
    by_kind: dict[InheritedKind, tuple[str, ...]] = {
        "constraint": handoff.body.constraints,
        "dead_end": handoff.body.dead_ends,
    }
    return tuple(_Lesson(kind, text, _words(text)) for kind, texts in by_kind.items() for text in texts)


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', text).casefold()))} "


def _read_gist(text: str) -> _Gist:
    handoff = parse_in_turn(text, in_handoff_folder=True)
    is_handoff = handoff.metadata.handoff_version is not None or handoff.mode == "structured"
    return _Gist(is_handoff, _lessons(handoff))


_gists = Remembered(_read_gist)


class Series:
    """`file_name` is the handoff's, if it lies in the handoff folder."""

    def __init__(self, handoff: Handoff, file_name: str | None, timeline: Timeline) -> None:
        self._handoff = handoff
        self._files = timeline.files
        self._is_latest = file_name == LATEST
        names = (file_name, handoff.metadata.snapshot, timeline.name_of_copy(handoff.text))
        self.own_name = next((name for name in names if name and SNAPSHOT_NAME.fullmatch(name)), "")
        created = created_as_written(handoff.text) if handoff.format == "dbk" or self._is_latest else None
        self._own = timeline.position(self.own_name, created)
        has_a_place = math.isfinite(self._own.seconds) and not handoff.later_version
        self._others = [
            each
            for each in (timeline.newest_first() if has_a_place else ())
            if each.name != self.own_name and math.isfinite(each.seconds)
        ]

    def replaced_by(self) -> tuple[str, ...]:
        """The newest snapshot that replaces the handoff, if any does. Any task's replaces `latest.md`."""
        for other in self._others:
            if self._is_newer(other) and (self._is_same_task(other) or self._replaces_latest(other)):
                return (other.name,)
        return ()

    def inherited(self) -> tuple[Inherited, ...]:
        """Newest first, each with the snapshot that last stated it."""
        earlier = [each.name for each in self._others if each < self._own and self._is_same_task(each)]
        stated = "\n".join(lesson.words for lesson in _lessons(self._handoff)) if earlier else ""
        last_stated: dict[str, Inherited] = {}
        for name in earlier[:MOST_SNAPSHOTS_INHERITED_FROM]:
            gist = _gists.of(self._files[name])
            for lesson in gist.lessons if gist else ():
                last_stated.setdefault(lesson.words, Inherited(lesson.kind, lesson.text, name))
        lessons = [each for words, each in last_stated.items() if words.strip() and words not in stated]
        if unread := earlier[MOST_SNAPSHOTS_INHERITED_FROM:]:
            lessons.append(Inherited("constraint", _UNREAD.format(unread[0]), unread[0]))
        return tuple(lessons)

    def _is_newer(self, other: Position) -> bool:
        """In a tie, a later time in the name counts, but the task's place in the alphabet does not."""
        if other.seconds != self._own.seconds:
            return other.seconds > self._own.seconds
        return bool(self.own_name) and _stamp(other.name) > _stamp(self.own_name)

    def _is_same_task(self, other: Position) -> bool:
        return is_of_the_same_task(other.name, self._handoff, self.own_name)

    def _replaces_latest(self, other: Position) -> bool:
        gist = _gists.of(self._files[other.name]) if self._is_latest else None
        return gist is not None and gist.is_handoff


def _stamp(snapshot_name: str) -> str:
    return snapshot_name[: len("261224-1730")]
