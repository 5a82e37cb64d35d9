"""Short histories that are too rare for the quick share to meet."""

import pytest

from tests.histories.operations import History, Step

STAGE_ONE_WRITE_ANOTHER = "echo one >src/cart.py; git add src/cart.py; echo two >src/cart.py"
# One example of each listed case: what comes before the handoff, its format and place, and what follows.
BLIND_SPOTS = {
    "staged_version_discarded": (STAGE_ONE_WRITE_ANOTHER, "dbk", "ignored", ["git reset"]),
    "other_work_discarded": (
        "echo a >README.md; echo b >top.txt",
        "dbk",
        "ignored",
        ["git restore README.md"],
    ),
    "work_beside_committed_handoff_discarded": ("echo a >src/cart.py", "plain", "committed", ["git stash"]),
    "branch_of_committed_handoff": ("", "plain", "committed", ["git checkout -b other"]),
    "handoff_rewritten": ("", "plain", "ignored", ["echo a >src/cart.py", "touch HANDOFF.md"]),
    "handoff_committed_late": (
        "",
        "plain",
        "untracked",
        ["echo a >src/cart.py", "git add -A; git commit -m a"],
    ),
}


def play(player, before, format, kept, after, seen="never"):
    steps = tuple(Step(command, is_judged=command == after[-1]) for command in after)
    outcome = player.play(History(0, (before,), format, kept, seen, steps))
    assert not outcome.faults
    return set(outcome.counts) - {"histories"}


@pytest.mark.parametrize("case", BLIND_SPOTS)
def test_a_listed_case_is_missed_without_a_record_and_found_with_one(player, case):
    assert f"without a record: false all-clear, listed as {case}" in play(player, *BLIND_SPOTS[case])
    assert play(player, *BLIND_SPOTS[case], seen="when_written") == {"with a record: changed"}


@pytest.mark.parametrize("format", ["dbk", "fingerprint", "plain"])
@pytest.mark.parametrize("kept", ["ignored", "committed"])
def test_a_removed_ignored_task_file_is_noticed_without_a_record(player, format, kept):
    assert play(player, "", format, kept, ["rm config/local.env"]) == {"without a record: changed"}


def test_an_ignored_task_file_that_was_never_there_is_no_alarm(player):
    assert play(player, "rm config/local.env", "dbk", "ignored", ["echo >run.log"]) == {
        "without a record: unchanged"
    }


@pytest.mark.parametrize(
    ("folder", "format", "kept"),
    [("lib", "plain", "committed"), ("docs", "plain", "committed"), ("docs", "dbk", "ignored")],
)
def test_an_old_copy_in_a_folders_place_is_noticed_without_a_record(player, folder, format, kept):
    swap = f"rm -r {folder}; mv ../old/{folder} {folder}; echo >{folder}/run.log"
    assert play(player, "echo a >README.md", format, kept, [swap]) == {"without a record: changed"}


def test_an_old_copy_of_an_ignored_task_files_folder_is_noticed_without_a_record(player):
    swap = "rm -r config; mv ../old/config config; echo >config/run.log"
    counted = play(player, "echo a >config/local.env", "fingerprint", "ignored", [swap])
    assert counted == {"without a record: changed"}


def test_a_commit_that_passes_over_a_staged_version_is_drift(player):
    after = ["git commit -am two"]
    counted = play(player, STAGE_ONE_WRITE_ANOTHER, "plain", "committed", after, seen="when_written")
    assert counted == {"with a record: changed"}


def test_a_record_sees_an_ignored_task_file_that_came_with_its_folder(player):
    swap = "rm -rf config && mv ../old/config config && echo >config/run.log"
    counted = play(player, "rm config/local.env", "dbk", "ignored", [swap], seen="when_written")
    assert "with a record: changed" in counted
