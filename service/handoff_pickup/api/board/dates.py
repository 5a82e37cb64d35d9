"""When a handoff was written, as a person would say it."""

from datetime import UTC, datetime

_CLOCK_ERROR_SECONDS = 86_400  # a writer's own date may be a guess, or in the wrong time zone


def written_when(by_file: datetime | None, created: datetime | None) -> str | None:
    """In ISO form. Copying a file makes its time new, so a clearly earlier date in the handoff wins."""
    if by_file is None:
        return None
    if created and 0 < created.timestamp() < by_file.timestamp() - _CLOCK_ERROR_SECONDS:
        return created.astimezone(UTC).isoformat()
    return by_file.isoformat()
