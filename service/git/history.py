"""What happened to HEAD since an earlier commit."""

import os
from collections.abc import Iterator
from dataclasses import replace

from service.facts.git import Commit, History, Relation
from service.git.checkout import Checkout
from service.git.runner import none_if_git_fails
from service.pathnames import Rebase
from service.watching.watch import Watch

_READ_COMMITS = 500
PLAIN_DIFF = ("-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")
PLAIN_LOG = ("--encoding=UTF-8", "--no-color", "--no-show-signature", "--no-notes")


def read_history(
    checkout: Checkout, recorded: str, head: str | None, rebase: Rebase, watch: Watch
) -> History:
    """`recorded` is hex digits only, so it cannot pass for an option."""
    shallow = os.path.exists(os.path.join(checkout.folders.common_dir, "shallow"))
    watch.folder(os.path.join(checkout.folders.objects, recorded[:2]))  # a fetch may bring the commit
    base = _find_commit(checkout, recorded)
    if base is None:
        return History("unknown", shallow)
    if head is None:
        lost = int(checkout.git("rev-list", "--count", base, "--").text)
        return History("diverged", shallow, lost=lost, base=base)
    counts = checkout.git("rev-list", "--left-right", "--count", f"{base}...{head}", "--").text
    lost, gained = map(int, counts.split())
    counted = History(_relation(lost, gained), shallow, gained, lost, base=base)
    # A partial clone may lack the trees.
    return none_if_git_fails(lambda: _with_commits(checkout, counted, head, rebase)) or counted


def _with_commits(checkout: Checkout, history: History, head: str, rebase: Rebase) -> History:
    base = history.base
    commits = tuple(_commits(checkout, f"{base}..{head}" if history.gained else f"{head}..{base}", rebase))
    paths = checkout.git("diff-tree", "-r", "--name-only", *PLAIN_DIFF, base, head, "--").fields
    history = replace(history, commits=commits, paths=tuple(map(rebase, paths)))
    if history.relation != "diverged" or history.gained + history.lost > _READ_COMMITS:
        return history
    replayed = none_if_git_fails(lambda: _replayed_if_all_are(checkout, base, head))
    return history if replayed is None else replace(history, keeps_patches=True, replayed=replayed)


def _replayed_if_all_are(checkout: Checkout, base: str, head: str) -> frozenset[str] | None:
    """The commits that repeat the patch of a lost one. None if some lost commit has no such twin."""
    # The mark is "=" for a commit with a twin on the other side, else "<" for a lost one.
    marked = checkout.git(
        "rev-list", "--cherry-mark", "--left-right", "--no-merges", f"{base}...{head}", "--"
    )
    lines = marked.text.split()
    replayed = frozenset(line[1:] for line in lines if line.startswith("="))
    return replayed if replayed and not any(line.startswith("<") for line in lines) else None


def _relation(lost: int, gained: int) -> Relation:
    if not lost:
        return "ahead"
    return "diverged" if gained else "behind"


def _find_commit(checkout: Checkout, prefix: str) -> str | None:
    # Plain rev-parse would prefer a branch or tag that is named like the hash.
    candidates = checkout.git("rev-parse", f"--disambiguate={prefix}").stdout
    if not candidates:
        return None
    described = map(str.split, checkout.git("cat-file", "--batch-check", stdin=candidates).text.splitlines())
    commits = {name for name, kind, *_ in described if kind == "commit"}
    return commits.pop() if len(commits) == 1 else None


def _commits(checkout: Checkout, span: str, rebase: Rebase) -> Iterator[Commit]:
    output = checkout.git(
        *("log", f"--max-count={_READ_COMMITS}", "--format=%H %P%x09%s", *PLAIN_LOG),
        *("--raw", "--root", *PLAIN_DIFF, span, "--"),
    )
    for header, paths in _paths_by_header(output.fields).items():
        hashes, _, subject = header.partition("\t")
        commit, *parents = hashes.split()
        yield Commit(commit, subject[:1000], tuple(map(rebase, paths)), is_merge=len(parents) > 1)


def _paths_by_header(fields: list[str]) -> dict[str, list[str]]:
    """After a commit's header, `--raw` prints two fields for each file: ":<modes and blobs>" and its path."""
    commits: dict[str, list[str]] = {}
    paths: list[str] = []
    remaining = iter(fields)
    for field in remaining:
        if field.lstrip("\n").startswith(":"):
            paths.append(next(remaining))
        else:
            paths = commits[field] = []
    return commits
