"""The metadata of another tool's handoff: frontmatter keys, labelled lines and table rows.

Only what is labelled counts. A hash in a list of recent commits is not a recorded HEAD.
"""

import re
from collections.abc import Iterator
from datetime import UTC

from service.handoff import vocabulary
from service.handoff.frontmatter import Frontmatter
from service.handoff.metadata import read_time
from service.handoff.model import Metadata, RecordedGit
from service.handoff.outline import Block, Code, Heading, Item, Table, walk

_OWN = r"(?:(?:current|active|working|work|feature|git|local|repo|on|当前|目前|工作|开发|所在|本地) ?){0,2}"
_BRANCH_WORD = rf"{_OWN}(?:branch(?: name)?|分支名?)"
_HEAD_WORD = (
    rf"{_OWN}(?:(?:last|latest|head|tip|最新|最后|最近)(?:一次)? ?)?(?:git )?"
    r"(?:commit|head|sha|tip|revision|提交)(?: ?(?:hash|sha|id|commit|哈希))?(?: at handoff)?"
)
_BRANCH = re.compile(rf"{_BRANCH_WORD}(?: (?:and )?(?:{_HEAD_WORD}|pr|state|status|worktree))?")
_HEAD = re.compile(_HEAD_WORD)
_TREE = re.compile(r"dirty|(?:git )?work(?:ing)? ?tree(?: status| state)?|git status|工作区(?:状态)?")
_OTHER = {
    "created": re.compile(r"date|created(?: at)?|generated|last updated|timestamp|日期|生成时间"),
    "workspace": re.compile(r"project(?: path| root)?|workspace|working directory|cwd|项目(?:根?目录|路径)"),
    "task": re.compile(r"topic"),
}
_HASH = r"(?<![\w/#-])([0-9a-fA-F]{7,64})(?![\w/-])"
_LEADING_HASH = re.compile(rf"[\W_]{{0,6}}{_HASH}", re.ASCII)
_HASH_BESIDE_BRANCH = re.compile(
    rf"(?:^\W{{0,6}}|(?:@|\b(?:at|commit|head|tip)\b|提交)\W{{0,6}}){_HASH}", re.ASCII | re.IGNORECASE
)
_MARKED_HEAD = re.compile(
    rf"^\W{{0,4}}{_HASH}.{{0,200}}?(?:current (?:local )?HEAD\b|\(HEAD\b|← ?HEAD\b)"
    rf"|(?<![\w/] )\bHEAD(?: is at| is| at| =)? `{_HASH}`",
    re.ASCII,
)
_ON_BRANCH = re.compile(
    r"(?:^On branch |(?:[Cc]urrently|[Ww]orking|[Ww]e are) on (?:the )?branch `)([\w./+-]+)"
)
_NAME = re.compile(r"\**\[?(?:`([^`\s]+)`|[\"']?(\w[\w./+#@-]*)[\"']?\**(?=$|\s*[^\w\s]|\s+(?:at|on)\b))")
_NOT_A_NAME = {"none", "n/a", "na", "unknown", "tbd", "null", "无", "未知"}


def read_labelled(frontmatter: Frontmatter, blocks: list[Block]) -> Metadata:
    found: dict[str, str] = {}
    for label, value in _pairs(frontmatter, blocks):
        name = vocabulary.words(re.split(r"[(（]", label)[0])
        if _BRANCH.fullmatch(name) and "branch" not in found:
            if (branch := _NAME.match(value)) and (branch[1] or branch[2]).lower() not in _NOT_A_NAME:
                found["branch"] = branch[1] or branch[2].rstrip(".")
                if head := _HASH_BESIDE_BRANCH.search(value[branch.end() : branch.end() + 200]):
                    found["beside_branch"] = head[1]
        elif _HEAD.fullmatch(name) and (head := _LEADING_HASH.match(value)):
            found.setdefault("head", head[1])
        elif _TREE.fullmatch(name) and (dirty := _dirty(name, value)):
            found.setdefault("dirty", dirty)
        for key, pattern in _OTHER.items():
            if pattern.fullmatch(name):
                found.setdefault(key, value.strip("`*\"' "))
    for line in _lines(blocks):
        if head := _MARKED_HEAD.search(line[:400]):
            found.setdefault("marked", head[1] or head[2])
        if branch := _ON_BRANCH.search(line[:400]):
            found.setdefault("branch", branch[1])
    git = RecordedGit(
        branch=found.get("branch"),
        head=found.get("head") or found.get("beside_branch") or found.get("marked"),
        dirty={"dirty": True, "clean": False}.get(found.get("dirty", "")),
    )
    created = read_time(found["created"]) if "created" in found else None
    workspace = found.get("workspace", "")
    return Metadata(
        created=created and created.replace(tzinfo=created.tzinfo or UTC),
        workspace=workspace if re.match(r"/|[A-Za-z]:[\\/]", workspace) else None,
        task=found.get("task"),
        git=None if git == RecordedGit() else git,
    )


def _dirty(label: str, value: str) -> str | None:
    value = vocabulary.words(value)
    if label == "dirty":
        return {"true": "dirty", "yes": "dirty", "false": "clean", "no": "clean"}.get(value)
    if re.match(r"clean\b|干净", value) and not re.search(r"except|apart|but|besides|other than|除", value):
        return "clean"
    return "dirty" if re.match(r"dirty\b|有未提交", value) else None


def _lines(blocks: list[Block]) -> Iterator[str]:
    for block in walk(blocks):
        if isinstance(block, Item):
            yield from block.lines
        elif isinstance(block, Code) and block.language in ("", "text", "txt", "plain"):
            yield from (line.strip() for line in block.text.split("\n"))


def _pairs(frontmatter: Frontmatter, blocks: list[Block]) -> Iterator[tuple[str, str]]:
    for key, entry in frontmatter.entries.items():
        values = entry.value if key == "git" and isinstance(entry.value, dict) else {key: entry.value}
        yield from ((name, value) for name, value in values.items() if isinstance(value, str))
    heading = None
    for block in walk(blocks):
        if isinstance(block, Table):
            if len(block.header) <= 3:
                yield from ((row[0], row[1]) for row in block.rows if len(row) > 1)
            if len(block.rows) == 1:
                yield from zip(block.header, block.rows[0], strict=False)
        elif isinstance(block, Heading):
            yield from filter(None, [vocabulary.split_label(block.text)])
        else:
            for line in _lines([block]) if isinstance(block, Code) else block.lines:
                # Several labels may share a line: "Branch: main | Commit: 1a2b3c4".
                for part in re.split(r" [|·•] |[｜；，]|[,;.] |(?<=\s)(?=\*\*\w)", line[:600]):
                    yield from filter(None, [_in_line(part, line)])
            if heading and isinstance(block, Item) and not block.listed:
                yield heading, block.lines[0]
        heading = block.text if isinstance(block, Heading) else None


def _in_line(part: str, line: str) -> tuple[str, str] | None:
    """A label in `part`, with the rest of the whole line as its value."""
    part = part.strip()
    unpunctuated = re.match(r"\W{0,3}([^`:：]{2,20}?)\** ?(`.*)", part)
    pair = vocabulary.split_label(part) or (unpunctuated and (unpunctuated[1], unpunctuated[2]))
    if not pair or not pair[1]:
        return None
    return pair[0], line[line.find(part) + len(part) - len(pair[1]) :]
