"""What the source of the handoff's state adds to a verdict."""

from dataclasses import replace

import pytest

from handoff_pickup.verdict.decision import judge
from handoff_pickup.verdict.facts import Baseline, BranchFate, Since
from handoff_pickup.verdict.model import DispatchState, Options
from handoff_pickup.verdict.phrases import Words
from tests.verdict.on_values.builder import (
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


def verdict(seen):
    return judge(seen, Options(immediate=True), DispatchState())


def findings(seen):
    return [(finding.code, finding.impact, finding.paths) for finding in verdict(seen).drift.findings]


def inferred(source="reflog", **fields):
    return Baseline(Since(source, HEAD, None), **fields)


def plain(**facts):
    """Another tool's handoff, which records nothing."""
    seen = observation(was=None, own_file="HANDOFF.md", **facts)
    return replace(seen, handoff=replace(seen.handoff, format="other"))


@pytest.mark.parametrize(
    ("source", "reasons"), [("record", ()), ("reflog", ()), ("commit", ("baseline_inferred",))]
)
def test_only_the_source_commit_needs_a_person(source, reasons):
    found = verdict(plain(baseline=inferred(source)))
    assert (found.drift.status, found.drift.since.source, found.reasons) == ("consistent", source, reasons)


@pytest.mark.parametrize(
    "seen",
    [
        plain(),
        plain(baseline=Baseline(doubts=("short_reflog",))),
        plain(baseline=inferred(doubts=("old_date",))),
        observation(was=None, baseline=inferred(doubts=("old_date",))),
    ],
    ids=["no source", "inference failed", "inference in doubt", "a dbk handoff"],
)
def test_without_a_trusted_state_it_is_unverified(seen):
    assert findings(seen) == [("not_recorded", "unknown", ())]


def test_the_recorded_branch_outranks_the_inferred_one():
    assert findings(plain(baseline=inferred(branch="topic"))) == [("branch_changed", "relevant", ())]
    assert findings(observation(baseline=inferred(branch="topic"))) == []


def test_merged_work_is_relevant():
    seen = observation(was=recorded(branch="topic"), branch_fate=BranchFate(is_merged=True))
    assert findings(seen) == [("work_merged", "relevant", ()), ("branch_changed", "relevant", ())]


@pytest.mark.parametrize(("path", "impact"), [(TASK_FILE, "relevant"), (OTHER_FILE, "unrelated")])
def test_what_a_record_names_is_weighed_by_its_paths(path, impact):
    paths, dirty = frozenset([path]), {"was": recorded(dirty=True), "git": checkout(dirty=True)}
    lost = observation(uncommitted=compared(lost=paths), **dirty)
    assert findings(lost) == [("work_lost", impact, (path,))]
    stashed = observation(uncommitted=compared(stashed=paths), **dirty)
    assert findings(stashed) == [("became_clean", impact, (path,))]
    state = {
        "was": recorded(dirty=True, fingerprint="then"),
        "git": checkout(change(path), fingerprint="now"),
    }
    unlike = observation(uncommitted=compared(edited=paths, is_by_record=True), **state)
    assert findings(unlike) == [("fingerprint_changed", impact, (path,))]


def test_a_rebase_is_weighed_by_the_commits_that_it_did_not_replay():
    own, upstream = replace(commit(TASK_FILE), hash="own"), commit(OTHER_FILE)
    history = moved(
        "diverged", own, upstream, paths=(OTHER_FILE,), keeps_patches=True, replayed=frozenset(["own"])
    )
    assert findings(observation(history=history)) == [("head_diverged", "unrelated", (OTHER_FILE,))]


@pytest.mark.parametrize(
    ("paths", "impact"),
    [
        (("HANDOFF.md", TASK_FILE), "none"),
        ((TASK_FILE,), "relevant"),
        (("HANDOFF.md", TASK_FILE, OTHER_FILE), "relevant"),
    ],
)
def test_only_recorded_work_may_be_committed_along_with_the_handoff(paths, impact):
    unchanged = compared(committed_unchanged=frozenset([TASK_FILE]))
    seen = plain(baseline=inferred("record"), history=moved("ahead", commit(*paths)), uncommitted=unchanged)
    assert verdict(seen).drift.impact == impact


def test_a_store_that_is_down_is_said_and_changes_no_status():
    seen = observation(baseline=Baseline(record_unavailable=True))
    assert (verdict(seen).drift.status, findings(seen)) == (
        "consistent",
        [("record_unavailable", "none", ())],
    )


def wording(seen):
    """Return the last finding's clause and remedy."""
    finding = verdict(seen).drift.findings[-1]
    return finding.clause, finding.remedy


@pytest.mark.parametrize("baseline", [Baseline(doubts=("copied",)), inferred(doubts=("copied",))])
def test_a_doubt_is_named_with_its_remedy(baseline):
    assert wording(plain(baseline=baseline)) == (say("doubt.copied"), say("remedy.doubt.copied"))
    assert findings(plain(baseline=baseline)) == [("not_recorded", "unknown", ())]


def test_only_another_tools_handoff_may_leave_its_commit_to_inference():
    assert wording(observation(was=None, baseline=inferred()))[0] == say("not_recorded.block")


@pytest.mark.parametrize(
    ("fate", "remedy"),
    [
        (BranchFate(), "branch_changed"),
        (BranchFate(is_gone=True), "branch_gone"),
        (BranchFate(is_gone=True, is_merged=True), "work_merged"),
    ],
)
def test_the_remedy_goes_by_what_became_of_the_branch(fate, remedy):
    assert wording(observation(was=recorded(branch="topic"), branch_fate=fate))[1] == say(f"remedy.{remedy}")


def test_an_inferred_commit_is_named_by_its_short_hash():
    ahead, unknown = moved("ahead", commit(TASK_FILE), base=HEAD), moved("unknown")
    past = f"someone has made 1 commit after `{HEAD[:7]}`, which changed `{TASK_FILE}`"
    assert wording(plain(baseline=inferred(), history=ahead))[0] == past
    assert wording(observation(baseline=inferred(), history=unknown, inferred_history=ahead))[0] == past
    assert wording(plain(baseline=inferred(), history=unknown))[0] == say(
        "head_unknown", base=f"`{HEAD[:12]}`"
    )


def test_a_handoff_that_was_committed_with_its_work_is_said_to_be():
    unchanged = compared(committed_unchanged=frozenset([TASK_FILE]))
    history = moved("ahead", commit("HANDOFF.md", TASK_FILE))
    seen = plain(baseline=inferred("record"), history=history, uncommitted=unchanged)
    clause, remedy = wording(seen)
    assert (clause.endswith(say("handoff_with_its_work")), remedy) == (True, say("remedy.only_handoff"))
    assert findings(seen) == [("head_ahead", "none", ())]


def test_a_rebase_names_what_came_in():
    clause, remedy = wording(observation(history=moved("diverged", commit(TASK_FILE), keeps_patches=True)))
    assert (clause.endswith(f"onto changes to `{TASK_FILE}`"), remedy) == (True, say("remedy.head_ahead"))


def test_all_work_is_the_tasks_once_all_of_it_is_gone():
    stashed = compared(stashed=frozenset([OTHER_FILE]), is_by_record=True)
    seen = observation(was=recorded(dirty=True), uncommitted=stashed)
    assert findings(seen) == [("became_clean", "relevant", (OTHER_FILE,))]
    assert wording(seen)[1] == say("remedy.in_the_stash")


@pytest.mark.parametrize(("then", "code"), [("then", "fingerprint_changed"), (None, "edited_after_handoff")])
def test_an_edit_has_the_same_words_with_or_without_a_fingerprint(then, code):
    was, git = recorded(dirty=True, fingerprint=then), checkout(change(TASK_FILE), fingerprint="now")
    seen = observation(was=was, git=git, uncommitted=compared(edited=[TASK_FILE]))
    assert findings(seen) == [(code, "relevant", (TASK_FILE,))]
    assert wording(seen) == (f"someone has edited `{TASK_FILE}`", say("remedy.edited_after_handoff"))
