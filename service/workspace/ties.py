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
    if (facts.in_git and not facts.git) or (in_git and in_git.agrees_with_the_handoff(facts)):
        return ()
    certain = [mention for mention in mentions if mention.certain]
    worked_on = [mention for mention in certain if mention.role in ("completed", "stop_point")]
    missing = locate(worked_on, subject.workspace, subject.mount, subject.watch).missing
    if not missing:
        return ()
    # Any project may have a `README.md` or a `src/`, so the other mentions count only with a folder.
    in_folders = [mention for mention in certain if "/" in mention.path.strip("/")]
    located = locate([*worked_on, *in_folders], subject.workspace, subject.mount, subject.watch)
    if located.files or located.folders:
        return ()
    narrowed = replace(subject, located=located)
    if in_git and facts.git:
        is_tied = in_git.may_know_a_file_of(narrowed, facts.git)
    else:
        files = narrowed.with_walked(TaskFiles(located, located.task))
        is_tied = files.any_exists or bool(files.troubles())
    return () if is_tied else tuple(sorted(missing))
