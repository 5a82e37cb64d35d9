"""Signs that a handoff must not be followed: conflict markers, and a banner that retires it."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import plain
from handoff_pickup.handoff.frontmatter import Frontmatter
from handoff_pickup.handoff.model import Finding
from handoff_pickup.handoff.outline import Block, Code, Heading, Item, Table, walk

_CONFLICT_START = re.compile(r"<{7}(?: [^<>]*)?")
_CONFLICT_END = re.compile(r">{7} [^\s<>][^<>]*")

_RETIRED = r"(?:super[sc]eded|obsoleted?|已?作废|已废弃|已过时|已失效|已被.{0,60}?(?:取代|替代))"
# These are as often said of code, so they retire a handoff only where nothing else can be meant.
_OUT_OF_USE = r"(?:deprecated|outdated|out\ of\ date|archived|retired|stale|replaced)"
_BANNER = re.compile(
    rf"""
    \W* (?:(?:status|state|warning|note|notice|important|caution|update|状态|注意|警告) \W+)?
    (?: {_RETIRED} (?: $ | \ ?[^\w\ -] | \ -+\  | \ (?:by|on|as\ of|since|see|do\ not|hand-?off|\d) )
      | {_OUT_OF_USE} (?:\ hand-?off)?
        (?: [^\w:：]*$ | \W+ (?:see|do\ not\ (?:resume|follow|use\W*$)|use\ \S+\.md|by\ \S+\.md) )
      | do\ not\ (?:resume|(?:use|follow)(?=\ this\ hand)) (?:\ (?:from\ )?this(?:\ hand-?off|\ file)?)?
        (?: $ | \ ?[.!,:—–] )
      | this\ (?:document|doc|file|note|plan|snapshot)\ (?:is|was|has\ been)\ (?:now\ )?
        (?:{_RETIRED}|{_OUT_OF_USE})
      | [本此该](?:文档|文件){_RETIRED}
    )
    """,
    re.VERBOSE,
)
# Examples: "Superseded by: none", "Obsolete: false", and a label with nothing after it.
_DENIED = re.compile(
    r"(?:ed|obsolete|by)\W*(?:[:：]\W*(?:$|(?:none|no|not|nothing|false|null|n/a|tbd|无)\b)|\bnone\b)"
)
_TITLE_TAG = re.compile(
    rf"""
    (?: [(\[（【—–:：|] | \ -\  ) \W{{0,4}} (?: (?i:{_RETIRED}) | DEPRECATED|ARCHIVED|OUTDATED|STALE )
    (?: \W*$ | \ ?[)\]）】,，—–] | \ by\ | \ -\  )
    """,
    re.VERBOSE,
)
_SAID_OUTRIGHT = re.compile(
    rf"""
    (?: ^\W* | [.!:;—–。：]\ ? | \ -\  )  # the start of a sentence, so not "if this handoff is stale"
    (?: this\ hand-?(?:off|over) (?:\ (?:document|doc|file|note))? \ (?:is|was|has\ been)\ (?:now\ )?
        (?:{_RETIRED}|{_OUT_OF_USE}|no\ longer\ (?:valid|current)) \b (?!\ (?:if|when|once|after|as\ soon)\b)
      | [本此该这]份?交接(?:文档|文件|记录)?{_RETIRED} )
    """,
    re.VERBOSE,
)
_RETIRING_KEY = re.compile(r"(?:super[sc]eded|obsoleted?|replaced(?= ?by))(?: ?by)?")


def warning_signs(
    text: str, frontmatter: Frontmatter, blocks: list[Block], current: list[Block]
) -> Iterator[Finding]:
    """`blocks` are all of the document's, and `current` those outside its older sessions."""
    if line := _conflict_line(text, blocks):
        yield Finding(
            "conflict_markers",
            "The handoff holds Git's conflict markers, so it mixes two versions.",
            "Keep the right version, and delete the other one and the marker lines.",
            line,
        )
    if line := next(_retiring_lines(frontmatter, current), None):
        yield Finding(
            "superseded",
            "The handoff says that it is superseded.",
            "Use the handoff that replaces it. If this one still holds, remove the notice.",
            line,
        )


def _conflict_line(text: str, blocks: list[Block]) -> int | None:
    """`=======` also underlines a heading and `>>>>>>>` also quotes, so these count only together."""
    in_code = {
        block.line + offset
        for block in walk(blocks)
        if isinstance(block, Code)
        for offset in range(block.text.count("\n") + 1)
    }
    divider = None
    for number, line in enumerate(map(str.rstrip, text.split("\n")), start=1):
        if number in in_code:
            continue
        if _CONFLICT_START.fullmatch(line):
            return number
        if line == "=======":
            divider = number
        elif divider and _CONFLICT_END.fullmatch(line) and _names_a_commit(line[8:]):
            return divider
    return None


def _names_a_commit(label: str) -> bool:
    return " " not in label or bool(re.match(r"[0-9a-f]{7,} \(|Stashed changes", label))


def _retiring_lines(frontmatter: Frontmatter, current: list[Block]) -> Iterator[int]:
    for key, entry in frontmatter.entries.items():
        if _key_retires(vocabulary.words(key), entry.value):
            yield entry.line
    for block in _opening(current):
        yield from _banner_lines(block)
    for block in walk(current):
        if isinstance(block, Heading | Item) and _SAID_OUTRIGHT.search(plain(block.text)):
            yield block.line


def _key_retires(key: str, value: object) -> bool:
    if _RETIRING_KEY.fullmatch(key):
        return bool(value) and _is_banner(f"superseded by: {value}")
    if not isinstance(value, str):
        return False
    return (
        _is_banner(value) if key in ("status", "state", "状态") else key == "title" and _title_retires(value)
    )


def _opening(blocks: list[Block]) -> Iterator[Block]:
    """The title and the blocks before the first section. A status or a notice does not count as a section."""
    has_title = False
    for block in blocks:
        if isinstance(block, Heading):
            words = vocabulary.words(block.text)
            is_title = not has_title and (block.level == 1 or block is blocks[0])
            is_notice = re.fullmatch(r"(?:session )?metadata|status|notice|warning|状态", words)
            if not (is_title or is_notice or _is_banner_heading(block)):
                return
            has_title = has_title or is_title
        yield block


def _is_banner_heading(heading: Heading) -> bool:
    """A bare "## Obsolete" may head a list of old things. A banner is in capitals, or says what to do."""
    is_emphatic = re.search(r"SUPERSEDED|OBSOLETE|(?i:do not|\.md|status)|作废", heading.text)
    return bool(is_emphatic) and _is_banner(heading.text)


def _banner_lines(block: Block) -> Iterator[int]:
    if isinstance(block, Heading) and _title_retires(block.text):
        yield block.line
    elif isinstance(block, Table):
        yield from (block.line for row in block.rows if _is_banner(": ".join(row)))
    elif isinstance(block, Item):
        for offset, line in enumerate(block.lines):
            continues_a_sentence = offset > 0 and line[:1].islower() and not vocabulary.split_label(line)
            if not continues_a_sentence and any(map(_is_banner, re.split(r" [|·] ", line))):
                yield block.line + offset


def _title_retires(title: str) -> bool:
    shouted = re.match(r"\W*(?:SUPERSEDED|OBSOLETE|(?:DEPRECATED|ARCHIVED|OUTDATED)[\]):])", title)
    return _is_banner(title) or bool(shouted or _TITLE_TAG.search(vocabulary.simplified(title[:300])))


def _is_banner(line: str) -> bool:
    text = plain(line)
    return bool(_BANNER.match(text)) and not _DENIED.search(text[:40])
