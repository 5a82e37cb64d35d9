"""Quote the handoff in the brief: without its markup, and as whole phrases or not at all."""

import re
import unicodedata

from handoff_pickup.handoff import lexicon
from handoff_pickup.handoff.tree import is_rule
from handoff_pickup.redaction import printable

# In columns. A Chinese character takes two.
_USUAL_WIDTH = 140
_LONGEST_WIDTH = 320  # of a phrase that has no place at which to end it sooner
_SHORTEST_WIDTH = 24  # less than this is a mere title, such as "Phase 3"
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
      `                                           # a stray backtick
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
# A sentence may end before one of these, or before a bracket, and still be whole.
_PHRASE_END = re.compile(r"; |: | [—–] ?| --? |—| \(|, (?=(?:and|so|then|which|because|since)\b)|[；：（，]")
_QUOTATION_MARK = re.compile('["“”„«»「」『』＂]')
_LEAD_IN = re.compile(r".*[:：]|[\w ]{1,20}")  # "Two things:", or "Why"
_TRAILING_MARKS = " .。;；,，、:：(（—–-"


def quote(text: str) -> str | None:
    """Quote how the text starts. The marks cannot be closed from inside, so it never reads as Pickup's."""
    return _in_marks(opening_phrase(text))


def quote_step(text: str) -> str | None:
    """Quote what is to be done, past any sentences that only report what was."""
    sentences = _sentences(text)
    is_report = len(sentences) > 1 and (
        lexicon.is_report(sentences[0]) or lexicon.mentions(sentences[0], "done")
    )
    orders = (each for each in sentences if lexicon.is_instruction(each) or lexicon.mentions(each, "later"))
    return quote(next(orders, text) if is_report else text)


def quote_rule(text: str) -> str | None:
    """Quote the sentence that forbids something. It is never cut, nor parted from what "them" stands for."""
    sentences = _sentences(text)
    index = next((index for index, each in enumerate(sentences) if is_rule(each)), 0)
    needs_more = bool(sentences) and lexicon.points_back(sentences[index])
    if needs_more and not index:
        return None
    rule = _joined(sentences[index - needs_more : index + 1])
    return _in_marks(rule) if _width(rule) <= _LONGEST_WIDTH else None


def _in_marks(phrase: str) -> str | None:
    return f"“{phrase}”" if phrase else None


def opening_phrase(text: str) -> str:
    """Return the first sentence, or its first phrases if it is long. Return "" if no whole phrase fits."""
    first, *rest = _sentences(text) or [""]
    if rest and _width(first) < _SHORTEST_WIDTH and not lexicon.is_instruction(first):
        first = _joined([first, rest[0]])
    if _width(first) <= _USUAL_WIDTH + _USUAL_WIDTH // 4:
        return first
    phrases = [each for each in _phrases_at_start(first) if _SHORTEST_WIDTH <= _width(each) <= _LONGEST_WIDTH]
    short_enough = [each for each in phrases if _width(each) <= _USUAL_WIDTH]
    return short_enough[-1] if short_enough else next(iter(phrases), "")


def _phrases_at_start(sentence: str) -> list[str]:
    """List each way to end the sentence early, outside code and brackets, and then the whole of it."""
    ends = list(_PHRASE_END.finditer(sentence))
    # Before any colon but the first stands a mere label, such as "Root cause".
    starts = (sentence[: end.start()] for end in ends if end is ends[0] or end[0].strip() not in ":：")
    closed = (each for each in starts if each.count("`") % 2 == 0 and _has_no_open_bracket(each))
    return [*(each.rstrip(_TRAILING_MARKS) for each in closed), sentence]


def _has_no_open_bracket(text: str) -> bool:
    return sum(map(text.count, "([{（")) <= sum(map(text.count, ")]}）"))


def _joined(sentences: list[str]) -> str:
    """Join sentences without a full stop, since the brief has three or four of its own."""
    return ("; " if all(each[-1:].isascii() for each in sentences[:-1]) else "；").join(sentences)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def first_lines(section: str) -> str:
    """Return a section's first line, with the second if the first only leads in, as a subheading does."""
    lines = [line for line in section[:_CHARACTERS_READ].split("\n") if line.strip()]
    if len(lines) > 1 and _LEAD_IN.fullmatch(lines[0]):
        return f"{lines[0].rstrip(':：')}: {_LEADING_MARKS.sub('', lines[1])}"
    return lines[0] if lines else ""


def _sentences(text: str) -> list[str]:
    """Split the start of a text into sentences without markup. Code spans stay whole."""
    line = " ".join(printable(text[:_CHARACTERS_READ]).replace(_SPAN, "").split())
    line = _replace_outside_code(_STRUCK, "", _replace_outside_code(_LINK, r"\1", line))
    spans = (_as_span(match[2]) for match in _CODE_SPAN.finditer(line))
    pieces = _SENTENCE_END.split(_without_markup(_CODE_SPAN.sub(_SPAN, line)))
    whole = (re.sub(_SPAN, lambda _: next(spans), piece).strip().rstrip(_TRAILING_MARKS) for piece in pieces)
    return list(filter(None, whole))


def _replace_outside_code(pattern: re.Pattern[str], replacement: str, line: str) -> str:
    def replaced(match: re.Match[str]) -> str:
        is_in_code = line.count("`", 0, match.start()) % 2
        return match[0] if is_in_code else match.expand(replacement)

    return pattern.sub(replaced, line)


def _as_span(content: str) -> str:
    return "`" + re.sub("[“”]", '"', content.strip().replace("`", "'")) + "`"


def _without_markup(prose: str) -> str:
    prose = _UNDERSCORES.sub(r"\2", _EMPHASIS.sub(r"\2", prose))
    return _LEADING_MARKS.sub("", " ".join(_QUOTATION_MARK.sub("'", _NOISE.sub("", prose)).split()))
