"""What became of a branch that the workspace has left."""

import os
from collections.abc import Callable

from service.facts.baseline import BranchFate
from service.facts.git import History
from service.git.history import PLAIN_DIFF, PLAIN_LOG
from service.git.reflog import read_reflog
from service.git.runner import none_if_git_fails
from service.git.scan import Scan
from service.watching.watch import Watch

_MOST_PATHS = 300
_READ_COMMITS = 500


def branch_fate(
    scan: Scan, branch: str, history: History | None, is_work: Callable[[str], bool], watch: Watch
) -> BranchFate:
    """`history` is None if HEAD has not moved. `is_work` is false for the handoff's own files."""
    is_gone = not _exists(scan, branch, watch)
    head = scan.status.head
    if head is None or (history and history.relation in ("behind", "unknown")):
        return BranchFate(is_gone)
    if history and history.relation == "diverged":
        is_merged = history.keeps_patches or none_if_git_fails(
            lambda: _is_squashed(scan, history.base, is_work)
        )
        return BranchFate(is_gone, bool(is_merged))
    return BranchFate(is_gone, is_gone or _arrived_later(scan, history.base if history else head, watch))


def _exists(scan: Scan, branch: str, watch: Watch) -> bool:
    """Here or on a remote. The name is the handoff's text, so it is compared and never given to Git."""
    watch.all_below(os.path.join(scan.checkout.folders.common_dir, "refs/remotes"))
    listed = scan.checkout.git(
        "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes"
    ).text.split("\n")
    on_remotes = [ref.split("/", 3)[-1] for ref in listed if ref.startswith("refs/remotes/")]
    return f"refs/heads/{branch}" in listed or branch in on_remotes


def _arrived_later(scan: Scan, commit: str, watch: Watch) -> bool:
    """True if a merge brought the commit. A branch that was started from it has merged nothing."""
    checkout, head = scan.checkout, scan.status.head or ""
    own_line = checkout.git("rev-list", "--first-parent", "--parents", f"{commit}..{head}", "--").text.split(
        "\n"
    )
    if commit != head and own_line[-1].split()[1:2] != [commit]:
        return True  # it is behind the second parent of a merge
    # After a fast-forward, only the reflog shows that the branch once lacked the commit.
    entries = read_reflog(checkout, f"refs/heads/{scan.status.branch}", watch) if scan.status.branch else []
    if not entries:
        return False
    return bool(checkout.git("rev-list", "--max-count=1", f"{entries[-1].commit}..{commit}", "--").stdout)


def _is_squashed(scan: Scan, commit: str, is_work: Callable[[str], bool]) -> bool:
    """True if every change from the fork to the commit was made on the present branch too."""
    checkout, head = scan.checkout, scan.status.head or ""
    fork = checkout.git("merge-base", commit, head, may_fail=True).text
    if not fork:
        return False
    raw = ("-r", "--raw", "--no-abbrev", *PLAIN_DIFF)
    work = {
        (path, blob)
        for path, blob in _results(checkout.git("diff-tree", *raw, fork, commit, "--").fields)
        if is_work(path)
    }
    later = checkout.git(
        "log", f"--max-count={_READ_COMMITS}", "--format=", *PLAIN_LOG, *raw, f"{fork}..{head}", "--"
    )
    # The rest are files that the present branch has changed too, so that their content is not the same.
    rest = sorted(path for path, _ in work - _results(later.fields))
    return bool(work) and len(rest) <= _MOST_PATHS and (not rest or _can_be_undone(scan, fork, commit, rest))


def _results(raw_fields: list[str]) -> set[tuple[str, str]]:
    """Each changed path with its new blob, which is the fourth word of its header."""
    return {(path, header.split()[3]) for header, path in zip(raw_fields[::2], raw_fields[1::2], strict=True)}


def _can_be_undone(scan: Scan, fork: str, commit: str, paths: list[str]) -> bool:
    """A patch that applies in reverse is already there. With `--check`, Git changes and locks nothing."""
    diff = (
        "--literal-pathspecs",
        "diff-tree",
        "-p",
        "--binary",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
    )
    patch = scan.checkout.git(*diff, "--no-renames", fork, commit, "--", *paths).stdout
    undo = ("apply", "--check", "--cached", "--reverse", "-C1", "--whitespace=nowarn")
    return none_if_git_fails(lambda: scan.checkout.git(*undo, stdin=patch)) is not None
