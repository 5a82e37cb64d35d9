"""Whether anything ties a handoff to the folder that it was found in.

A record is no tie, since Pickup takes one of any handoff that appears. Nor is a branch name or the recorded
`workspace`, which many projects share.
"""

from dataclasses import replace

from service.facts.observation import Facts
from service.handoff.model import Mention
from service.workspace.in_git import InGit
from service.workspace.locate import locate
from service.workspace.subject import Subject
from service.workspace.task_files import TaskFiles


def files_missing_if_foreign(
    subject: Subject, mentions: list[Mention], in_git: InGit | None, facts: Facts
) -> tuple[str, ...]:
    """The files that the handoff calls done or half-done, if nothing ties it here. May raise GitFailure."""
    if _git_may_agree(in_git, facts):
        return ()
    certain = [mention for mention in mentions if mention.certain]
    worked_on = [mention for mention in certain if mention.role in ("completed", "stop_point")]
    missing = locate(worked_on, subject.workspace, subject.mount, subject.watch).missing
    if not missing:
        return ()
    # Any project may have a `README.md` or a `src/`, so the other mentions count only with a folder.
    in_folders = [mention for mention in certain if "/" in mention.path.strip("/")]
    return () if _any_may_exist([*worked_on, *in_folders], subject, in_git, facts) else tuple(sorted(missing))


def _git_may_agree(in_git: InGit | None, facts: Facts) -> bool:
    """True too where Git is unreadable."""
    return in_git.agrees_with_the_handoff(facts) if in_git else facts.in_git


def _any_may_exist(mentions: list[Mention], subject: Subject, in_git: InGit | None, facts: Facts) -> bool:
    located = locate(mentions, subject.workspace, subject.mount, subject.watch)
    if located.files or located.folders:
        return True
    narrowed = replace(subject, located=located)
    if in_git and facts.git:
        return in_git.may_know_a_file_of(narrowed, facts.git)
    files = narrowed.with_walked(TaskFiles(located, located.task))
    return files.any_exists or bool(files.troubles())
