"""Shortens a handoff's Markdown to a few plain words that can stand inside a sentence of the brief."""

import re
import unicodedata

from service.redaction import printable

WIDTH = 100  # in columns, of which a Chinese character takes two
LONGEST_NAME = 160  # a path or a command is shown whole or not at all
_CHARACTERS_READ = 1500

_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
# While the prose is cleaned and cut, this character stands in for each code span.
_SPAN = "\ue000"
_LINK = re.compile(r"!?\[([^\[\]]*)\]\((?:[^()\s]|\([^()\s]*\))*\)")
_STRUCK = re.compile(r"~~[^~]+~~")  # withdrawn by the writer
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9/*.])(\*{1,3})(?=[^\s*/.])(.+?)(?<=[^\s*/])\1(?![A-Za-z0-9*])")
_UNDERSCORES = re.compile(r"(?<![\w/.])(_{1,2})([^\s_][^_]*)(?<=\S)\1(?![\w/(]|\.\w)")
_NOISE = re.compile(
    r"""
      [`"“”„«»「」『』＂]                          # a stray backtick, and quotation marks
    | </?(?:b|i|em|strong|br|code|kbd)\ ?/?>
    | (?<![/*])\*\*(?![/*])                       # bold that is never closed, but not the glob `**/`
    | [\u2600-\u27bf\u2b00-\u2bff\u23e9-\u23fa\u2139\U0001f000-\U0001faff\ufe0f\u200d\u20e3]  # emoji
    """,
    re.VERBOSE,
)
_LEADING_MARKS = re.compile(r"^(?:(?:[-+*>]|#+|\d{1,3}[.)]|\[[ xX~/-]?\]) |\d{1,3}、|[\s.。])+")
_SENTENCE_END = re.compile(
    r"""
      (?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\bcf)(?<!\bDr)(?<!\bMr)(?<!\bProf) [.!?]+ (?=[)'’]*(?:\s|$))
    | [。！？]
    """,
    re.VERBOSE,
)
# What a cut never divides: a path, even a Chinese one; a run of Latin text; any other character.
_WORD = re.compile(
    r" ?(?:[\w.-]*/[\w./-]*\.[A-Za-z][A-Za-z0-9]*(?::\d+)?|[^\s\u2e80-\ud7ff\uf900-\uffef]+|\S)"
)
_LEAD_IN = re.compile(r".*[:：]|[\w ]{1,20}")  # "Two things:", or "Why"
_TRAILING_MARKS = " .。;；,，、:：(（—–-"


def quoted(text: str, width: int = WIDTH) -> str:
    """The first sentence, in quotation marks that it cannot close, so that it never reads as Pickup's."""
    return f"“{excerpt(text, width) or '…'}”"


def excerpt(text: str, width: int = WIDTH) -> str:
    """The first sentence without its markup, cut at a word. Code spans stay, and stay whole."""
    line = " ".join(printable(text[:_CHARACTERS_READ]).replace(_SPAN, "").split())
    line = _outside_code(_STRUCK, "", _outside_code(_LINK, r"\1", line))
    spans = (_as_span(match[2]) for match in _CODE_SPAN.finditer(line))
    prose = _SENTENCE_END.split(_without_markup(_CODE_SPAN.sub(_SPAN, line)), maxsplit=1)[0]
    words = [re.sub(_SPAN, lambda _: next(spans), word) for word in _WORD.findall(prose)]
    kept = _shortened(words, width)
    return "".join(kept).rstrip(_TRAILING_MARKS) + ("…" if len(kept) < len(words) else "")


def opening(section: str) -> str:
    """A section's first line. One that only leads in, as a subheading does, brings the next one along."""
    lines = [line for line in section[:_CHARACTERS_READ].split("\n") if line.strip()]
    if len(lines) > 1 and _LEAD_IN.fullmatch(lines[0]):
        return f"{lines[0].rstrip(':：')}: {_LEADING_MARKS.sub('', lines[1])}"
    return lines[0] if lines else ""


def _outside_code(pattern: re.Pattern[str], replacement: str, line: str) -> str:
    def replaced(match: re.Match[str]) -> str:
        is_in_code = line.count("`", 0, match.start()) % 2
        return match[0] if is_in_code else match.expand(replacement)

    return pattern.sub(replaced, line)


def _as_span(content: str) -> str:
    return "`" + re.sub("[“”]", '"', content.strip().replace("`", "'")) + "`"


def _without_markup(prose: str) -> str:
    prose = _UNDERSCORES.sub(r"\2", _EMPHASIS.sub(r"\2", prose))
    return _LEADING_MARKS.sub("", " ".join(_NOISE.sub("", prose).split()))


def _shortened(words: list[str], width: int) -> list[str]:
    """A sentence that nearly fits stays whole. A longer one ends with a clause, if one ends near the cut."""
    if len(_words_that_fit(words, width + width // 4)) == len(words):
        return words
    kept = _words_that_fit(words, width)
    for count in range(len(kept), len(kept) // 2, -1):
        if words[count - 1].endswith(tuple(",;，；")) or words[count].startswith((" (", "（", " —", " - ")):
            return words[:count]
    return kept


def _words_that_fit(words: list[str], width: int) -> list[str]:
    """A long path near the start may overrun the width, since "Read…" would say nothing."""
    used = 0
    for count, word in enumerate(words):
        length = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in word)
        may_overrun = used < width // 3 and len(word) <= LONGEST_NAME
        if used + length > width and not may_overrun:
            return words[:count]
        used += length
    return words
