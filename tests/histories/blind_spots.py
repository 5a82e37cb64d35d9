"""The changes that Pickup cannot see without a record. docs/drift.md lists the same ones."""

from typing import NamedTuple

from tests.histories.model import State, is_task_file


class Start(NamedTuple):
    """The state at the handoff, or at a later moment that cannot be told from the handoff's own."""

    case: str | None
    state: State


def blind_spots(history, starts, now, only_the_tasks=False):
    """The names of the cases that together account for every difference. Empty if one is left over."""
    rests_on_its_commit = history.format == "plain" and now.commit.has_handoff
    was_always_committed = starts[0].state.commit.has_handoff and now.commit.has_handoff
    for case, then in starts[:1] if was_always_committed else starts:
        paths = [path for path in now.changed_paths(then) if is_task_file(path) or not only_the_tasks]
        cases = {_of_path(history, then, now, path, rests_on_its_commit) for path in paths}
        if now.work_head != then.work_head and not only_the_tasks:
            continue
        if now.branch != then.branch and not only_the_tasks:
            cases.add("branch_of_committed_handoff" if rests_on_its_commit else None)
        if None not in cases:
            return cases | {case} - {None}
    return set()


def _of_path(history, then, now, path, rests_on_its_commit):
    if history.format == "fingerprint":
        return None
    if now.disk.get(path) == then.disk.get(path):
        return None if path in now.staged else "staged_version_discarded"
    if path in then.uncommitted and path not in now.uncommitted:
        if not is_task_file(path):
            return "other_work_discarded"
        if rests_on_its_commit:
            return "work_beside_committed_handoff_discarded"
    return None
