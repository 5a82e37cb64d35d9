"""Read the metadata of another tool's handoff from its keys, labelled lines, rows and plain statements.

Only what is recorded as the present state counts. A hash in a list of recent commits is not a recorded HEAD,
and two different values of the same rank cancel out.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from handoff_pickup.handoff import git_phrases, lexicon, names
from handoff_pickup.handoff.model import Metadata, RecordedGit
from handoff_pickup.handoff.names import STEPS, Fact, Label
from handoff_pickup.handoff.times import read_time
from handoff_pickup.handoff.tree import Node, Tree
from handoff_pickup.handoff.yaml_values import Entry
from handoff_pickup.pathnames import is_absolute

# What a section is about. "foreign" is another time or another repository.
_Scope = Literal["keys", "state", "other", "done", "planned", "foreign"]
# How a value was given: by its label, beside the other Git fact, or in a plain statement.
_Form = Fact | Literal["beside", "prose"]

# The sources that count, the strongest first.
_BRANCH_RANKING: list[tuple[_Scope, tuple[_Form, ...]]] = [
    ("keys", ("branch",)),
    ("state", ("branch",)),
    ("other", ("branch",)),
    ("state", ("beside", "prose")),
    ("done", ("branch", "prose")),
]
_HEAD_RANKING: list[tuple[_Scope, tuple[_Form, ...]]] = [
    ("keys", ("head", "commit", "last_commit", "beside")),
    ("state", ("head", "last_commit", "beside", "commit", "prose")),
    ("other", ("head", "last_commit", "beside", "prose")),
    ("done", ("head", "last_commit", "prose")),
    ("planned", ("head", "last_commit", "prose")),
]
_SHORT_HASH_LENGTH = 7
_LINE_LENGTH = 600  # characters of a line or value that are searched
_LABELS_IN_A_LINE = 20
# Where another label may start: after a bar, a dot, a dash or punctuation, or at bold text.
_BETWEEN_LABELS = re.compile(r" [|·•—] |[｜；，。]|[,;.] |\s(?=\*\*\w)")


class _Place(NamedTuple):
    scope: _Scope
    heading_line: int = 0


class _Stated(NamedTuple):
    place: _Place
    form: _Form
    value: str


def read_facts(tree: Tree, keys: dict[str, Entry]) -> Metadata:
    labelled = [*_labelled(_Place("keys"), _labels_of_keys(keys))]
    sentences: list[_Stated] = []
    above = None
    for place, node in _placed(tree.root, _Place("state"), tree):
        lines = _prose_lines(node)
        labelled += _labelled(place, _labels_in(node, lines, above))
        sentences += (_Stated(place, "prose", line) for line in lines)
        above = node
    branch, head = _branch_and_head(labelled, sentences)

    def first(fact: Fact) -> str:
        return next((each.value.strip("`*\"' ") for each in labelled if each.form == fact and each.value), "")

    trees = (git_phrases.dirtiness(each.value) for each in labelled if each.form == "tree")
    git = RecordedGit(branch, head, next((dirty for dirty in trees if dirty is not None), None))
    created = read_time(first("created")) if first("created") else None
    return Metadata(
        created=created.replace(tzinfo=created.tzinfo or UTC) if created else None,
        workspace=first("workspace") if is_absolute(first("workspace")) else None,
        task=first("task") or None,
        git=None if git == RecordedGit() else git,
    )


def _placed(parent: Node, place: _Place, tree: Tree) -> Iterator[tuple[_Place, Node]]:
    """Pair each node that is about this checkout today with its section. Below the title, that is state."""
    for node in parent.children:
        own = place
        if node.kind == "heading" and node.text:
            is_title = node is tree.headings[0] and (node.level == 1 or not node.named)
            own = _Place("state" if is_title else _scope(node, place.scope), node.line)
        if node.is_old or own.scope == "foreign":
            continue
        yield own, node
        if node.children and node.kind != "table" and not (node.is_prose and names.is_foreign(node.lines[0])):
            yield from _placed(node, own, tree)


def _scope(heading: Node, outer: _Scope) -> _Scope:
    if names.is_foreign(heading.text):
        return "foreign"
    if names.is_about_state(heading.text) or heading.named in ("status", "stop_point"):
        return "state"
    if heading.named in STEPS:
        return "planned"
    if heading.named in ("completed", "dead_ends"):
        return "done" if heading.named == "completed" else "foreign"
    return "other" if outer == "state" else outer


def _prose_lines(node: Node) -> list[str]:
    """List the lines that may state a fact. A table has none, and neither has code in a named language."""
    if node.kind == "table" or node.language not in ("", "text", "txt", "plain"):
        return []
    lines = (line.strip()[:_LINE_LENGTH] for line in node.lines if line)
    return [
        line for line in lines if not ((label := names.split_label(line)) and names.is_foreign(label.name))
    ]


def _labelled(place: _Place, labels: Iterator[Label]) -> Iterator[_Stated]:
    """Keep the labels that name a fact. Of "HEAD / Branch", the branch is read, and otherwise the first."""
    for name, rest in labels:
        value = rest[:_LINE_LENGTH]
        first, *second = re.split(r"[/&+@、]| and |[与與和]", name[:80], maxsplit=1)
        fact = names.label_fact(first)
        if second and fact != "branch" and names.label_fact(second[0]) == "branch":
            fact, value = "branch", "".join(re.split(r" [/@·] ", value, maxsplit=1)[1:])
        if fact == "tree" and re.search("dirty|uncommitted|未提交", names.words(name)):  # it asks a question
            is_denied = lexicon.state_of(value) == "none"
            value = "clean" if is_denied else "dirty" if names.words(value) in ("yes", "true") else ""
        if fact:
            yield _Stated(place, fact, value)


def _labels_of_keys(keys: dict[str, Entry]) -> Iterator[Label]:
    """Yield the keys with a single value, including those nested under `git`."""
    for key, entry in keys.items():
        values = entry.value if key == "git" and isinstance(entry.value, dict) else {key: entry.value}
        yield from (Label(name, value) for name, value in values.items() if isinstance(value, str))


def _labels_in(node: Node, lines: list[str], above: Node | None) -> Iterator[Label]:
    if node.kind == "table":
        yield from _labels_in_table(node)
    elif lines and above and (name := _name_for_next_node(above)) and _is_value_of(name, node, lines):
        yield Label(name, lines[0])
    for line in lines:  # labels may share a line, as in "Branch: main | Commit: 1a2b3c4"
        separators = islice(_BETWEEN_LABELS.finditer(line), _LABELS_IN_A_LINE)
        for start in (0, *(separator.end() for separator in separators)):
            if (label := names.split_label(line[start:].lstrip())) and label.rest:
                yield label


def _name_for_next_node(node: Node) -> str | None:
    """Take a heading, or a last line such as "Branch:", as the label of what is below it."""
    last = node.lines[-1] if node.kind not in ("table", "code") else ""
    return last if node.kind == "heading" or last.rstrip("*").endswith((":", "：")) else None


def _is_value_of(name: str, node: Node, lines: list[str]) -> bool:
    if node.kind == "item" or (node.kind == "code" and len(lines) > 1):
        # A list below "Latest commit" is a history. Only a branch in backticks is read from a list.
        return names.label_fact(name) == "branch" and lines[0].startswith("`")
    return node.kind != "heading"


def _labels_in_table(table: Node) -> Iterator[Label]:
    """Find the labels in the first column, or in the header above a single row."""
    rows = [row.lines for row in table.children]
    are_in_first_column = any(names.label_fact(row[0]) for row in rows)
    if len(table.lines) <= 3:
        # Markdown makes a header of the first row, even where that is a label and a value like the others.
        for name, *values in [table.lines, *rows] if are_in_first_column else rows:
            yield Label(name, ", ".join(filter(None, values)))
    if len(rows) == 1 and not are_in_first_column:
        yield from map(Label, table.lines, rows[0])


def _branch_and_head(labelled: list[_Stated], sentences: list[_Stated]) -> tuple[str | None, str | None]:
    branches: list[_Stated] = []
    heads: list[_Stated] = []
    # In a section about something else, a bare "Commit:" counts only if a "Branch:" stands there too.
    with_branch = {place for place, form, _ in labelled if form == "branch" and place.scope == "other"}
    for place, form, value in labelled:
        if form in ("branch", "git"):
            read = git_phrases.leading_branch if form == "branch" else git_phrases.branch_in_git_line
            if (branch := read(value)).name:
                branches.append(_Stated(place, "branch" if form == "branch" else "beside", branch.name))
                heads.append(_Stated(place, "beside", git_phrases.head_beside_branch(branch.rest) or ""))
        elif form in ("head", "last_commit", "commit"):
            found = git_phrases.leading_commit(value)
            is_beside = form == "commit" and place in with_branch
            branches.append(_Stated(place, "beside", found.branch or ""))
            heads.append(_Stated(place, "beside" if is_beside else form, found.head or ""))
    for place, _, text in (*sentences, *(each for each in labelled if each.form in ("git", "tree"))):
        found = git_phrases.git_in_sentence(text)
        branches.append(_Stated(place, "prose", found.branch or ""))
        heads.append(_Stated(place, "prose", found.head or ""))
    return _strongest(branches, _BRANCH_RANKING, None), _strongest(heads, _HEAD_RANKING, _SHORT_HASH_LENGTH)


def _strongest(
    stated: list[_Stated], ranking: list[tuple[_Scope, tuple[_Form, ...]]], length: int | None
) -> str | None:
    """Take the value of the strongest source that gave any. Its values must agree in the first `length`."""
    by_source = defaultdict(list)
    for each in stated:
        if each.value:
            by_source[each.place.scope, each.form].append(each)
    for scope, forms in ranking:
        for found in filter(None, (by_source[scope, form] for form in forms)):
            if scope == "state":  # older states are usually kept below the newest, so only the first counts
                found = [each for each in found if each.place == found[0].place]
            return found[0].value if len({each.value[:length] for each in found}) == 1 else None
    return None


_UNCOMMITTED = re.compile(
    r"uncommitted|(?:\bnot|n['’]t|\bnothing)(?: is| has)?(?: yet)?(?: been)? committed|not staged for commit"
    r"|(?:未|[还還][没沒]有?) ?(?:提交|commit)"
)
# The words just before it, in the same clause, deny it or make it something to look for.
_DENIED_BEFORE = re.compile(
    r"\b(?:no|nothing|without|zero|0|any|if|whether|check (?:for|what))\b"
    r"[^\s,;:.(]*(?: [^\s,;:.(]+){0,2} \W{0,3}$"
    r"|(?:[没沒]有|[无無]|不存在|是否|如果?有|[检檢]查)\w{0,3}$"
)
# It is a label, and the value is empty: "Uncommitted changes: none".
_DENIED_AFTER = re.compile(
    r"[^,;:：.]{0,30}[:：][\s*`(（]*(?:(?:none|no|nothing|n/a|false|0|clean)\b|[无無]|[没沒]有|\[\])"
)


def speaks_of_uncommitted_work(tree: Tree) -> bool:
    for statement in _statements(tree):
        text = statement.lower().replace("_", " ")
        for match in _UNCOMMITTED.finditer(text):
            before = text[max(0, match.start() - 60) : match.start()]
            if not _DENIED_BEFORE.search(before) and not _DENIED_AFTER.match(text, match.end()):
                return True
    return False


def _statements(tree: Tree) -> Iterator[str]:
    """Yield each node's text. A heading or a bare label is joined to what it heads, or else left out."""
    nodes = [node for node in tree.nodes if not node.is_old and node.kind != "table"]
    for node, following in zip_longest(nodes, nodes[1:]):
        if node.kind == "row":
            yield ": ".join(node.lines)
        elif node.kind != "heading" and not node.text.rstrip("*").endswith((":", "：")):
            yield node.text
        elif following and (node.children or (node.kind == "paragraph" and following.kind != "heading")):
            yield f"{node.text.rstrip('*:：')}: {following.text}"
