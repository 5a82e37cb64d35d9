"""Find the paths that a piece of text names."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`\n]{1,500})\1(?!`)")
_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\(<?([^()<>\n]{1,500})>?\)")
_URL = re.compile(r"(?<![a-z])(?!file:)[a-z]{2,12}://\S+")
_ASCII_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w./\\@+*~\[\]-]+", re.ASCII)
_ANY_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w./\\@+*~\[\]-]+")
_POSITION_SUFFIX = re.compile(
    r"""
    (?: \#L?\d.*                              # "#L12"
      | ::.*                                  # "::test_total"
      | [:：]L?\d[\d:,L\ –-]*                  # ":12-40"
      | (?<=\.\w)[:\#].*                      # ":main" in "cart.c:main"
      | \ ?\((?:L|lines?\ )?\d[\d,\ L-]*\)    # " (lines 12-40)"
    )$
    """,
    re.VERBOSE,
)
_AFTER_EXTENSION = re.compile(r"(\.[A-Za-z]\w{0,9})[:#].*")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,9}$")
_COMMON_EXTENSION = re.compile(
    r"\.(?:py[ix]?|[cm]?[jt]sx?|go|rs|java|kts?|swift|[ch](?:pp)?|cc|cs|rb|php|sh|sql|mdx?|rst|txt|json|ya?ml"
    r"|toml|ini|cfg|conf|xml|html?|s?css|vue|svelte|lock|csv|proto|tf|exs?|dart|lua|ipynb|env)$"
)
# The first word of an entry, with any drive letter and line number. Example: "src/cart.py:12".
_BARE_PATH = re.compile(r"[\"“]?((?:[A-Za-z]:[\\/])?[^\s:：,，、（(\"”`]{1,500}(?::\d[\d,-]*)?)[\"”]?")
# A path with spaces in its name, which a colon, a dash or the end follows: "docs/cart spec.md: ...".
_SPACED_PATH = re.compile(
    r"[\"“]?([\w./\\-]{1,200}[/\\]\w[\w-]{0,99}(?: \w[\w/\\-]{0,99}){1,3}\.\w{1,9})[\"”]?(?=$|[:：]| [—–-] )"
)
# What stands between the paths of one entry, as in "`a.py`, `b.py` and `c.py`".
_SEPARATOR = re.compile(r"(?:\s|[,，、/&+]|and\b|和|与|與|及)*")
# An emoji or emphasis before an entry's first path, as in "✅ `cart.py`".
_DECORATION = re.compile(r"^[^\w`\[./\\~\"“]{1,8}(?=[`\[]|(?<= )|(?<=\*\*))")
# The emphasis and the colon or dash between the paths and their note.
_BEFORE_NOTE = re.compile(r"^\*{0,2}\s*(?:[:：]\*{0,2}(?=\s)|[:：—–]|-+(?=\s))?\s*")


class FoundPath(NamedTuple):
    path: str
    certain: bool  # false if it may be just a word, such as `cart.total`


class FileEntry(NamedTuple):
    """In "`a.py`, `b.py`: rounding", the paths are a.py and b.py, and the note is "rounding"."""

    paths: list[str]
    note: str


def code_spans(text: str) -> list[str]:
    return [match[2].strip() for match in _CODE_SPAN.finditer(text)]


def clean_path(text: str) -> str:
    """Strip a path of its line suffix, `./` and backslashes. A folder keeps its final slash."""
    path = text.strip().removeprefix("file://")
    # Beside a slash, `\_` is Markdown's escape. Otherwise it is Windows's `pkg\__init__.py`.
    path = (path.replace("\\_", "_") if "/" in path else path).replace("\\", "/")
    path = _POSITION_SUFFIX.sub("", _AFTER_EXTENSION.sub(r"\1", path))
    return re.sub(r"^(?:\./)+(?=.)|(?<=/)(?:\./|/)+", "", path)


def _looks_like_path(path: str) -> bool:
    if "/" in path:
        return path.endswith("/") or bool(_EXTENSION.search(path))
    return bool(_COMMON_EXTENSION.search(path))


def paths_in(text: str) -> Iterator[FoundPath]:
    """Yield each possible path in the text's links, code spans and plain words."""
    text = _URL.sub(" ", text)
    for match in _LINK.finditer(text):
        if not match[2].startswith("#"):
            yield FoundPath(clean_path(unquote(match[2])), certain=True)
    text = _LINK.sub(r" \1 ", text)
    for span in code_spans(text):
        yield from _paths_in_span(span)
    yield from _paths_in_words(_CODE_SPAN.sub(" ", text))


def _paths_in_span(span: str) -> Iterator[FoundPath]:
    path = clean_path(span)
    if " " in path:  # perhaps a command, whose arguments may be paths
        yield FoundPath(path, certain=False)
        yield from (FoundPath(word.path, certain=False) for word in _paths_in_words(span))
    elif path:
        yield FoundPath(path, certain=_looks_like_path(path) and not path.startswith("/"))


def _paths_in_words(text: str) -> Iterator[FoundPath]:
    # Chinese puts no space around a path, and a path may itself be Chinese: try both readings.
    words = _ASCII_WORD.findall(text) + _ANY_WORD.findall(text)
    for word in words:
        if "\\_" in word:  # perhaps Markdown's escape, as in "cart\_total.py"
            yield FoundPath(word.replace("\\_", "_").rstrip("."), certain=False)
    for word in dict.fromkeys(words):
        if len(word) <= 500 and re.search(r"[./\\]\w|\w/|file$", word):
            path = clean_path(_without_emphasis(word.rstrip(".")))
            if path.strip("./*"):
                yield FoundPath(
                    path, certain=path.isascii() and "/" in path and bool(_EXTENSION.search(path))
                )


def _without_emphasis(word: str) -> str:
    """Drop the stars of "**a.py**", and keep those of the globs "**/a.py" and "src/*"."""
    return re.sub(r"^\*\*(?!/)|(?<!/)\*+$", "", word)


def leading_paths(text: str) -> FileEntry:
    """Split a working-set entry into the paths that open it and the note that follows."""
    text = _DECORATION.sub("", text)
    return _marked_up_entry(text) or _bare_entry(text) or FileEntry([], text)


def _marked_up_entry(text: str) -> FileEntry | None:
    """Read an entry that starts with links or code spans."""
    paths, position = [], 0
    while separator := _SEPARATOR.match(text, position):
        if link := _LINK.match(text, separator.end()):
            link_text, target = link.groups()
            paths.append(clean_path(link_text.strip("`") if "://" in target else unquote(target)))
            position = link.end()
        elif span := _CODE_SPAN.match(text, separator.end()):
            paths.append(clean_path(span[2]))
            position = span.end()
        else:
            break
    return _file_entry(paths, text[position:]) if paths else None


def _bare_entry(text: str) -> FileEntry | None:
    """Read an entry that starts with a path in plain text, such as "src/cart.py" or "Makefile"."""
    bare = _SPACED_PATH.match(text) or _BARE_PATH.match(text)
    if not bare:
        return None
    path = clean_path(bare[1].removesuffix("**"))
    is_path = _EXTENSION.search(path) or "/" in path or re.fullmatch(r"[A-Z]\w+file", path)
    return _file_entry([path], text[bare.end() :]) if is_path else None


def _file_entry(paths: list[str], rest: str) -> FileEntry:
    return FileEntry([path for path in paths if path], _BEFORE_NOTE.sub("", rest))
