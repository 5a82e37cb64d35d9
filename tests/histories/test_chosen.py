"""Short histories that are too rare for the quick share to meet."""

import pytest

from tests.builder import Workspace, tick
from tests.histories.operations import History, Step

STAGE_ONE_WRITE_ANOTHER = "echo one >src/cart.py; git add src/cart.py; echo two >src/cart.py"
# What comes before the handoff, its format and place, and what follows.
ONCE_MISSED = {
    "a reset drops a staged version": (STAGE_ONE_WRITE_ANOTHER, "dbk", "ignored", ["git reset"]),
    "an add drops a staged version": (STAGE_ONE_WRITE_ANOTHER, "dbk", "ignored", ["git add -A"]),
    "a reset hides behind other work": (
        STAGE_ONE_WRITE_ANOTHER,
        "plain",
        "ignored",
        ["git reset; echo >README.md"],
    ),
    "other work is discarded": (
        "echo a >README.md; echo b >top.txt",
        "dbk",
        "ignored",
        ["git restore README.md"],
    ),
    "an untracked file goes": ("mkdir notes; echo >notes/a; echo >top.txt", "dbk", "ignored", ["rm notes/a"]),
    "work beside a committed handoff goes": ("echo a >src/cart.py", "plain", "committed", ["git stash"]),
    "a committed handoff's branch is left": ("", "plain", "committed", ["git checkout -b other"]),
    "it is committed late": (
        "",
        "plain",
        "untracked",
        ["echo a >src/cart.py", "git add -A; git commit -m a"],
    ),
}
# Each kind that leaves no trace, as what comes before the handoff and the two steps after it.
NO_TRACE = {
    "handoff saved again": ("", "echo a >src/cart.py", "touch HANDOFF.md"),
    "staged version dropped": (STAGE_ONE_WRITE_ANOTHER, "git reset -- src/cart.py", "git status"),
}


def play(player, before, format, kept, after, seen="never"):
    steps = tuple(Step(command, is_judged=command == after[-1]) for command in after)
    outcome = player.play(History(1, (before,), format, kept, seen, steps))
    assert not outcome.faults
    return set(outcome.counts) - {"histories", "untouched workspaces"}


@pytest.mark.parametrize("case", ONCE_MISSED)
def test_a_change_that_leaves_a_trace_is_noticed_without_a_record(player, case):
    assert play(player, *ONCE_MISSED[case]) == {"without a record: changed"}


def test_a_second_reset_from_one_commit_is_dated_by_the_reflog(player):
    counted = play(player, "git reset", "plain", "ignored", ["git reset --soft HEAD~"])
    assert counted == {"without a record: changed"}


@pytest.mark.parametrize("kind", NO_TRACE)
def test_a_change_that_leaves_no_trace_needs_a_record(player, kind):
    before, change, last = NO_TRACE[kind]
    history = (before, "plain", "ignored", [change, last])
    assert f"without a record: no trace: {kind}" in play(player, *history)
    assert play(player, *history, seen="when_written") == {"with a record: changed"}


def traces(shop):
    """The content of all but the index, what the index lists, and what is younger than the handoff."""
    written_ns = (shop.path / "HANDOFF.md").stat().st_mtime_ns
    paths = {str(path.relative_to(shop.path)): path for path in [shop.path, *shop.path.rglob("*")]}
    content = {
        name: path.read_bytes() for name, path in paths.items() if path.is_file() and name != ".git/index"
    }
    younger = {name for name, path in paths.items() if path.lstat().st_ctime_ns > written_ns}
    return content, shop.git("ls-files", "--stage"), younger


WRITE = "echo 'Next: go on' >HANDOFF.md"
DETACH = "git checkout -q --detach"
RESET_ONCE = ["git commit -q --allow-empty -m more", "git reset -q"]
RESET_BACK = "git reset -q --soft HEAD~"
STAGE_AND_REMOVE = "echo one >src/new.py; git add src/new.py; rm src/new.py"
COMMIT_TRACKED = "git commit -qa --allow-empty -m other"
COMMIT = "git add -A; git commit -qm handoff"


@pytest.mark.parametrize(
    ("changed", "untouched"),
    [
        ([WRITE, "echo a >src/cart.py", "touch HANDOFF.md"], [WRITE, "echo a >src/cart.py", WRITE]),
        (
            [STAGE_ONE_WRITE_ANOTHER, WRITE, "git reset -q -- src/cart.py"],
            [
                STAGE_ONE_WRITE_ANOTHER,
                "git reset -q -- src/cart.py",
                WRITE,
                "git update-index --force-write-index",
            ],
        ),
        (
            [STAGE_ONE_WRITE_ANOTHER, WRITE, COMMIT],
            [STAGE_ONE_WRITE_ANOTHER, "git reset -q -- src", WRITE, COMMIT],
        ),
        (
            [STAGE_AND_REMOVE, WRITE, COMMIT_TRACKED],
            [STAGE_AND_REMOVE, "git reset -q -- src", WRITE, COMMIT_TRACKED],
        ),
        ([WRITE, DETACH, COMMIT], [DETACH, WRITE, COMMIT]),
        ([*RESET_ONCE, WRITE, RESET_BACK, COMMIT], [*RESET_ONCE, RESET_BACK, WRITE, COMMIT]),
    ],
    ids=[
        "saved again",
        "staged version reset",
        "staged version committed over",
        "staged file left out of a commit",
        "detached in the same second",
        "reset again in the same second",
    ],
)
def test_such_a_change_leaves_the_same_as_a_workspace_that_nobody_touched(
    root, monkeypatch, changed, untouched
):
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):  # all in one second
        monkeypatch.setenv(name, "2026-12-24T09:30:00Z")
    twins = [Workspace.make(root / name) for name in ("changed", "untouched")]
    for shop, commands in zip(twins, (changed, untouched), strict=True):
        # Git stores a file again if it is as new as the index, which would depend on the clock.
        shop.sh("git ls-files -z | xargs -0 touch -t 202001010000; git update-index -q --refresh")
        for command in commands:
            tick()
            shop.sh(command)
    for one, other in zip(*map(traces, twins), strict=True):
        assert one == other


@pytest.mark.parametrize("format", ["dbk", "fingerprint", "plain"])
@pytest.mark.parametrize("kept", ["ignored", "committed"])
def test_a_removed_ignored_task_file_is_noticed_without_a_record(player, format, kept):
    assert play(player, "", format, kept, ["rm config/local.env"]) == {"without a record: changed"}


@pytest.mark.parametrize("seen", ["never", "when_written"])
@pytest.mark.parametrize("path", ["lib/core/a.py", "docs/guide.md"])
def test_an_edit_that_git_overlooked_before_the_handoff_is_part_of_its_state(player, path, seen):
    overlook = f"touch -a {path}; git add {path}; cp -p ../old/{path} {path}"
    counted = play(player, overlook, "fingerprint", "ignored", [f"rm {path}; git checkout {path}"], seen)
    assert {name.partition(": ")[2] for name in counted} == {"changed"}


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
