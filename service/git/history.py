"""What happened to HEAD since an earlier commit."""

import os
from collections.abc import Iterator

from service.facts.git import Commit, History, Relation
from service.git.checkout import Checkout
from service.git.runner import GitFailure
from service.pathnames import Rebase
from service.watching.watch import Watch

_READ_COMMITS = 500
_PLAIN_DIFF = ("-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")
_PLAIN_LOG = ("--encoding=UTF-8", "--no-color", "--no-show-signature", "--no-notes")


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
        return History("diverged", shallow, lost=int(checkout.git("rev-list", "--count", base, "--").text))
    counts = checkout.git("rev-list", "--left-right", "--count", f"{base}...{head}", "--").text
    lost, gained = map(int, counts.split())
    relation = _relation(lost, gained)
    try:
        commits = tuple(_commits(checkout, f"{base}..{head}" if gained else f"{head}..{base}", rebase))
        paths = checkout.git("diff-tree", "-r", "--name-only", *_PLAIN_DIFF, base, head, "--").fields
    except GitFailure as failure:
        if failure.trouble.cause == "timeout":
            raise
        return History(relation, shallow, gained, lost)  # a partial clone may lack the trees
    return History(relation, shallow, gained, lost, commits, tuple(map(rebase, paths)))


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
        *("log", f"--max-count={_READ_COMMITS}", "--format=%H %P%x09%s", *_PLAIN_LOG),
        *("--raw", "--root", *_PLAIN_DIFF, span, "--"),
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


def stashed_since(checkout: Checkout, seconds: int) -> bool:
    made = checkout.git("for-each-ref", "--format=%(committerdate:unix)", "refs/stash").text
    return made.isdigit() and int(made) >= seconds
