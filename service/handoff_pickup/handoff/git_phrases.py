"""Reads a branch, a commit or the state of the tree out of one value or sentence."""

import re
from typing import NamedTuple

from handoff_pickup.handoff import names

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
_HEAD_STATEMENTS = [
    # A line of `git log`: "1a2b3c4 (HEAD -> main) Add the chart".
    re.compile(rf"^\W{{0,4}}(?:commit )?{_HASH}\W{{0,4}}\(HEAD\b"),
    # A clause that starts "HEAD is at `1a2b3c4`".
    re.compile(
        rf"{_CLAUSE}(?:(?:[Cc]urrent|[当當目]前) ?)?`?HEAD`?"
        rf"(?: is(?: now)?(?: at)?| at| ?[=@为為是在])?[ *`]{{1,4}}{_HASH}"
    ),
]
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
_BRANCH_STATEMENTS = [
    # The output of `git status` and of `git log`.
    re.compile(r"^On branch (?:(?P<bare>[^\s`]{1,200})$|`(?P<name>[^`\s]{1,200})`)"),
    re.compile(r"\(HEAD -> (?:(?P<bare>[^\s`,)]{1,200})|`(?P<name>[^`\s]{1,200})`)"),
    # A clause that starts "On branch `x`", "We are on branch `x`" or "The current branch is `x`".
    re.compile(
        rf"{_CLAUSE}(?i:(?:currently |working |we are )?on branch|(?:the )?current branch(?: is)?)"
        rf"\** {_NAMED}"
    ),
    re.compile(rf"{_CLAUSE}(?:[当當目]前在?|在)分支[为為是]? ?{_NAMED}"),
]
_PLANNED = re.compile(
    r"\W{0,3}(?:to be created|not (?:yet )?created|planned|proposed|待[创創]建|尚未[创創建])"
)
_NAME_IN_GIT_LINE = [
    re.compile(rf"(?:^|\bon |[(（]){_NAMED} ?(?=branch|分支|@|at\b)"),
    re.compile(rf"(?:^|\bon )(?:branch |分支 ?){_NAMED}"),
]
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


def _first_match(patterns: list[re.Pattern[str]], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in patterns)), None)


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
    match = _first_match(_NAME_IN_GIT_LINE, value)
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
    """The branch and HEAD in pasted Git output, or in a plain statement such as "HEAD is at `1a2b3c4`"."""
    branch = _first_match(_BRANCH_STATEMENTS, line)
    name = _branch_name(branch)
    if head := _first_match(_HEAD_STATEMENTS, line):
        return BranchAndHead(name or leading_commit(line[head.start("hash") :]).branch, head["hash"])
    beside = _HASH_BESIDE_BRANCH.match(line[branch.end() :]) if branch and name else None
    return BranchAndHead(name, beside["hash"] if beside else None)


def dirtiness(value: str) -> bool | None:
    """True for "dirty", false for "clean", and None for anything else, such as "clean except for docs"."""
    value = names.words(value)
    if re.match(r"clean\b|干净", value) and not re.search(r"except|apart|but|besides|other than|除", value):
        return False
    return True if re.match(r"dirty\b|有未提交", value) else None


def head_beside_branch(rest: str) -> str | None:
    """The hash in what follows a branch's name."""
    beside = _HASH_BESIDE_BRANCH.search(_before_base_or_remote(rest))
    return beside["hash"] if beside else None
