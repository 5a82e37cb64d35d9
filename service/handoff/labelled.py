"""The metadata of another tool's handoff: frontmatter keys, labelled lines and table rows.

Only what is recorded as the present state counts. A hash in a list of recent commits is not a
recorded HEAD, and two values with an equal claim cancel out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC
from itertools import islice
from typing import Literal

from service.handoff import vocabulary
from service.handoff.frontmatter import Frontmatter
from service.handoff.metadata import read_time
from service.handoff.model import Metadata, RecordedGit
from service.handoff.outline import Block, Code, Heading, Item, Table
from service.handoff.sections import STEP_KINDS
from service.handoff.vocabulary import Fact

# What a section is about. "foreign" is another time or another repository.
_Scope = Literal["frontmatter", "state", "other", "done", "planned", "foreign"]
# How a value was given: by its label, beside the other Git fact, or in a sentence.
_Form = Fact | Literal["beside", "prose"]

# The claims that count, the strongest first.
_BRANCH_CLAIMS: list[tuple[_Form, _Scope]] = [
    ("branch", "frontmatter"),
    ("branch", "state"),
    ("branch", "other"),
    ("beside", "state"),
    ("prose", "state"),
    ("branch", "done"),
    ("prose", "done"),
]
_HEAD_CLAIMS: list[tuple[_Form, _Scope]] = [
    *((form, "frontmatter") for form in ("head", "commit", "last_commit", "beside")),
    *((form, "state") for form in ("head", "last_commit", "beside", "commit", "prose")),
    *((form, "other") for form in ("head", "last_commit", "beside", "prose")),
    *((form, scope) for scope in ("done", "planned") for form in ("head", "last_commit", "prose")),
]

_LINE_LENGTH = 600
_LABELS_IN_A_LINE = 20
# Not part of a longer word, a range or a date.
_HASH = (
    r"(?<![A-Za-z0-9_/#.-])(?!20\d\d[01]\d[0-3]\d\b)(?P<hash>[0-9a-fA-F]{7,40}|[0-9a-f]{64})"
    r"(?![A-Za-z0-9_/-]|`?\.\.\.?`?\w)"
)
_QUOTED = r"\**`(?P<name>[^`\s]{1,200})`\**"
_LEADING_HASH = re.compile(rf"[\W_]{{0,6}}{_HASH}")
_HASH_LIST = re.compile(
    rf"[^,，、]{{0,80}}[,，、][ `*]{{0,4}}{_HASH}|\W{{0,3}}(?:and|\+|→|->)\W{{1,4}}[0-9a-f]{{7}}"
)
_HASH_BESIDE_BRANCH = re.compile(
    r"(?:^\W{0,8}(?:at )?|(?:[(（,，;；—·|] ?|^ ?)(?:(?:is|pushed|clean|currently|now) )?"
    r"(?:@|at|(?:(?:latest|last|at|最新) ?)?(?:commit|head|tip|提交)))"
    rf"\W{{0,6}}{_HASH}",
    re.IGNORECASE,
)
_BRANCH_BESIDE_HASH = re.compile(
    rf"\W{{0,4}}(?:on (?:branch )?|branch:? )(?:{_QUOTED}|(?P<bare>main|master)\b(?![/-]))"
)
_CLAUSE = r"(?:^[\W_]{0,4}?|[,;.(] {0,2}|[，；。（、]|[—·|] )\**"
_HEAD_SENTENCES = [
    re.compile(rf"^\W{{0,4}}{_HASH}.{{0,200}}?(?:current (?:local )?HEAD\b|\(HEAD\b|← ?HEAD\b)"),
    re.compile(
        rf"{_CLAUSE}(?:(?:[Cc]urrent|[Ll]ocal|[当當目]前) ?)?"
        r"(?:`?HEAD`?|head|(?:[Tt]he )?[Ll]a(?:te)?st commit|最新 ?(?:commit|提交))"
        rf"(?: is(?: now)?(?: at)?| at| ?[=@为為是在])?[ *`]{{1,4}}{_HASH}"
    ),
]
# Unquoted in a sentence, only a conventional name can be told from a word such as "up-to-date".
_USUAL = r"(?:main|master|develop|dev|trunk)(?![A-Za-z0-9_/-]|\.\w)"
_PREFIXED = (
    r"(?:feat|feature|fix|bugfix|hotfix|chore|docs|refactor|release|claude|codex)/[A-Za-z0-9_./-]{1,200}"
)
_NAMED = rf"(?:{_QUOTED}|(?P<bare>{_USUAL}|{_PREFIXED}))"
_BRANCH_SENTENCES = [
    re.compile(r"^On branch (?:(?P<bare>[^\s`]{1,200})$|`(?P<name>[^`\s]{1,200})`)"),
    re.compile(r"\(HEAD -> (?:(?P<bare>[^\s`,)]{1,200})|`(?P<name>[^`\s]{1,200})`)"),
    re.compile(
        rf"(?:{_CLAUSE}(?:[Oo]n |(?:[Tt]he )?(?:[Cc]urrent|[Ww]orking|[Aa]ctive) )?"
        r"|\b(?:[Cc]urrently|[Ww]orking|(?:[Ww]e|[Yy]ou)(?: are|'re)|[Ww]ork (?:is|lives)|committed) on )"
        rf"(?:the )?[Bb]ranch(?: is)?\** {_NAMED}"
    ),
    re.compile(
        rf"{_CLAUSE}(?:[当當目]前|工作)?在?分支[为為是]? ?"
        rf"(?:{_QUOTED}|(?P<bare>{_USUAL}|[a-z]{{2,40}}[/_-][A-Za-z0-9_./-]{{1,200}}))"
    ),
    re.compile(
        rf"(?:^\W{{0,4}}?On|[Cc]urrently on|[当當目]前在) ?{_NAMED}(?= ?(?:branch|分支|@|at `|[,，]))"
    ),
    re.compile(
        r"\b(?:[Aa]ll|[Ee]verything)\b[\w ]{0,50}? (?:(?:un)?committed (?:on|to)|pushed to|work is on) "
        rf"(?:branch )?{_NAMED}"
    ),
]
_HASH_BEFORE_BRANCH = re.compile(rf"{_CLAUSE}(?:[Cc]ommit|提交)[ *`]{{1,4}}{_HASH}[*`]{{0,3}}$")
_GONE = re.compile(
    r"\W{0,3}(?:(?:was|is|has been|now) )?"
    r"(?:merged|deleted|abandoned|stale|to be created|已合[并併]|已[删刪]除)"
)
_PLANNED = re.compile(
    r"\W{0,3}(?:to be created|not (?:yet )?created|planned|proposed|待[创創]建|尚未[创創建])"
)
_NAME_IN_GIT_LINE = re.compile(rf"(?:^|\bon |[(（]){_NAMED} ?(?=branch|分支|@|at\b)")
_NAME = re.compile(
    r"(?:(?:currently|still|on) ){0,2}\**\[?"
    rf"(?:{_QUOTED}|[\"']?(?P<bare>{_USUAL}|\w[\w./+#-]{{0,200}})[\"']?\**)"
)
_NOT_A_NAME = re.compile(
    r"none|n/?a|unknown|tbd|null|detached|head|same|unchanged|merged|clean|not|no|yes|up-to-date"
    r"|origin/.*|-.*|.*(?:/|\.md)|.*(?:[<>{}*?:~^\[\\]|\.\.).*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Place:
    scope: _Scope
    line: int = 0  # of its heading


class _Claims:
    """The values given for one Git fact."""

    def __init__(self) -> None:
        self._values: dict[tuple[_Form, _Scope], list[tuple[int, str]]] = defaultdict(list)

    def add(self, form: _Form, place: _Place, value: str | None) -> None:
        if value:
            self._values[form, place.scope].append((place.line, value))

    def best(self, order: list[tuple[_Form, _Scope]], *, abbreviated: bool = False) -> str | None:
        for form, scope in order:
            if claims := self._values.get((form, scope)):
                first_section, first = claims[0]
                # Older states are usually kept below the newest, so a later section is no rival to it.
                rivals = (value for section, value in claims if section == first_section or scope != "state")
                length = 7 if abbreviated else None
                return first if all(value[:length] == first[:length] for value in rivals) else None
        return None


def read_labelled(frontmatter: Frontmatter, blocks: list[Block]) -> Metadata:
    placed = list(_placed(blocks))
    facts = list(_facts(frontmatter, placed))
    found: dict[Fact, str] = {}
    for place, fact, value in facts:
        if place.scope != "foreign" and value and (fact != "tree" or _dirty(value) is not None):
            found.setdefault(fact, value.strip("`*\"' "))
    git = RecordedGit(*_branch_and_head(facts, placed), dirty=_dirty(found.get("tree", "")))
    created = read_time(found["created"]) if "created" in found else None
    workspace = found.get("workspace", "")
    return Metadata(
        created=created and created.replace(tzinfo=created.tzinfo or UTC),
        workspace=workspace if re.match(r"/|[A-Za-z]:[\\/]", workspace) else None,
        task=found.get("task"),
        git=None if git == RecordedGit() else git,
    )


def _branch_and_head(
    facts: list[tuple[_Place, Fact, str]], placed: list[tuple[_Place, Block]]
) -> tuple[str | None, str | None]:
    branches, heads = _Claims(), _Claims()
    with_branch = {place for place, fact, _ in facts if fact == "branch" and place.scope == "other"}
    for place, fact, value in facts:
        if fact in ("branch", "git"):
            name, rest = _branch(value) if fact == "branch" else _branch_in_git_line(value)
            branches.add("branch" if fact == "branch" else "beside", place, name)
            if name and (beside := _HASH_BESIDE_BRANCH.search(_own_part(rest))):
                heads.add("beside", place, beside["hash"])
        elif fact in ("head", "last_commit", "commit"):
            name, head = _commit(value)
            branches.add("beside", place, name)
            heads.add("beside" if fact == "commit" and place in with_branch else fact, place, head)
    sentences = [(place, line) for place, block in placed for line in _lines(block)]
    sentences += [(place, value) for place, fact, value in facts if fact in ("git", "tree")]
    for place, line in sentences:
        if not _has_foreign_label(line):
            name, head = _in_sentence(line)
            branches.add("prose", place, name)
            heads.add("prose", place, head)
    return branches.best(_BRANCH_CLAIMS), heads.best(_HEAD_CLAIMS, abbreviated=True)


def _has_foreign_label(line: str) -> bool:
    pair = vocabulary.split_label(line)
    return pair is not None and vocabulary.is_foreign(pair[0])


def _name(match: re.Match[str] | None) -> str | None:
    # `git status -sb` prints "main...origin/main".
    name = (match["name"] or match["bare"]).partition("...")[0].rstrip(".") if match else ""
    return None if not name or _NOT_A_NAME.fullmatch(name) else name


def _branch(value: str) -> tuple[str | None, str]:
    """The name that opens a value, and the rest."""
    value = re.sub(r"^`([^`\s@]+) ?@ ?(?=[0-9a-f]{7})", r"`\1` @ `", value)
    match = _NAME.match(value)
    if not match or _PLANNED.match(rest := value[match.end() :]):
        return None, ""
    if bare := match["bare"]:
        # Unquoted, a plain word may be the start of a sentence, as in "not created yet".
        stands_alone = bare.isascii() and re.match(r"$|\s*[^\w\s`]", rest)
        is_name = stands_alone or re.search(r"[A-Za-z0-9][/_-]", bare) or re.fullmatch(_USUAL, bare)
        if not is_name or rest.startswith(("<", "{")):
            return None, ""
    return _name(match), rest


def _branch_in_git_line(value: str) -> tuple[str | None, str]:
    match = _NAME_IN_GIT_LINE.search(value)
    return (_name(match), value[match.end() :]) if match else (None, "")


def _own_part(rest: str) -> str:
    """What is said of a branch, before the talk turns to its base or its remote."""
    return re.split(
        r"(?i)\b(?:from|off|based?|onto|into|origin|upstream|submodule)\b|基[于於线線]", rest, maxsplit=1
    )[0]


def _commit(value: str) -> tuple[str | None, str | None]:
    """The branch and the hash in `1a2b3c4 on main` or `main @ 1a2b3c4`."""
    if head := _LEADING_HASH.match(value):
        if _HASH_LIST.match(value, head.end()):
            return None, None
        beside = _BRANCH_BESIDE_HASH.match(value, head.end())
        return _name(beside), head["hash"]
    name, rest = _branch(value)
    head = re.match(rf"[*` ]{{0,4}}(?:@|at)[*` ]{{0,4}}{_HASH}", rest)
    return (name, head["hash"]) if name and head else (None, None)


def _in_sentence(line: str) -> tuple[str | None, str | None]:
    name = head = None
    for pattern in _BRANCH_SENTENCES:
        if (match := pattern.search(line)) and not _GONE.match(line, match.end()):
            name = _name(match)
            before, after = line[: match.start()], line[match.end() :]
            beside = _HASH_BESIDE_BRANCH.match(after) or _HASH_BEFORE_BRANCH.search(before)
            head = beside["hash"] if name and beside else None
            break
    for pattern in _HEAD_SENTENCES:
        if match := pattern.search(line):
            return name or _commit(line[match.start("hash") :])[0], match["hash"]
    return name, head


def _dirty(value: str) -> bool | None:
    value = vocabulary.words(value)
    if re.match(r"clean\b|干净", value) and not re.search(r"except|apart|but|besides|other than|除", value):
        return False
    return True if re.match(r"dirty\b|有未提交", value) else None


def _scope(heading: str, parent: _Scope) -> _Scope:
    if parent == "foreign" or vocabulary.is_foreign(heading):
        return "foreign"
    kind = vocabulary.heading_kind(heading)
    if vocabulary.is_about_state(heading) or kind == "stop_point":
        return "state"
    if kind in STEP_KINDS:
        return "planned"
    if kind == "dead_ends":
        return "foreign"
    return "done" if kind == "completed" else "other" if parent == "state" else parent


def _placed(blocks: list[Block]) -> Iterator[tuple[_Place, Block]]:
    """Each block with the section it stands in. What stands right below the title is state."""
    open_headings = [(-1, _Place("state"))]
    titled = False
    for block in blocks:
        if isinstance(block, Heading):
            while open_headings[-1][0] >= block.level:
                open_headings.pop()
            is_title = not titled and (block.level == 1 or not vocabulary.heading_kind(block.text))
            scope = "state" if is_title else _scope(block.text, open_headings[-1][1].scope)
            titled = True
            if block.text:
                open_headings.append((block.level, _Place(scope, block.line)))
        yield from _with_children(open_headings[-1][1], block)


def _with_children(place: _Place, block: Block) -> Iterator[tuple[_Place, Block]]:
    yield place, block
    if isinstance(block, Item):
        for child in block.children:
            yield from _with_children(
                _Place("foreign") if vocabulary.is_foreign(block.lines[0]) else place, child
            )


def _lines(block: Block) -> list[str]:
    lines: list[str] = []
    if isinstance(block, Code):
        lines = block.text.split("\n") if block.language in ("", "text", "txt", "plain") else []
    elif not isinstance(block, Table):
        lines = list(block.lines) if isinstance(block, Item) else [block.text]
    return [line.strip()[:_LINE_LENGTH] for line in lines if line]


def _facts(
    frontmatter: Frontmatter, placed: list[tuple[_Place, Block]]
) -> Iterator[tuple[_Place, Fact, str]]:
    for place, label, value in _pairs(frontmatter, placed):
        value = value[:_LINE_LENGTH]
        # "Branch / HEAD" names two facts, and its value opens with the first.
        names = re.split(r"[/&+@、]| and |[与與和]", label[:80], maxsplit=1)
        fact = vocabulary.label_fact(names[0])
        if len(names) > 1 and fact != "branch" and vocabulary.label_fact(names[1]) == "branch":
            fact, value = "branch", "".join(re.split(r" [/@·] ", value, maxsplit=1)[1:])
        if vocabulary.words(label) == "dirty":
            value = {"true": "dirty", "yes": "dirty", "false": "clean", "no": "clean"}.get(value.lower(), "")
        if fact:
            yield place, fact, value


def _pairs(frontmatter: Frontmatter, placed: list[tuple[_Place, Block]]) -> Iterator[tuple[_Place, str, str]]:
    for key, entry in frontmatter.entries.items():
        values = entry.value if key == "git" and isinstance(entry.value, dict) else {key: entry.value}
        yield from (
            (_Place("frontmatter"), name, text) for name, text in values.items() if isinstance(text, str)
        )
    above = ""  # a heading, or a label that ends its line, whose value is in the next block
    for place, block in placed:
        lines = _lines(block)
        if isinstance(block, Table):
            if len(block.header) <= 3:
                yield from ((place, row[0], ", ".join(filter(None, row[1:]))) for row in block.rows)
            if len(block.rows) == 1:
                yield from ((place, *pair) for pair in zip(block.header, block.rows[0], strict=False))
        elif above and lines and not isinstance(block, Heading):
            # A list of hashes below "Latest commit" is a history.
            is_list = getattr(block, "listed", False) or (isinstance(block, Code) and len(lines) > 1)
            if not is_list or (vocabulary.label_fact(above) == "branch" and lines[0].startswith("`")):
                yield place, above, lines[0]
        for line in lines:
            yield from ((place, *pair) for pair in _in_line(line))
        is_label = lines and (isinstance(block, Heading) or lines[-1].rstrip("*").endswith((":", "：")))
        above = lines[-1] if is_label else ""


def _in_line(line: str) -> Iterator[tuple[str, str]]:
    """Several labels may share a line: "Branch: main | Commit: 1a2b3c4". A value runs to its end."""
    if _has_foreign_label(line):
        return
    separators = re.finditer(r" [|·•—] |[｜；，。]|[,;.] |\s(?=\*\*\w)", line)
    for start in (0, *(separator.end() for separator in islice(separators, _LABELS_IN_A_LINE))):
        if (pair := vocabulary.split_label(line[start:].lstrip())) and pair[1]:
            yield pair
