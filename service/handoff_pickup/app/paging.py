"""Cut a list into pages. A cursor names the last item shown, so it survives changes to the list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from handoff_pickup.errors import Problem

T = TypeVar("T")

DEFAULT_PAGE_SIZE = 100
LARGEST_PAGE_SIZE = 500


@dataclass(frozen=True)
class PageRequest:
    limit: int = DEFAULT_PAGE_SIZE
    cursor: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.limit <= LARGEST_PAGE_SIZE:
            raise _invalid("limit", f"Must be from 1 to {LARGEST_PAGE_SIZE}.")

    @property
    def after(self) -> str | None:
        """Name the last item of the page before. Return None for the first page."""
        return None if self.cursor is None else from_cursor(self.cursor)


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None  # None on the last page
    total: int | None = None  # None where the list is not counted


def first_page(remaining: list[T], limit: int, name: Callable[[T], str], total: int | None = None) -> Page[T]:
    """Make a page of the first `limit` of the items that have not been shown yet."""
    items = remaining[:limit]
    has_more = len(remaining) > limit
    return Page(items, to_cursor(name(items[-1])) if has_more else None, total)


def to_cursor(name: str) -> str:
    """Encode as hex, since a file's name need not be UTF-8 and a cursor must fit in a URL."""
    return name.encode("utf-8", "surrogateescape").hex()


def from_cursor(cursor: str) -> str:
    try:
        return bytes.fromhex(cursor).decode("utf-8", "surrogateescape")
    except ValueError:
        raise _invalid("cursor", "Must be a `next_cursor`, unchanged.") from None


def _invalid(parameter: str, message: str) -> Problem:
    return Problem("invalid_request", f"`{parameter}`: {message}", errors={parameter: [message]})
