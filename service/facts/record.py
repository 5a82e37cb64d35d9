"""Pickup's own record of the state that a handoff was written in. It holds digests, never content."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from service.digests import digest_of

FORMAT = 1


class FileState(NamedTuple):
    content: str  # a digest of what is on the disk, or "deleted"
    staged: str | None = None  # the blob in the index, if it differs from both HEAD's and the disk's
    is_ignored: bool = False


@dataclass(frozen=True)
class Record:
    branch: str | None  # None when detached
    head: str | None  # None before the first commit
    files: dict[str, FileState]  # each uncommitted path and ignored task file, relative to the workspace
    written_ns: int  # when the handoff was written
    taken_ns: int
    # Set if only the handoff's own commit vouched for the state. The record is then no stronger than that.
    inferred_commit: str | None = None

    def to_json(self) -> str:
        """ASCII, so that a file name that is not UTF-8 fits in any database."""
        return json.dumps({"format": FORMAT, **vars(self)}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Record":
        values = json.loads(text)
        if values.pop("format") != FORMAT:
            raise ValueError("the record has a format that this version does not know")
        values["files"] = {path: FileState(*state) for path, state in values["files"].items()}
        return cls(**values)


class HandoffKeys(NamedTuple):
    workspace: str
    handoff: str  # the key of its text
    identity: str


class Remembered(NamedTuple):
    written_ns: int
    record: Record | None  # None if the workspace had changed already, or is outside Git


def key_of(handoff_text: str) -> str:
    """Digest a handoff's text, which stays the same when its file is renamed or touched."""
    return digest_of([handoff_text])
