"""Each rule of the drift, as a function of an observation."""

import pytest

from handoff_pickup import limits
from handoff_pickup.handoff.model import RecordedGit
from handoff_pickup.verdict.drift import judge_drift
from handoff_pickup.verdict.facts import INDEX, CheckFailure
from handoff_pickup.verdict.model import CurrentGit, Options
from handoff_pickup.verdict.phrases import Words
from tests.verdict.on_values.builder import (
    HANDOFF_FILE,
    HEAD,
    OTHER_FILE,
    TASK_FILE,
    change,
    checkout,
    commit,
    compared,
    moved,
    observation,
    recorded,
)

say = Words("en")


def drift(stand_in=None, **inputs):
    return judge_drift(observation(**inputs), Options(branch=stand_in))


def outline(found):
    return found.status, [(finding.code, finding.impact, *finding.paths) for finding in found.findings]


def only_finding(**inputs):
    (finding,) = drift(**inputs).findings
    return finding


CONSISTENT = ("consistent", [])


# The drift as a whole


def test_an_unchanged_checkout_is_consistent():
    found = drift(uncommitted=compared(basis="fingerprint"))
    assert (outline(found), found.impact, found.basis) == (CONSISTENT, "none", "fingerprint")
    assert (found.recorded, found.current) == (recorded(), CurrentGit(branch="main", head=HEAD, dirty=False))


def test_a_folder_outside_git_has_nothing_to_compare():
    found = drift(was=None, git=None, in_git=False)
    assert (outline(found), found.recorded, found.current) == (("not_applicable", []), None, None)


@pytest.mark.parametrize(("path", "impact"), [(OTHER_FILE, "unknown"), (TASK_FILE, "relevant")])
def test_a_difference_outranks_what_is_unverified_and_the_worst_impact_counts(path, impact):
    found = drift(git=checkout(change(path)), failures=(CheckFailure("too_many_files"),))
    assert (found.status, found.impact) == ("drifted", impact)


def test_long_lists_are_cut_and_keep_their_totals_and_the_tasks_file():
    commits = [commit(f"docs/{number}") for number in range(limits.LISTED_PATHS)] + [commit(TASK_FILE)]
    finding = only_finding(history=moved("ahead", *commits))
    assert (finding.impact, finding.paths[0]) == ("relevant", TASK_FILE)
    assert (len(finding.paths), finding.paths_total) == (limits.LISTED_PATHS, len(commits))
    assert (finding.commits, finding.commits_total) == (tuple(commits[: limits.LISTED_COMMITS]), len(commits))


# The branch, and operations in progress


@pytest.mark.parametrize(
    ("was", "now", "stand_in"),
    [("refs/heads/main", "main", None), ("main", None, "refs/heads/main"), ("main", "main", "other")],
)
def test_the_same_branch_is_no_drift(was, now, stand_in):
    found = drift(stand_in, was=recorded(branch=was), git=checkout(branch=now))
    assert (outline(found), found.current.branch) == (CONSISTENT, now or stand_in)


@pytest.mark.parametrize(
    ("was", "now", "stand_in", "clause"),
    [
        ("main", "other", None, "Git was on `main` and is now on `other`"),
        ("main", "other", "main", "Git was on `main` and is now on `other`"),
        ("main", None, "other", "Git was on `main` and is now on `other`"),
        ("main", None, None, "Git was on `main` and is now on no branch"),
        ("HEAD", "main", None, "Git was on no branch and is now on `main`"),
    ],
)
def test_another_branch_is_relevant_drift(was, now, stand_in, clause):
    found = drift(stand_in, was=recorded(branch=was), git=checkout(branch=now))
    assert outline(found) == ("drifted", [("branch_changed", "relevant")])
    assert found.findings[0].clause == clause


@pytest.mark.parametrize(
    "was",
    ["", "null", "~", "HEAD", "detached", "(detached)", "(no branch, rebasing x)", "HEAD detached at 1a"],
)
def test_each_way_to_record_a_detached_head_matches_one(was):
    assert outline(drift(was=recorded(branch=was), git=checkout(branch=None))) == CONSISTENT


@pytest.mark.parametrize("was", ["fix/detached-head", "my branch"])
def test_other_names_do_not_stand_for_a_detached_head(was):
    assert only_finding(was=recorded(branch=was), git=checkout(branch=None)).code == "branch_changed"


def test_an_operation_in_progress_is_relevant_and_lists_the_conflicts():
    git = checkout(change("a", "conflicted"), change("b"), operations=("merge", "conflicts"))
    found = drift(was=recorded(dirty=True), git=git)
    assert outline(found) == ("drifted", [("operation_in_progress", "relevant", "a")])
    assert found.findings[0].clause == "a merge is in progress and there are unresolved conflicts"


# HEAD


@pytest.mark.parametrize("shallow", [False, True])
def test_a_recorded_commit_that_git_does_not_have_is_relevant_drift(shallow):
    found = drift(history=moved("unknown", shallow=shallow))
    assert outline(found) == ("drifted", [("head_unknown", "relevant")])
    clause = found.findings[0].clause
    assert (f"`{HEAD[:12]}`" in clause, "only part of the history" in clause) == (True, shallow)


@pytest.mark.parametrize(
    ("paths", "anchored", "impact", "ending"),
    [
        ((TASK_FILE, OTHER_FILE), True, "relevant", "`src/cart.py` and `README.md`"),
        ((OTHER_FILE,), True, "unrelated", "`README.md`" + say("not_the_tasks")),
        ((OTHER_FILE,), False, "unknown", "`README.md`" + say("unanchored")),
    ],
)
def test_new_commits_are_weighed_by_their_paths(paths, anchored, impact, ending):
    found = drift(history=moved("ahead", commit(HANDOFF_FILE, *paths)), anchored=anchored)
    assert outline(found) == ("drifted", [("head_ahead", impact, *paths)])
    assert (
        found.findings[0].message == f"Someone has made 1 commit after `{HEAD[:12]}`, which changed {ending}."
    )


def test_a_change_that_was_made_and_reverted_still_counts():
    history = moved("ahead", commit(TASK_FILE), commit(TASK_FILE), paths=())
    assert outline(drift(history=history)) == ("drifted", [("head_ahead", "relevant", TASK_FILE)])


def test_new_commits_whose_files_cannot_be_listed_have_unknown_impact():
    history = moved("ahead", commit(HANDOFF_FILE), paths=None)
    assert outline(drift(history=history)) == ("drifted", [("head_ahead", "unknown")])


@pytest.mark.parametrize(
    "commits",
    [[commit(HANDOFF_FILE)], [commit("HANDOFF.md")], [commit(is_merge=True), commit(HANDOFF_FILE)]],
    ids=["in its folder", "elsewhere", "merged"],
)
def test_committing_only_the_handoff_is_no_drift(commits):
    found = drift(history=moved("ahead", *commits), own_file="HANDOFF.md")
    assert outline(found) == ("consistent", [("head_ahead", "none")])
    assert found.findings[0].remedy == say("remedy.only_handoff")


@pytest.mark.parametrize(
    "history",
    [
        moved("ahead", commit(HANDOFF_FILE), commit()),
        moved("ahead", commit(HANDOFF_FILE, is_merge=True)),
        moved("ahead", commit(HANDOFF_FILE), gained=2),
    ],
    ids=["an empty commit", "only a merge", "a commit that was not listed"],
)
def test_other_commits_that_change_no_work_are_unrelated_drift(history):
    assert outline(drift(history=history)) == ("drifted", [("head_ahead", "unrelated")])


def test_work_that_a_merge_brought_in_beside_the_handoff_counts():
    history = moved("ahead", commit(is_merge=True), commit(HANDOFF_FILE), paths=(HANDOFF_FILE, TASK_FILE))
    assert outline(drift(history=history)) == ("drifted", [("head_ahead", "relevant", TASK_FILE)])


@pytest.mark.parametrize("relation", ["behind", "diverged"])
@pytest.mark.parametrize(
    ("paths", "expected"),
    [((OTHER_FILE,), ("relevant", OTHER_FILE)), (None, ("relevant",)), ((HANDOFF_FILE,), ("unrelated",))],
)
def test_rewritten_history_is_relevant_unless_the_work_is_known_to_be_the_same(relation, paths, expected):
    found = drift(history=moved(relation, commit(), commit(), paths=paths, shallow=True))
    assert outline(found) == ("drifted", [(f"head_{relation}", *expected)])
    assert (found.findings[0].commits_total, found.findings[0].clause.endswith(say("shallow"))) == (2, True)


@pytest.mark.parametrize(
    ("history", "ending"),
    [
        (moved("ahead", commit(), paths=None), say("paths_unknown")),
        (moved("ahead", commit(HANDOFF_FILE)), say("only_handoff")),
        (moved("ahead", commit()), say("no_files")),
        (moved("behind", commit()), say("same_tree")),
        (moved("behind", commit(OTHER_FILE)), ", which changed `README.md`"),
    ],
)
def test_a_moved_head_says_what_became_of_the_files(history, ending):
    assert only_finding(history=history).clause.endswith(ending)


# Uncommitted work


@pytest.mark.parametrize(("path", "impact"), [(TASK_FILE, "relevant"), (OTHER_FILE, "unrelated")])
def test_a_clean_tree_that_became_dirty_is_weighed_by_the_paths_that_git_shows(path, impact):
    found = drift(git=checkout(change(path), change("maybe", kind="doubtful")))
    assert outline(found) == ("drifted", [("became_dirty", impact, path)])
    assert (f"`{path}`" in found.findings[0].clause, found.findings[0].remedy) == (
        True,
        say("remedy.became_dirty"),
    )


def test_hidden_edits_make_a_clean_tree_dirty_and_are_named_once():
    hidden = [TASK_FILE, "gone"]
    git = checkout(*(change(path, kind="hidden") for path in hidden), dirty=False)
    found = drift(git=git, uncommitted=compared(edited=hidden))
    assert outline(found) == ("drifted", [("became_dirty", "relevant", *hidden)])


def test_what_a_record_holds_does_not_make_a_clean_tree_dirty():
    assert (
        outline(drift(git=checkout(change(TASK_FILE)), uncommitted=compared(is_by_record=True))) == CONSISTENT
    )


def test_a_doubt_outside_the_task_is_named_only_if_nothing_is_known_to_differ():
    doubt = compared(touched_elsewhere=frozenset(["docs/"]))
    assert outline(drift(uncommitted=doubt)) == ("unverified", [("maybe_removed", "unknown", "docs/")])
    found = drift(uncommitted=doubt, history=moved("ahead", commit(OTHER_FILE)))
    assert outline(found) == ("drifted", [("head_ahead", "unrelated", OTHER_FILE)])


@pytest.mark.parametrize(("path", "doubts"), [(TASK_FILE, []), (OTHER_FILE, [say("git_was_used")])])
def test_staged_work_is_in_doubt_unless_the_task_is_known_to_differ(path, doubts):
    found = drift(uncommitted=compared(maybe_removed=[INDEX]), history=moved("ahead", commit(path)))
    assert [finding.clause for finding in found.findings[1:]] == doubts


def test_a_tree_that_is_still_dirty_is_no_drift():
    assert outline(drift(was=recorded(dirty=True), git=checkout(change(TASK_FILE)))) == CONSISTENT


def test_a_hidden_edit_in_a_dirty_tree_is_an_edit_after_the_handoff():
    uncommitted = compared(edited=[TASK_FILE])
    found = drift(was=recorded(dirty=True), git=checkout(change(OTHER_FILE)), uncommitted=uncommitted)
    assert outline(found) == ("drifted", [("edited_after_handoff", "relevant", TASK_FILE)])


def test_an_edit_outside_git_is_drift():
    found = drift(was=None, git=None, in_git=False, uncommitted=compared(edited=[TASK_FILE]))
    assert outline(found) == ("drifted", [("edited_after_handoff", "relevant", TASK_FILE)])


def test_a_possible_removal_is_unverified():
    found = drift(uncommitted=compared(maybe_removed=["src", "docs"]))
    assert outline(found) == ("unverified", [("maybe_removed", "unknown", "docs", "src")])
    assert "`docs` and `src`" in found.findings[0].clause


def test_another_fingerprint_is_relevant_whatever_the_paths():
    uncommitted = compared(differs_somewhere=True)
    found = drift(was=recorded(dirty=True), git=checkout(change(OTHER_FILE)), uncommitted=uncommitted)
    assert outline(found) == ("drifted", [("fingerprint_changed", "relevant", OTHER_FILE)])


@pytest.mark.parametrize("stashed", [False, True])
@pytest.mark.parametrize(
    ("history", "fate", "fate_with_a_stash"),
    [
        (None, "lost", "stashed"),
        (moved("behind", commit(TASK_FILE)), "lost", "stashed"),
        (moved("ahead", commit(HANDOFF_FILE)), "lost", "stashed"),
        (moved("diverged", commit(HANDOFF_FILE)), "unsure", "stashed"),
        (moved("ahead", commit(OTHER_FILE)), "unsure", "stashed"),
        (moved("diverged", commit(TASK_FILE)), "unsure", "both"),
        (moved("ahead", commit(HANDOFF_FILE), paths=None), "unsure", "stashed"),
    ],
)
def test_a_dirty_tree_that_became_clean_says_where_the_work_went(history, fate, fate_with_a_stash, stashed):
    finding = drift(was=recorded(dirty=True), history=history, stashed=stashed).findings[-1]
    assert (finding.code, finding.impact) == ("became_clean", "relevant")
    assert finding.clause == say(f"became_clean.{fate_with_a_stash if stashed else fate}")


def test_work_that_was_committed_is_reported_once():
    found = drift(was=recorded(dirty=True), history=moved("ahead", commit(TASK_FILE)))
    assert outline(found) == ("drifted", [("head_ahead", "relevant", TASK_FILE)])


def test_a_tree_that_may_still_be_dirty_has_not_become_clean():
    failure = CheckFailure("unreadable_files", paths=(TASK_FILE,))
    found = drift(was=recorded(dirty=True), git=checkout(dirty=None), failures=(failure,))
    assert outline(found) == ("unverified", [("git_unreadable", "unknown", TASK_FILE)])


# What could not be compared


@pytest.mark.parametrize(
    ("inputs", "clause"),
    [
        ({"version": 2}, say("not_recorded.version")),
        ({"was": None}, say("not_recorded.block")),
        ({"was": RecordedGit()}, say("not_recorded.block")),
        ({"was": recorded(branch=None)}, "the handoff does not name its branch"),
        ({"was": recorded(head=None)}, "the handoff does not name its commit"),
        ({"was": recorded(head="")}, "the handoff does not name its commit"),
        ({"uncommitted": compared(gaps=("upload",))}, say("not_recorded.upload")),
    ],
)
def test_what_the_handoff_does_not_record_is_unverified(inputs, clause):
    found = drift(**inputs)
    assert outline(found) == ("unverified", [("not_recorded", "unknown")])
    assert (found.findings[0].clause, found.findings[0].remedy) == (clause, say("remedy.not_recorded"))


def test_an_upload_to_an_ignored_workspace_has_its_own_remedy():
    finding = only_finding(uncommitted=compared(gaps=("upload_to_ignored_workspace",)))
    assert (finding.code, finding.remedy) == ("not_recorded", say("remedy.ignored_workspace"))


def test_an_empty_head_matches_a_repository_with_no_commits():
    assert outline(drift(was=recorded(head=""), git=checkout(head=None))) == CONSISTENT


def test_a_fingerprint_does_for_the_dirty_flag():
    assert outline(drift(was=recorded(dirty=None, fingerprint="f"))) == CONSISTENT


def test_recorded_git_state_with_no_repository_is_unverified():
    found = drift(git=None, in_git=False)
    assert outline(found) == ("unverified", [("git_unreadable", "unknown")])
    assert found.findings[0].remedy == say("remedy.no_repository")


@pytest.mark.parametrize(
    ("failure", "clause"),
    [
        (CheckFailure("broken"), "Git cannot read the repository"),
        (
            CheckFailure("broken", "bad object", ("lib",)),
            "Git cannot read the repository (`lib`: bad object)",
        ),
        (CheckFailure("timeout", "5"), "Git did not answer within 5 seconds"),
    ],
)
def test_a_failure_is_unverified_and_names_its_cause(failure, clause):
    found = drift(git=None, failures=(failure,))
    assert outline(found) == ("unverified", [("git_unreadable", "unknown", *failure.paths)])
    assert (found.findings[0].clause, found.findings[0].remedy) == (clause, say(f"remedy.{failure.cause}"))


def test_the_remedy_mentions_line_endings_where_they_may_be_the_cause():
    finding = only_finding(git=checkout(change(TASK_FILE)), lacks_autocrlf=True)
    assert finding.remedy == f"{say('remedy.became_dirty')} {say('remedy.line_endings')}"


def test_the_paths_past_the_limit_are_kept_apart(monkeypatch):
    monkeypatch.setattr(limits, "LISTED_PATHS", 1)
    finding = only_finding(git=checkout(change(TASK_FILE), change(OTHER_FILE)))
    assert (finding.paths, finding.unlisted_paths) == ((TASK_FILE,), (OTHER_FILE,))
