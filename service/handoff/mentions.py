"""Finds the paths that a piece of text names."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`\n]{1,500})\1(?!`)")
_LINK = re.compile(r"\[([^\[\]\n]{0,300})\]\(<?([^()<>\n]{1,500})>?\)")
_URL = re.compile(r"(?<![a-z])(?!file:)[a-z]{2,12}://\S+")
_ASCII_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w./\\@+*~\[\]-]+", re.ASCII)
_ANY_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w./\\@+*~\[\]-]+")
_SUFFIX = re.compile(
    r"(?:#L?\d.*|::.*|[:：]L?\d[\d:,L –-]*|(?<=\.\w)[:#].*| ?\((?:L|lines? )?\d[\d, L-]*\))$"
)
_AFTER_EXTENSION = re.compile(r"(\.[A-Za-z]\w{0,9})[:#].*")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{0,9}$")
_COMMON_EXTENSION = re.compile(
    r"\.(?:py[ix]?|[cm]?[jt]sx?|go|rs|java|kts?|swift|[ch](?:pp)?|cc|cs|rb|php|sh|sql|mdx?|rst|txt|json|ya?ml"
    r"|toml|ini|cfg|conf|xml|html?|s?css|vue|svelte|lock|csv|proto|tf|exs?|dart|lua|ipynb|env)$"
)
_BARE_PATH = re.compile(r"[\"“]?((?:[A-Za-z]:[\\/])?[^\s:：,，、（(\"”`]{1,500}(?::\d[\d,-]*)?)[\"”]?")
_SPACED_PATH = re.compile(
    r"[\"“]?([\w./\\-]{1,200}[/\\]\w[\w-]{0,99}(?: \w[\w/\\-]{0,99}){1,3}\.\w{1,9})[\"”]?(?=$|[:：]| [—–-] )"
)
_SEPARATOR = re.compile(r"(?:\s|[,，、/&+]|and\b|和|与|與|及)*")


def code_spans(text: str) -> list[str]:
    return [match[2].strip() for match in _CODE_SPAN.finditer(text)]


def clean_path(text: str) -> str:
    """A path without its line suffix, `./` and backslashes. A folder keeps its final slash."""
    path = text.strip().removeprefix("file://")
    # Beside a slash, `\_` is Markdown's escape. Otherwise it is Windows's `pkg\__init__.py`.
    path = (path.replace("\\_", "_") if "/" in path else path).replace("\\", "/")
    path = _SUFFIX.sub("", _AFTER_EXTENSION.sub(r"\1", path))
    return re.sub(r"^(?:\./)+(?=.)|(?<=/)(?:\./|/)+", "", path)


def _looks_like_path(path: str) -> bool:
    if "/" in path:
        return path.endswith("/") or bool(_EXTENSION.search(path))
    return bool(_COMMON_EXTENSION.search(path))


def paths_in(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each possible path, and whether it is certainly one."""
    text = _URL.sub(" ", text)
    for match in _LINK.finditer(text):
        if not match[2].startswith("#"):
            yield clean_path(unquote(match[2])), True
    text = _LINK.sub(r" \1 ", text)
    for span in code_spans(text):
        if path := clean_path(span):
            yield path, " " not in path and _looks_like_path(path) and not path.startswith("/")
        if " " in path:  # a command, whose arguments may be paths
            yield from ((word, False) for word, _ in _words(span))
    yield from _words(_CODE_SPAN.sub(" ", text))


def _words(text: str) -> Iterator[tuple[str, bool]]:
    # Chinese puts no space around a path, and a path may itself be Chinese: try both readings.
    words = _ASCII_WORD.findall(text) + _ANY_WORD.findall(text)
    yield from ((word.replace("\\_", "_").rstrip("."), False) for word in words if "\\_" in word)
    for word in dict.fromkeys(words):
        if len(word) <= 500 and re.search(r"[./\\]\w|\w/|file$", word):
            path = clean_path(re.sub(r"^\*\*(?!/)|(?<!/)\*+$", "", word.rstrip(".")))
            if path.strip("./*"):
                yield path, path.isascii() and "/" in path and bool(_EXTENSION.search(path))


def leading_paths(text: str) -> tuple[list[str], str]:
    """Splits a working-set entry into the paths that open it and the note that follows."""
    text = re.sub(r"^[^\w`\[./\\~\"“]{1,8}(?=[`\[]|(?<= )|(?<=\*\*))", "", text)
    paths, position = [], 0
    while True:
        start = _SEPARATOR.match(text, position).end()  # type: ignore[union-attr]
        if link := _LINK.match(text, start):
            target = link[1].strip("`") if "://" in link[2] else unquote(link[2])
            path, position = target, link.end()
        elif span := _CODE_SPAN.match(text, start):
            path, position = span[2], span.end()
        else:
            break
        paths.append(clean_path(path))
    if not paths:
        bare = _SPACED_PATH.match(text) or _BARE_PATH.match(text)
        path = clean_path(bare[1].removesuffix("**")) if bare else ""
        if not bare or not (_EXTENSION.search(path) or "/" in path or re.fullmatch(r"[A-Z]\w+file", path)):
            return [], text
        paths, position = [path], bare.end()
    note = re.sub(r"^\*{0,2}\s*(?:[:：]\*{0,2}(?=\s)|[:：—–]|-+(?=\s))?\s*", "", text[position:])
    return [path for path in paths if path], note
