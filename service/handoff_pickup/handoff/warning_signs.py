"""Signs that a handoff must not be followed: conflict markers, and a banner that retires it."""

import re
from collections.abc import Iterator

from handoff_pickup.handoff import lexicon, names
from handoff_pickup.handoff.lexicon import plain
from handoff_pickup.handoff.model import Finding
from handoff_pickup.handoff.tree import Node, Tree
from handoff_pickup.handoff.yaml_values import Entry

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


def warning_signs(text: str, keys: dict[str, Entry], tree: Tree) -> Iterator[Finding]:
    if line := _conflict_line(text, tree):
        yield Finding(
            "conflict_markers",
            "The handoff holds Git's conflict markers, so it mixes two versions.",
            "Keep the right version, and delete the other one and the marker lines.",
            line,
        )
    if line := next(_retiring_lines(keys, tree), None):
        yield Finding(
            "superseded",
            "The handoff says that it is superseded.",
            "Use the handoff that replaces it. If this one still holds, remove the notice.",
            line,
        )


def _conflict_line(text: str, tree: Tree) -> int | None:
    """`=======` also underlines a heading and `>>>>>>>` also quotes, so these count only together."""
    code = (node for node in tree.nodes if node.kind == "code")
    in_code = {node.line + offset for node in code for offset in range(len(node.lines) + 1)}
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


def _retiring_lines(keys: dict[str, Entry], tree: Tree) -> Iterator[int]:
    for key, entry in keys.items():
        if _key_retires(names.words(key), entry.value):
            yield entry.line
    for node in _opening(tree):
        yield from _banner_lines(node)
    for node in tree.nodes:
        if node.kind != "code" and not node.is_old and _SAID_OUTRIGHT.search(plain(node.text)):
            yield node.line


def _key_retires(key: str, value: object) -> bool:
    if _RETIRING_KEY.fullmatch(key):
        return bool(value) and _is_banner(f"superseded by: {value}")
    if not isinstance(value, str):
        return False
    return (
        _is_banner(value) if key in ("status", "state", "状态") else key == "title" and _title_retires(value)
    )


def _opening(tree: Tree) -> Iterator[Node]:
    """Yield the title and what stands before the first section. A status or a notice is no section."""
    for node in (each for each in tree.nodes if not each.is_old):
        if node.kind == "heading" and node is not tree.title and node is not tree.nodes[0]:
            is_notice = re.fullmatch(
                r"(?:session )?metadata|status|notice|warning|状态", names.words(node.text)
            )
            if not (is_notice or _is_banner_heading(node)):
                return
        if not any(each.is_prose for each in tree.above(node)):
            yield node


def _is_banner_heading(heading: Node) -> bool:
    """A bare "## Obsolete" may head a list of old things. A banner is in capitals, or says what to do."""
    is_emphatic = re.search(r"SUPERSEDED|OBSOLETE|(?i:do not|\.md|status)|作废", heading.text)
    return bool(is_emphatic) and _is_banner(heading.text)


def _banner_lines(node: Node) -> Iterator[int]:
    if node.kind in ("heading", "row"):
        is_banner = _title_retires(node.text) if node.kind == "heading" else _is_banner(": ".join(node.lines))
        yield from [node.line] if is_banner else []
    elif node.is_prose:
        for offset, line in enumerate(node.lines):
            continues_a_sentence = offset > 0 and line[:1].islower() and not names.split_label(line)
            if not continues_a_sentence and any(map(_is_banner, re.split(r" [|·] ", line))):
                yield node.line + offset


def _title_retires(title: str) -> bool:
    shouted = re.match(r"\W*(?:SUPERSEDED|OBSOLETE|(?:DEPRECATED|ARCHIVED|OUTDATED)[\]):])", title)
    return _is_banner(title) or bool(shouted or _TITLE_TAG.search(lexicon.simplified(title[:300])))


def _is_banner(line: str) -> bool:
    text = plain(line)
    return bool(_BANNER.match(text)) and not _DENIED.search(text[:40])
