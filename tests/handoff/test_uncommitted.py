import pytest

from handoff_pickup.handoff.parse import parse


@pytest.mark.parametrize(
    "text",
    [
        "The changes are uncommitted.",
        "The fix is not yet committed.",
        "It hasn't been committed.",
        "Nothing is committed yet.",
        "No tests yet; two uncommitted files.",
        "Do not discard the uncommitted edits.",
        "修改尚未提交。",
        "## Uncommitted changes\n- `a.py`",
        "**Uncommitted:**\n- `a.py`",
        "| Item | State |\n|---|---|\n| Uncommitted | `a.py` |",
        "---\ngit_commit: 1a2b3c4 (uncommitted edits on top)\n---\nHello",
        '{"uncommitted_files": ["a.py"]}',
        '{"git": {"hasUncommittedChanges": true}}',
    ],
)
def test_says_that_work_is_uncommitted(text):
    assert parse(text).speaks_of_uncommitted_work


@pytest.mark.parametrize(
    "text",
    [
        "Everything is committed.",
        "There are no uncommitted changes.",
        "No staged or uncommitted changes.",
        "**Uncommitted changes:** none",
        "## Uncommitted changes\nNone.",
        "## Uncommitted changes\n\n## Next\n- ship it",
        "- Uncommitted:\n- Branch: main",
        "| Item | State |\n|---|---|\n| Uncommitted | none |",
        "First check for uncommitted changes.",
        "Stash any uncommitted work.",
        "没有未提交的修改。",
        "未提交改动：无",
        '{"uncommitted_files": [], "next_action": "ship it"}',
        '{"git": {"uncommitted_files": [], "has_uncommitted": false}}',
    ],
)
def test_does_not_say_so(text):
    assert not parse(text).speaks_of_uncommitted_work
