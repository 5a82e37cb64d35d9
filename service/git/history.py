"""What happened to HEAD since the recorded commit."""

import os
from collections.abc import Callable, Iterator

from service.facts.git import Commit, History, Relation
from service.git.checkout import Checkout
from service.git.runner import GitFailure
from service.watching.watch import Watch

_READ_COMMITS = 500
_PLAIN_DIFF = ("-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none")


def read_history(
    checkout: Checkout, recorded: str, head: str | None, rebase: Callable[[str], str], watch: Watch
) -> History:
    """`recorded` is hex digits only, so it cannot pass for an option."""
    shallow = os.path.exists(os.path.join(checkout.common_dir, "shallow"))
    for folder in ("objects", f"objects/{recorded[:2]}"):  # a fetch may bring the commit
        watch.folder(os.path.join(checkout.common_dir, folder))
    base = _find_commit(checkout, recorded)
    if base is None:
        return History("unknown", shallow)
    if head is None:
        return History("diverged", shallow, lost=int(checkout.git("rev-list", "--count", base, "--").text))
    counts = checkout.git("rev-list", "--left-right", "--count", f"{base}...{head}", "--").text
    lost, gained = map(int, counts.split())
    relation: Relation = "diverged" if lost and gained else "behind" if lost else "ahead"
    try:
        commits = tuple(_commits(checkout, f"{base}..{head}" if gained else f"{head}..{base}", rebase))
        paths = checkout.git("diff-tree", "-r", "--name-only", *_PLAIN_DIFF, base, head, "--").fields
    except GitFailure as failure:
        if failure.trouble.cause == "timeout":
            raise
        return History(relation, shallow, gained, lost)  # a partial clone may lack the trees
    return History(relation, shallow, gained, lost, commits, tuple(map(rebase, paths)))


def _find_commit(checkout: Checkout, prefix: str) -> str | None:
    # Plain rev-parse would prefer a branch or tag that is named like the hash.
    candidates = checkout.git("rev-parse", f"--disambiguate={prefix}").stdout
    described = (
        checkout.git("cat-file", "--batch-check", stdin=candidates).text.splitlines() if candidates else []
    )
    commits = {line.split()[0] for line in described if line.split()[1] == "commit"}
    return commits.pop() if len(commits) == 1 else None


def _commits(checkout: Checkout, span: str, rebase: Callable[[str], str]) -> Iterator[Commit]:
    output = checkout.git(
        *("log", f"--max-count={_READ_COMMITS}", "--format=%H %P%x09%s", "--encoding=UTF-8", "--no-color"),
        *("--no-show-signature", "--no-notes", "--raw", "--root", *_PLAIN_DIFF, span, "--"),
    )
    entries: list[tuple[str, list[str]]] = []
    fields = iter(output.fields)
    for field in fields:
        if field.lstrip("\n").startswith(":"):
            entries[-1][1].append(rebase(next(fields)))
        else:
            entries.append((field, []))
    for header, paths in entries:
        hashes, _, subject = header.partition("\t")
        commit, *parents = hashes.split()
        yield Commit(commit, subject[:1000], tuple(paths), len(parents) > 1)


def stashed_since(checkout: Checkout, seconds: int) -> bool:
    made = checkout.git("for-each-ref", "--format=%(committerdate:unix)", "refs/stash").text
    return made.isdigit() and int(made) >= seconds
