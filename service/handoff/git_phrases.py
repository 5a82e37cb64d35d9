"""Reads a branch, a commit or the state of the tree out of one value or sentence."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from service.handoff import vocabulary

_MENTIONS_IN_A_LINE = 5
# Not part of a longer word, a range or a date.
_HASH = (
    r"(?<![A-Za-z0-9_/#.-])(?!20\d\d[01]\d[0-3]\d\b)(?P<hash>[0-9a-fA-F]{7,40}|[0-9a-f]{64})"
    r"(?![A-Za-z0-9_/-]|`?\.\.\.?`?\w)"
)
_QUOTED = r"\**`(?P<name>[^`\s]{1,200})`\**"
_LEADING_HASH = re.compile(rf"[\W_]{{0,6}}{_HASH}")
# What follows a hash that is one of several: ", 5d6e7f8" or " and 5d6e7f8".
_HASH_LIST = re.compile(
    rf"[^,，、]{{0,80}}[,，、][ `*]{{0,4}}{_HASH}|\W{{0,3}}(?:and|\+|→|->)\W{{1,4}}[0-9a-f]{{7}}"
)
_HASH_BESIDE_BRANCH = re.compile(
    rf"""
    (?: ^\W{{0,8}} (?:at\ )?                          # right after the name: "(1a2b3c4)", "at 1a2b3c4"
      | (?:[(（,，;；—·|]\ ?|^\ ?)                      # or in a clause: ", now at", "(latest commit"
        (?:(?:is|pushed|clean|currently|now)\ )?
        (?:@|at|(?:(?:latest|last|at|最新)\ ?)?(?:commit|head|tip|提交))
      | \buncommitted\ (?:\w+\ ){{0,2}}on\ top\ of    # "uncommitted changes on top of"
    )
    \W{{0,6}} (?-x:{_HASH})
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CLAUSE = r"(?:^[\W_]{0,4}?|[,;.(] {0,2}|[，；。（、]|[—·|] )\**"
_HEAD_SENTENCES = [
    re.compile(rf"^\W{{0,4}}{_HASH}.{{0,200}}?(?:current (?:local )?HEAD\b|\(HEAD\b|← ?HEAD\b)"),
    re.compile(
        rf"{_CLAUSE}(?:(?:[Cc]urrent|[Ll]ocal|[当當目]前) ?)?"
        r"(?:`?HEAD`?|head|(?:[Tt]he )?[Ll]a(?:te)?st commit|最新 ?(?:commit|提交))"
        rf"(?: is(?: now)?(?: at)?| at| ?[=@为為是在])?[ *`]{{1,4}}{_HASH}"
    ),
    re.compile(rf"\bthe (?:final|latest) commit \(`?{_HASH}`?\)"),
    re.compile(
        rf"{_CLAUSE}(?:All(?: \w+){{0,3}}|Everything(?: is)?) committed(?: and pushed)?"
        rf" (?:at|as|in) [*`]{{0,3}}{_HASH}(?![*`]{{0,3}}(?:,| and| \+) ?[*`]{{0,3}}[0-9a-f]{{7}})"
    ),
]
_HEAD_IN_PASSING = re.compile(
    rf"(?<![\w/-])`?HEAD`?(?: (?:is|remain(?:s|ed)|stays)(?: now| still)?(?: at)?| now| at| ?[=@为為是在])?"
    rf"[ *`]{{1,4}}{_HASH}"
)
# A clause with one of these speaks of another time, another checkout, or something to be done.
_ELSEWHERE = re.compile(
    r"\b(?:was|were|old|former|previous|prior|earlier|original|start\w*|began|before|from|since|base|then"
    r"|remote|origin|upstream|submodule|vendor\w*|fork|other|pr|server|vm|deploy\w*|prod\w*"
    r"|if|when|once|should|must|will|not|reset|revert\w*|check ?out to)\b|['’]s\b"
    r"|之前|先前|原|旧|舊|起点|起點|开始|開始|基[于於线線]|远[端程]|遠[端程]|上游|子模[块組]|部署|如果|回退",
    re.IGNORECASE | re.ASCII,
)
# Unquoted in a sentence, only a conventional name can be told from a word such as "up-to-date".
_USUAL = r"(?:main|master|develop|dev|trunk)(?![A-Za-z0-9_/-]|\.\w)"
_PREFIXED = (
    r"(?:feat|feature|fix|bugfix|hotfix|chore|docs|refactor|release|claude|codex)/[A-Za-z0-9_./-]{1,200}"
)
_NAMED = rf"(?:{_QUOTED}|(?P<bare>{_USUAL}|{_PREFIXED}))"
# What follows a hash. Examples: " on main", " (main)", " `feat/cart` branch".
_BRANCH_BESIDE_HASH = [
    re.compile(rf"\W{{0,4}}(?:on (?:branch )?|branch:? |分支[:：]? ?){_NAMED}"),
    re.compile(rf"[*` ]{{0,4}}[(（]{_NAMED}(?: ?(?:branch|分支))?[)）]"),
    re.compile(
        rf"\W{{0,4}}(?:{_QUOTED}|(?P<bare>[A-Za-z0-9_.-]{{1,99}}/[A-Za-z0-9_./-]{{1,200}})) ?(?:branch|分支)"
    ),
]
# Said of a clean tree, "`main` at `1a2b3c4`" is where the work stands, and not where it started.
_CLEAN_AT = re.compile(
    rf"(?i:(?:repo(?:sitory)?|tree)(?: is)? clean)(?:[,;.] | on ){_NAMED} (?:at|@) [*`]{{0,3}}{_HASH}"
)
_BRANCH_SENTENCES = [
    re.compile(r"^On branch (?:(?P<bare>[^\s`]{1,200})$|`(?P<name>[^`\s]{1,200})`)"),
    re.compile(r"\(HEAD -> (?:(?P<bare>[^\s`,)]{1,200})|`(?P<name>[^`\s]{1,200})`)"),
    re.compile(
        rf"(?:{_CLAUSE}(?:[Oo]n |(?:[Tt]he )?(?:[Cc]urrent|[Ww]orking|[Aa]ctive) )?"
        r"|\b(?:[Cc]urrently|[Ww]orking|(?:[Ww]e|[Yy]ou)(?: are|'re)|committed) on )"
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
_CHECKOUT_IS_ON = (
    r"\b(?i:project|repo(?:sitory)?|checkout|work(?:ing )?tree|workspace|work|changes|everything)"
    r" (?:is|are|lives?|sits?)\b[\w ]{0,50}? on "
)
_BRANCH_IN_PASSING = [
    re.compile(rf"{_CHECKOUT_IS_ON}(?:the )?(?:(?:local|feature|git) )?branch {_NAMED}"),
    re.compile(rf"{_CHECKOUT_IS_ON}(?:the )?{_NAMED}(?= branch\b)"),
    re.compile(r"(?:^|`)(?:## )?(?P<name>[\w./-]{1,200}?)\.\.\.origin/(?P=name)(?![\w/-])"),  # git status -sb
]
_HASH_BEFORE_BRANCH = re.compile(rf"{_CLAUSE}(?:[Cc]ommit|提交)[ *`]{{1,4}}{_HASH}[*`]{{0,3}}$")
_GONE = re.compile(
    r"\W{0,3}(?:(?:was|is|has been|now) )?"
    r"(?:merged|deleted|abandoned|stale|to be created|已合[并併]|已[删刪]除)"
)
_PLANNED = re.compile(
    r"\W{0,3}(?:to be created|not (?:yet )?created|planned|proposed|待[创創]建|尚未[创創建])"
)
_NAME_IN_GIT_LINE = re.compile(rf"(?:^(?:branch )?|\bon |[(（]){_NAMED} ?(?=branch|分支|@|at\b)")
_NAME = re.compile(
    r"(?:(?:currently|still|on) ){0,2}\**\[?"
    rf"(?:{_QUOTED}|[\"']?(?P<bare>{_USUAL}|\w[\w./+#-]{{0,200}})[\"']?\**)"
)
# Words that stand in for a branch, remote branches, paths, and names that Git does not allow.
_NOT_A_NAME = re.compile(
    r"none|n/?a|unknown|tbd|null|detached|head|same|unchanged|merged|clean|not|no|yes|up-to-date"
    r"|origin/.*|-.*|.*(?:/|\.md)|.*(?:[<>{}*?:~^\[\\]|\.\.).*",
    re.IGNORECASE,
)


class BranchAndHead(NamedTuple):
    branch: str | None = None
    head: str | None = None


class BranchAndRest(NamedTuple):
    """A branch's name, and the text that follows it."""

    name: str | None = None
    rest: str = ""


def _branch_name(match: re.Match[str] | None) -> str | None:
    # `git status -sb` prints "main...origin/main".
    name = (match["name"] or match["bare"]).partition("...")[0].rstrip(".") if match else ""
    return None if not name or _NOT_A_NAME.fullmatch(name) else name


def leading_branch(value: str) -> BranchAndRest:
    """The name that opens a value, and the rest."""
    value = re.sub(r"^`([^`\s@]+) ?@ ?(?=[0-9a-f]{7})", r"`\1` @ `", value)
    match = _NAME.match(value)
    if not match or _PLANNED.match(rest := value[match.end() :]):
        return BranchAndRest()
    if bare := match["bare"]:
        # Unquoted, a plain word may be the start of a sentence, as in "not created yet".
        stands_alone = bare.isascii() and re.match(r"$|\s*[^\w\s`]", rest)
        is_name = stands_alone or re.search(r"[A-Za-z0-9][/_-]", bare) or re.fullmatch(_USUAL, bare)
        if not is_name or rest.startswith(("<", "{")):
            return BranchAndRest()
    return BranchAndRest(_branch_name(match), rest)


def branch_in_git_line(value: str) -> BranchAndRest:
    """The branch in a value labelled "Git", such as "clean, on `main` at 1a2b3c4"."""
    match = _NAME_IN_GIT_LINE.search(value)
    return BranchAndRest(_branch_name(match), value[match.end() :]) if match else BranchAndRest()


def _before_base_or_remote(rest: str) -> str:
    """The text before any word about the branch's base or remote, such as "based on 1a2b3c4"."""
    return re.split(
        r"(?i)\b(?:from|off|based?|onto|into|origin|upstream|submodule)\b|基[于於线線]", rest, maxsplit=1
    )[0]


def leading_commit(value: str) -> BranchAndHead:
    """The branch and the hash in `1a2b3c4 on main` or `main @ 1a2b3c4`."""
    if head := _LEADING_HASH.match(value):
        if _HASH_LIST.match(value, head.end()):
            return BranchAndHead()
        beside = (pattern.match(value, head.end()) for pattern in _BRANCH_BESIDE_HASH)
        return BranchAndHead(_branch_name(next(filter(None, beside), None)), head["hash"])
    name, rest = leading_branch(value)
    head = re.match(rf"[*` ]{{0,4}}(?:@|at)[*` ]{{0,4}}{_HASH}", rest)
    return BranchAndHead(name, head["hash"]) if name and head else BranchAndHead()


def git_in_sentence(line: str) -> BranchAndHead:
    if clean := _CLEAN_AT.search(line):
        return BranchAndHead(_branch_name(clean), clean["hash"])
    name = head = None
    for pattern in _BRANCH_SENTENCES:
        if (match := pattern.search(line)) and not _GONE.match(line, match.end()):
            name = _branch_name(match)
            before, after = line[: match.start()], line[match.end() :]
            beside = _HASH_BESIDE_BRANCH.match(after) or _HASH_BEFORE_BRANCH.search(before)
            head = beside["hash"] if name and beside else None
            break
    for pattern in _HEAD_SENTENCES:
        if match := pattern.search(line):
            return BranchAndHead(name or leading_commit(line[match.start("hash") :]).branch, match["hash"])
    return BranchAndHead(name, head)


def _of_this_checkout(line: str, matches: Iterable[re.Match[str]]) -> re.Match[str] | None:
    for match in islice(matches, _MENTIONS_IN_A_LINE):
        clause = re.split(r"[.;] |[。；→]|->", line[: match.start()])[-1]
        if not _ELSEWHERE.search(clause):
            return match
    return None


def git_in_passing(line: str) -> BranchAndHead:
    """From the middle of a sentence, where the words before it decide whose branch or HEAD it is."""
    branch = _of_this_checkout(line, (m for pattern in _BRANCH_IN_PASSING for m in pattern.finditer(line)))
    head = _of_this_checkout(line, _HEAD_IN_PASSING.finditer(line))
    return BranchAndHead(_branch_name(branch), head["hash"] if head else None)


def tip_of(branch: str, line: str) -> str | None:
    """The hash in "`main` is at `1a2b3c4`"."""
    if branch not in line:
        return None
    tip = rf"(?<![\w/.-]){re.escape(branch)}[*` ]{{0,4}}(?:is (?:now )?at|now at|at|@|=)[*` ]{{0,4}}{_HASH}"
    match = _of_this_checkout(line, re.finditer(tip, line))
    return match and match["hash"]


def dirtiness(value: str) -> bool | None:
    """True for "dirty", false for "clean", and None for anything else, such as "clean except for docs"."""
    value = vocabulary.words(value)
    if re.match(r"clean\b|干净", value) and not re.search(r"except|apart|but|besides|other than|除", value):
        return False
    return True if re.match(r"dirty\b|有未提交", value) else None


def head_beside_branch(rest: str) -> str | None:
    """The hash in what follows a branch's name."""
    beside = _HASH_BESIDE_BRANCH.search(_before_base_or_remote(rest))
    return beside["hash"] if beside else None
