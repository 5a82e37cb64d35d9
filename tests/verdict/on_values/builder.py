"""Builds observations with no disk and no Git. By default, nothing has changed since the handoff."""

from dataclasses import replace

from handoff_pickup.handoff.model import Finding, Handoff, Metadata, RecordedGit, Validation
from handoff_pickup.verdict.facts import Change, Commit, Comparison, Facts, GitState, History, Observation
from handoff_pickup.verdict.task_paths import TaskPaths

HEAD = "0123456789abcdef0123456789abcdef01234567"
TASK_FILE = "src/cart.py"
OTHER_FILE = "README.md"
HANDOFF_FILE = ".agent/handoff/latest.md"


def recorded(**fields):
    return RecordedGit(**{"branch": "main", "head": HEAD, "dirty": False} | fields)


def change(path, status="modified", kind="seen"):
    return Change(path=path, status=status, kind=kind)


def checkout(*changes, **fields):
    clean = GitState(branch="main", head=HEAD, changes=(), operations=(), dirty=False, fingerprint=None)
    return replace(clean, **{"changes": changes, "dirty": bool(changes)} | fields)


def commit(*paths, is_merge=False):
    return Commit(hash="c0ffee", subject="A commit", paths=paths, is_merge=is_merge)


def moved(relation, *commits, **fields):
    """HEAD has gained these commits, or has lost them if it is `behind`."""
    paths = tuple(path for each in commits for path in each.paths)
    usual = {"paths": paths, "lost" if relation == "behind" else "gained": len(commits)}
    return History(relation=relation, commits=commits, **usual | fields)


def compared(*, edited=(), maybe_removed=(), **fields):
    return Comparison(
        edited=frozenset(edited),
        maybe_removed=frozenset(maybe_removed),
        **fields,
    )


AS_RECORDED = recorded()


def observation(
    *,
    was=AS_RECORDED,
    faults=(),
    mode="structured",
    version=1,
    created=None,
    written_ns=None,
    own_file=HANDOFF_FILE,
    **facts,
):
    """`was` is the handoff's Git block, and `faults` are validation codes. The rest are fields of `Facts`."""
    usual = {
        "task": TaskPaths(fixed=frozenset([TASK_FILE])),
        "anchored": True,
        "in_git": True,
        "git": checkout(),
    }
    metadata = Metadata(handoff_version=version, created=created, git=was)
    return Observation(
        workspace="shop",
        tree="shop-tree",
        path=own_file,
        own_file=own_file,
        source="latest",
        written_ns=written_ns,
        handoff=Handoff(text="", format="dbk", mode=mode, metadata=metadata),
        validation=Validation(findings=tuple(Finding(code=code, message="", fix="") for code in faults)),
        facts=Facts(**usual | facts),
    )
