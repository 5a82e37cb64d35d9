"""Finds the open blockers: only what a heading or a label calls one, and is not said to be gone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import is_marked_done, plain, row_text, says_none, with_details
from handoff_pickup.handoff.implied_headings import BOLD_LEVEL, with_implied_headings
from handoff_pickup.handoff.outline import Block, Heading, Item, Table, is_list_item
from handoff_pickup.handoff.placement import Placed, kind_of, placed

# What a heading or label says that it lists. "mixed" is "Blockers / Open questions".
_Listing = Literal["blockers", "mixed"]

_BLOCKER_NAME = re.compile(
    r"""
    (?:\w+\ ){0,2} (?:blockers?|roadblocks?|impediments?) (?:\ s|\ if\ any|\ (?:for|to|on|before|right)\ .*)?
    | (?:(?:current|currently|still|open|active|whats|what\ is)\ )? (?:blocked|blocking)
      (?:\ (?:issues?|problems?|items?|tasks?|work|questions?|decisions?|dependencies|us|progress|reason)
        | \ (?:by|on)\b.* )?
    | (?:当前|目前|主要|已知|现存)?的? (?:阻塞|阻碍|卡点|受阻) (?:项|点|问题|事项|因素|原因|中)?
    """,
    re.VERBOSE,
)
# In a heading: blockers that are past, only possible, or the subject of the work.
_NOT_PRESENT = re.compile(
    r"""
    \b(?: resolved|cleared|fixed|solved|closed|removed|past|previous(?:ly)?|prior|former|old|earlier|history
        | encountered|overcome|potential|possible|future|anticipated|non|no|not|soft
        | ad|popup|content|fix|resolve|remove|add )\b
    | 已解[决除] | 历史 | 潜在 | [非无]阻塞
    """,
    re.VERBOSE | re.ASCII,
)
_NAME_SEPARATOR = re.compile(r"[/&,+|、，／与和及或與]|\b(?:and|or)\b", re.IGNORECASE)
_REMARK_START = re.compile(r"[:：(（—–]| - ")
_SAYS_NO_BLOCKER = re.compile(
    r"""
    \W* (?:(?:currently|at\ present|so\ far|there\ (?:are|is)|we\ have|i\ have),?\ ){0,2}
    (?: $
      | (?:none(?!\ of\b)|n/a|nil)\b
      | (?:no|nope|false|0|na|tbd|nothing|clear|all\ clear) (?:$|\ ?[.,;:!()\]—–]|\ -\ )
      | (?:no|zero|0)\ (?:[\w-]+\ ){0,3} (?:blockers?|blocking|blocks|impediments?|roadblocks?)\b
      | no\ (?:(?:known|open|current|major|outstanding)\ )? (?:issues|problems)\b
      | (?:nothing|not)\ (?:currently|at\ (?:the|this|present)|right\ now|so\ far|for\ now|known|major
                           |outstanding|to\ report|applicable|any\ ?more|yet) (?:\ \w+)? (?:$|\ ?[^\w\ ])
      | (?:目前|当前|暂时|现在)? (?:暂无|无|没有|否) (?: $ | \W | .{0,6}(?:阻塞|阻碍|卡点) )
    )
    """,
    re.VERBOSE,
)
_EXCEPTION = re.compile(r"\b(?:except|other than|apart from|besides)\b|除了")
_DOES_NOT_BLOCK = re.compile(
    r"""
    \bnon-?\ ?block(?:ing|er)\b (?!\ (?:i/?o|sockets?|calls?|mode))
    | (?:\bnot|n['’]t|\bno\ longer|\bnothing(?:\ is)?|\bnone\ of\ \w+(?:\ is|\ are)?)
      \ (?:(?:a|an|currently|hard|really)\ ){0,2} block(?:s|ers?|ed|ing)?\b
    | [不非未]再?(?:阻塞|阻碍)
    """,
    re.VERBOSE,
)
_RESOLVED = re.compile(
    r"""
    (?: ^\W* | [(\[—–:;,.→✅-]\ ? | \b(?:now|was|were|been|is|are|all|already)\  )
    (?:resolved|fixed|cleared|solved|unblocked|lifted)
    (?: $ | \ ?[^\w\ ] | \ (?:by|in|on|with|via|after|now|today|yesterday|\d) )
    | [(\[—–:]\ ?closed\W*$
    | 已经?(?:解决|解除|修复)
    """,
    re.VERBOSE,
)
_STILL_OPEN = re.compile(
    r"""
    (?:\b(?:not|until|once|when|unless|before|if|partly|partially)|n['’]t)\ (?:[\w#-]+\ ){0,5}
      (?:resolved|fixed|cleared|solved|unblocked|closed|lifted)
    | \b(?:still|but)\b | ^\W*a?waiting\b(?!.*[(—–]) | resolved:\ (?:no|false) | 但|仍
    """,
    re.VERBOSE,
)
_OTHER_LABEL = re.compile(
    r"""
    \W* (?:\w+\ )?
    (?: (?:questions?|q|risks?|concerns?|notes?|caveats?|known\ issues?|limitations?|assumptions?|warnings?
          |fyi|minor|optional|watch|ideas?|unknowns?|gotchas?|workaround) \ ?\d* \ ? (?:[:：\])(—–]|-\ |$)
      | (?:风险|疑问|备注|注意|待确认|已知问题|开放问题) [:：】] )
    """,
    re.VERBOSE,
)
# Beside blockers: a question, which may be put as a choice to make, or a risk, which is put as a "may".
_QUESTION_OR_RISK = re.compile(
    r"""
      [?？] (?:$|\W)
    | (?: ^\W* | [:.;]\  | \bneeds?\ (?:to\ )? )
      (?:decide|choose|define|determine|confirm|consider|clarify|verify|check)\b
    | \b(?:whether|may|might|could|unclear|undecided|tbd|choice|decisions?|clarification|risks?)\b
    | 是否 | 可能
    """,
    re.VERBOSE,
)
_HALTS_WORK = re.compile(
    r"\b(?:block(?:s|ed|ing|er)|a?waiting|(?:cannot|can't) (?:proceed|continue))\b|阻塞|等待"
)
# Beside questions and risks, most plain entries are remarks. A blocker names something that is in the way.
_OBSTACLE = re.compile(
    r"""
    \b(?: cannot|can['’]t|unable|until|stuck|pending|missing|lacks?|down|offline|unavailable|unreachable
        | broken|fail(?:s|ed|ing)|expired|revoked|denied|rejected|locked|exhausted|outage
        | do\ not\ (?:continue|proceed)|access|credentials?|permissions?|approv\w+|sign-?off
        | (?:api|the)\ key|token
        | (?:not|n['’]t)\ (?:yet\ )?(?:been\ )?
          (?:available|ready|resolved|merged|arrived|received|provided) )\b
    | ^\W*(?:no|nothing|needs?)\b
    | 无法 | 缺少 | 没有 | 权限 | 审批 | 失败 | 不可用
    """,
    re.VERBOSE | re.ASCII,
)
_STATUS_NAME = re.compile(r"(?:(?:current|task|overall) )?(?:status|state)|(?:当前|任务)?状态")
_STATUS_BLOCKED = re.compile(
    r"""
    (?: ^\W* | [,;(—–]\ ? | \ -\ | \bbut\ ) (?:(?:currently|still|(?:the\ )?(?:task|work)\ is|we\ are)\ )?
    (?: blocked (?:$|\ ?[^\w\ ]|\ (?:on|by|until|pending|waiting|awaiting)\b) | 已?被?(?:阻塞|受阻) )
    """,
    re.VERBOSE,
)
# "Blocked by: step 1" only puts the steps in order.
_ANOTHER_STEP = re.compile(r"(?:the )?(?:steps?|tasks?|items?) #?\d+(?: above)?\W*")


def open_blockers(blocks: list[Block]) -> tuple[str, ...]:
    found: list[str] = []
    for above, group in groupby(placed(with_implied_headings(blocks)), key=_with_own_heading):
        below: list[Block] = [each.block for each in group if not isinstance(each.block, Heading)]
        if not any(map(_is_about_the_past, above)):
            found += _under_headings(above, below)
            found += _labelled(below)
    return tuple(dict.fromkeys(found))


def is_status_name(name: str) -> bool:
    return bool(_STATUS_NAME.fullmatch(vocabulary.words(name)))


def _with_own_heading(each: Placed) -> tuple[Heading, ...]:
    block, above = each
    return (*above, block) if isinstance(block, Heading) else above


def _is_about_the_past(heading: Heading) -> bool:
    if heading.level == 1:  # the title may hold any word
        return False
    if kind_of(heading) == "dead_ends":
        return not _listing(heading.text)
    return bool(re.match(r"resolved|history|archived?\b|已解决|历史", vocabulary.words(heading.text)))


def _listing(name: str) -> _Listing | None:
    parts = _NAME_SEPARATOR.split(_REMARK_START.split(name[:200], maxsplit=1)[0])
    names = [words for part in parts if (words := vocabulary.words(part))]
    blockers = [each for each in names if _BLOCKER_NAME.fullmatch(each) and not _NOT_PRESENT.search(each)]
    if not blockers:
        return None
    return "blockers" if len(blockers) == len(names) else "mixed"


def _under_headings(above: tuple[Heading, ...], below: list[Block]) -> list[str]:
    if not above:
        return []
    heading = above[-1]
    if listing := _listing(heading.text):
        return _under_blockers_heading(heading, below, listing)
    if len(above) > 1 and (listing := _listing(above[-2].text)):
        return _under_subheading(heading, below, listing)
    name, *remark = _REMARK_START.split(heading.text[:200], maxsplit=1)
    if is_status_name(name):
        first = [block.text for block in below[:1] if isinstance(block, Item)]
        return [text.strip() for text in (*remark, *first) if _says_blocked(text)]
    return []


def _under_blockers_heading(heading: Heading, below: list[Block], listing: _Listing) -> list[str]:
    """The heading may go on after its name: "Blockers (resolved)", "Blocker: no API key"."""
    _, *remark = _REMARK_START.split(heading.text[:200], maxsplit=1)
    if is_marked_done(heading.text) or (remark and not _is_open(remark[0], "blockers")):
        return []
    if not below and re.search(r"[:：]|(?i:blocked (?:on|by) \w)", heading.text):
        return [heading.text]
    if heading.level == BOLD_LEVEL and below:  # it heads one list or one paragraph, not the rest of the file
        ends = (index for index, block in enumerate(below) if index and not is_list_item(block))
        below = below[: next(ends, len(below))]
    return list(_open_entries(below, listing))


def _under_subheading(heading: Heading, below: list[Block], listing: _Listing) -> list[str]:
    """A subheading names one blocker, groups several, or starts a list of something else."""
    words = vocabulary.words(heading.text)
    if _OTHER_LABEL.match(words) or (kind_of(heading) and len(words.split()) <= 3):
        return []
    if re.match(r"potential|possible|previous|past", words) or not _is_open(heading.text, listing):
        return []
    if any(isinstance(block, Item) and _is_resolved_status(block) for block in below):
        return []
    return [f"{heading.text}: {text}" for text in _open_entries(below, listing)]


def _open_entries(blocks: Iterable[Block], listing: _Listing) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Table):
            yield from (row_text(row) for row in block.rows if _is_open_row(row, listing))
        elif isinstance(block, Item):
            if _ends_the_blockers(block, listing):
                return
            yield from _open_item(block, listing)


def _ends_the_blockers(item: Item, listing: _Listing) -> bool:
    """What follows "None." or "Open questions:" is a remark, and no blocker."""
    text = plain(item.text)
    if _says_no_blocker(text):
        return listing == "mixed" or not item.listed
    return not item.listed and text.endswith((":", "：")) and not _is_open(item.text, listing)


def _open_item(item: Item, listing: _Listing) -> Iterator[str]:
    label = vocabulary.split_label(item.text)
    if item.checked or (label and _listing(label.name)):  # a labelled entry is read by its label
        return
    if label and not item.children and says_none(label.rest or "none"):  # "Technical: none", or a lead-in
        return
    if any(isinstance(child, Item) and _is_resolved_status(child) for child in item.children):
        return
    if _is_open(item.text, listing):
        yield with_details(item.text, item.children)


def _is_resolved_status(item: Item) -> bool:
    text = plain(item.text)
    return bool(re.match(r"\W*(?:status|state|resolved|状态)", text)) and _is_resolved(text)


def _is_open_row(row: tuple[str, ...], listing: _Listing) -> bool:
    cells = [cell for cell in row if plain(cell).strip("-—– ") and not cell.isdecimal()]
    return _is_open(row_text(tuple(cells)), listing)


def _is_open(entry: str, listing: _Listing) -> bool:
    text = plain(entry)
    if _says_no_blocker(text) or is_marked_done(entry) or _is_resolved(text) or _OTHER_LABEL.match(text):
        return False
    if _DOES_NOT_BLOCK.search(text) and not re.search(r"\bblocked (?:on|by|until)\b.*\bnot\b", text):
        return False
    if listing == "blockers":
        return True
    return _is_blocker_among_others(text)


def _is_blocker_among_others(text: str) -> bool:
    if text.endswith(("?", "？")):
        return False
    return bool(_HALTS_WORK.search(text) or (_OBSTACLE.search(text) and not _QUESTION_OR_RISK.search(text)))


def _says_no_blocker(text: str) -> bool:
    return bool(_SAYS_NO_BLOCKER.match(text)) and not _EXCEPTION.search(text[:60])


def _is_resolved(text: str) -> bool:
    return bool(_RESOLVED.search(text)) and not _STILL_OPEN.search(text)


def _says_blocked(status: str) -> bool:
    text = plain(status)
    match = _STATUS_BLOCKED.search(text)
    return match is not None and not re.search(r"blocked: ?(?:no|0|false)", text) and not _is_resolved(text)


def _labelled(blocks: Iterable[Block]) -> Iterator[str]:
    """Examples: "Blocked by: the review", "Status: blocked", and the same as the two cells of a row."""
    for block in blocks:
        if isinstance(block, Table):
            yield from _labelled(_labelled_rows(block))
        elif isinstance(block, Item) and not block.checked and not is_marked_done(block.text):
            for part in _labelled_parts(block):
                yield from _by_label(part)
            yield from _labelled(child for child in block.children if not _is_status(child))


def _labelled_rows(table: Table) -> list[Item]:
    """A row of two cells is a label and its text, unless the text is a count."""
    return [
        Item((": ".join(row),), table.line) for row in table.rows if len(row) == 2 and not row[1].isdecimal()
    ]


def _is_status(block: Block) -> bool:
    """Nested in an item, a status is that item's and not the task's."""
    label = vocabulary.split_label(block.text) if isinstance(block, Item) else None
    return label is not None and is_status_name(label.name)


def _labelled_parts(item: Item) -> Iterator[Item]:
    """Splits labelled lines typed one below the other. What is nested belongs to the last."""
    starts = [index for index, line in enumerate(item.lines) if index and vocabulary.split_label(line)]
    for start, end in pairwise([0, *starts, len(item.lines)]):
        children = item.children if end == len(item.lines) else ()
        yield replace(item, lines=item.lines[start:end], children=children)


def _by_label(item: Item) -> Iterator[str]:
    label = vocabulary.split_label(re.sub(r"^\W{0,3}\[(BLOCKED|BLOCKER)\]", r"\1:", item.text))
    if label is None:
        return
    if is_status_name(label.name) and _says_blocked(label.rest):
        yield label.rest
    elif (listing := _listing(label.name)) and not _is_resolved(plain(label.name)):
        if not label.rest:
            yield from _open_entries(item.children, listing)
        elif _is_open(label.rest, listing) and not _ANOTHER_STEP.fullmatch(plain(label.rest)):
            yield with_details(label.rest, item.children)
