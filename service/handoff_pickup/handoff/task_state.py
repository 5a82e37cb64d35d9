"""Whether the handoff says that its task is finished, or blocked."""

import re
from collections.abc import Iterator, Sequence

from handoff_pickup.handoff import vocabulary
from handoff_pickup.handoff.block_text import is_marked_done, plain, with_details
from handoff_pickup.handoff.blockers import is_status_name, open_blockers
from handoff_pickup.handoff.implied_headings import with_implied_headings
from handoff_pickup.handoff.model import Body, TaskState
from handoff_pickup.handoff.outline import TAG_LEVEL, Block, Heading, Item, is_unchecked, walk
from handoff_pickup.handoff.placement import Placed, kind_of, placed
from handoff_pickup.handoff.sections import Sections
from handoff_pickup.handoff.vocabulary import Label

_NOTHING_LEFT = re.compile(
    r"""
    \W* (?:there\ (?:is|are)\ )?
    (?: nothing\ (?:is\ )? (?:left|remains|remaining|pending|outstanding|more|else|further|to\ do)
          (?:\ to\ do)? (?:\ here|\ (?:on|for|in)\ this\ \w+)?
      | no\ (?:(?:further|more|remaining|open|outstanding|pending|next)\ ){0,2}
          (?:steps|items|work|tasks|actions?) (?:\ is|\ are)?
          (?:\ (?:left|remains?|remaining|needed|required))?
      | (?: all (?:\ (?:the|planned|requested))? (?:\ (?:tasks|work|steps|items|requirements))? | everything
          | (?:the\ |this\ )? (?:task|work|project|feature) )
        (?:\ is|\ are|\ has\ been|\ have\ been)? (?:\ now|\ fully)? \ (?:done|completed?|finished)
        (?:\ and\ \w+)?
      | [无没]有?(?:待办|剩余|后续)(?:事项|工作|任务|步骤)?
      | (?:所有|全部)?(?:任务|工作|全部)均?已?(?:全部)?完成
    )
    (?: $ | \ ?[^\w\ ] )  # the clause ends here
    """,
    re.VERBOSE,
)
_NONE = re.compile(
    r"\W*(?:none(?: (?:left|remaining|needed|required))?|nothing|n/a|无|没有)(?:$| ?[^\w ])",
)
_DONE = re.compile(r"\W*(?:100% )?(?:done|completed?|finished|已完成|完成)(?: and \w+)?(?:$| ?[^\w ])")
# An entry of a stop point that reports no open work. Examples: "None right now", "The export is done".
_AT_REST = re.compile(
    r"^\W*(?:none|nothing|no (?:\w+ )?work|暂无)\b(?! of| works)|\b(?:done|completed?|finished)\W*$"
    r"|已完成\W*$"
)
_UNFINISHED = re.compile(
    r"""
    \b(?: but|except|other\ than|apart\ from|still|yet|until|half(?:way)?|partial(?:ly)?|partly|mid(?:way)?
        | in\ progress|wip|unfinished|incomplete|failing|fails|broken|blocked|a?waiting|pending
        | needs?|must
        | remain(?:s|ing)|left\ to|to-?do|next|working\ on|about\ to|ready\ (?:to|for)|then|almost|mostly
        | not\ (?:done|finished|complete|started|\w+ed) )\b
    | (?:^|[.,;]\ )(?:now|finally)\b
    | 🚧 | ⏳ | 进行中 | [尚还]未 | 未完 | 还[需差要] | 待 | 但 | 一半 | 正在 | 下一步
    """,
    re.VERBOSE | re.ASCII,
)
# Takes the warning out of the words above. Examples: "no failing tests", "nothing pending".
_DENIED = re.compile(r"\b(?:no|nothing|none|0)(?: \w+){1,3}|[无没]有?\w{2,4}")
_IDEA = re.compile(
    r"""
    \b(?:future|ideas?|optional(?:ly)?|nice.to.haves?|some\ ?day|maybe|possible|could|consider
        | out\ of\ scope)\b
    | 未来 | 将来 | 以后 | 可选 | 想法
    """,
    re.VERBOSE | re.ASCII,
)
_WORK_UNDER_WAY = re.compile(r"stop|left off|in progress|in flight|current (?:work|focus)|停顿点|进行中")
# "None" under "Deferred" or "Follow-ups" says nothing about the task itself.
_ALL_THAT_IS_LEFT = re.compile(
    r"remain|left|outstanding|^to ?dos?$|^pending(?: work| tasks)?$|next session|待办|剩余|未完"
)


def read_task_state(
    blocks: list[Block], sections: Sections, body: Body, keys: Sequence[Block] = ()
) -> TaskState:
    """`keys` are the frontmatter's. They can block a task, but a template's `status: complete` ends none."""
    blockers = (*open_blockers(list(keys)), *open_blockers(blocks))
    return TaskState(
        is_finished=not blockers and _is_finished(blocks, sections, body), open_blockers=blockers
    )


def _is_finished(blocks: list[Block], sections: Sections, body: Body) -> bool:
    if any(map(is_unchecked, walk(blocks))) or any(row.status != "done" for row in body.requirements):
        return False
    document = list(placed(with_implied_headings(blocks)))
    if not _reports_the_end(document, body):
        return False
    labelled = (block for block in sections.stop_points if isinstance(block, Item))
    return not any(map(_is_open_stop_point, labelled)) and not any(map(_shows_open_work, document))


def _reports_the_end(document: list[Placed], body: Body) -> bool:
    open_lines = {step.line for step in body.next_steps if not step.done}
    if any(map(_says_no_steps_are_left, document)):
        return open_lines <= set(_lines_of_ideas(document))
    return not open_lines and (bool(body.next_steps) or any(map(_status_says_finished, document)))


def _says_no_steps_are_left(each: Placed) -> bool:
    entry = _named_text(each)
    if entry is None or _speaks_of_unfinished_work(entry.rest):
        return False
    kind = vocabulary.dbk_heading(entry.name) or vocabulary.heading_kind(entry.name)
    if _NOTHING_LEFT.match(entry.rest):
        return kind in ("next_steps", "later_steps")
    is_main_list = kind == "next_steps" or (
        kind == "later_steps" and _ALL_THAT_IS_LEFT.search(plain(entry.name))
    )
    return bool(is_main_list and (_NONE.match(entry.rest) or _DONE.fullmatch(entry.rest)))


def _named_text(each: Placed) -> Label | None:
    """A block's plain text, with its own label if that is one for steps, and otherwise with its heading."""
    if not isinstance(each.block, Heading | Item):
        return None
    label = vocabulary.split_label(each.block.text)
    if label and vocabulary.label_kind(label.name) in vocabulary.STEP_KINDS:
        return Label(label.name, plain(label.rest))
    return Label(each.above[-1].text, plain(each.block.text)) if each.above else None


def _lines_of_ideas(document: list[Placed]) -> Iterator[int]:
    """The blocks that are offered as ideas: by their heading, their own words, or a paragraph above them."""
    introduced = False
    for block, above in document:
        if isinstance(block, Heading):
            introduced = False
        elif isinstance(block, Item) and _introduces_ideas(block):
            introduced = True
        headings = [heading for heading in above if heading.level != 1]
        if introduced or any(map(_owes_no_work, [block, *headings])):
            yield block.line


def _introduces_ideas(item: Item) -> bool:
    """A list below "Nothing left to do." is not owed. One below "All done." may be the steps that follow."""
    text = plain(item.text)
    denies_work = _NOTHING_LEFT.match(text) and re.match(r"\W*(?:no|there)", text) and not text.endswith(":")
    return not item.listed and bool(_IDEA.search(text) or denies_work)


def _owes_no_work(block: Block) -> bool:
    text = plain(block.text) if isinstance(block, Heading | Item) else ""
    return bool(_IDEA.search(text) or _NOTHING_LEFT.match(text) or _NONE.match(text))


def _status_texts(each: Placed) -> Iterator[str]:
    """What the block says of the whole task's status or stop point."""
    if not isinstance(each.block, Item):
        return
    headings = [heading for heading in each.above if heading.level != 1 or kind_of(heading)]
    if all(vocabulary.is_about_state(heading.text) for heading in headings):
        yield from _labelled_statuses(each.block)
    if (stop := vocabulary.kind_label(each.block.text)) and stop.kind == "stop_point":
        yield plain(stop.rest)
    elif headings and kind_of(headings[-1]) == "stop_point":
        yield plain(with_details(each.block.text, each.block.children))


def _labelled_statuses(item: Item) -> list[str]:
    labels = filter(None, map(vocabulary.split_label, item.lines))
    return [plain(label.rest) for label in labels if is_status_name(label.name)]


def _status_says_finished(each: Placed) -> bool:
    # One common template always writes `status: complete`, so that value of a key means nothing.
    is_key = bool(each.above) and each.above[-1].level == TAG_LEVEL
    return any(
        _NOTHING_LEFT.match(clause)
        or (not is_key and _DONE.match(text) and not re.match(r"\W*\w+[:：]", text))
        for text in _status_texts(each)
        for clause in re.split(r"[.;。；]", text)
    )


def _shows_open_work(each: Placed) -> bool:
    block = each.block
    if any(map(_speaks_of_unfinished_work, _status_texts(each))):
        return True
    if not each.above or isinstance(block, Heading):
        return False
    if any(map(_heads_work_under_way, each.above)):
        return not isinstance(block, Item) or _is_open_stop_point(block)
    # Beside a list, a paragraph is no step, though it may say what is still to do.
    if isinstance(block, Item) and not block.listed and kind_of(each.above[-1]) == "next_steps":
        return not vocabulary.kind_label(block.text) and _speaks_of_unfinished_work(plain(block.text))
    return False


def _heads_work_under_way(heading: Heading) -> bool:
    return bool(_WORK_UNDER_WAY.search(vocabulary.words(heading.text))) and kind_of(heading) == "stop_point"


def _is_open_stop_point(item: Item) -> bool:
    text = plain(with_details(item.text, item.children))
    if item.checked or not text:
        return False
    says_done = any(pattern.match(text) for pattern in (_NOTHING_LEFT, _NONE, _DONE)) or _AT_REST.search(text)
    return not (says_done or is_marked_done(item.text)) or _speaks_of_unfinished_work(text)


def _speaks_of_unfinished_work(text: str) -> bool:
    """What follows a word such as "ideas" or "optional" is not owed."""
    owed = _IDEA.split(text, maxsplit=1)[0]
    return bool(_UNFINISHED.search(_DENIED.sub(_keep_conditions, owed)))


def _keep_conditions(denial: re.Match[str]) -> str:
    return denial[0] if re.search(r"\b(?:but|except|until|yet|other|apart)\b", denial[0]) else ""
