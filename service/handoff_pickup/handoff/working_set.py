"""Reads the files of the working set, each with the note beside it."""

from collections.abc import Iterator

from handoff_pickup.handoff.block_text import row_text
from handoff_pickup.handoff.mentions import FileEntry, leading_paths, paths_in
from handoff_pickup.handoff.model import WorkingFile
from handoff_pickup.handoff.outline import Block, Code, Item, Table, walk


def read_working_set(blocks: list[Block]) -> tuple[WorkingFile, ...]:
    """A file that is listed twice keeps its first note."""
    files: dict[str, WorkingFile] = {}
    for block in walk(blocks):
        for entry in _entries(block):
            for path in entry.paths:
                files.setdefault(path, WorkingFile(path, entry.note))
    return tuple(files.values())


def _entries(block: Block) -> Iterator[FileEntry]:
    if isinstance(block, Table):
        yield from map(_row_entry, block.rows)
    elif isinstance(block, Code):
        yield from (leading_paths(line.strip()) for line in block.text.split("\n"))
    elif isinstance(block, Item):
        # A list item is one entry, however it wraps. A paragraph has one on each line.
        yield from map(_text_entry, [block.text] if block.listed else block.lines)


def _row_entry(row: tuple[str, ...]) -> FileEntry:
    """The first cell that starts with a path names the files. The cells after it are the note."""
    for column, cell in enumerate(row):
        entry = leading_paths(cell)
        if entry.paths:
            return FileEntry(entry.paths, row_text((entry.note, *row[column + 1 :])))
    return FileEntry([], "")


def _text_entry(text: str) -> FileEntry:
    """The paths that start the text, or else those within it, as in "Rounding is in `cart.py`"."""
    entry = leading_paths(text)
    if entry.paths:
        return entry
    return FileEntry([found.path for found in paths_in(text) if found.certain], entry.note)
