import pytest

from handoff_pickup.handoff.markdown import read_markdown
from handoff_pickup.handoff.parse import parse
from handoff_pickup.handoff.sessions import mark_older_sessions
from handoff_pickup.handoff.tree import Tree


@pytest.mark.parametrize("newest_first", [True, False])
@pytest.mark.parametrize("section", ["### {}", "## {}", "**{}:**"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("2026-12-01", "2026-12-20"),
        ("1 December", "20 December"),
        ("Dec 1, 2026", "Dec 20, 2026"),
        ("12月1日", "12月20日"),
        ("28 Dec", "3 Jan"),
        ("2026-12-20 9:00 am", "2026-12-20 1:30 pm"),
        ("Session 9", "Session 10"),
        ("Handoff\nDate: 2026-12-01", "Handoff\nDate: 2026-12-20"),
    ],
)
def test_only_the_newest_session_gives_steps_and_blockers(old, new, section, newest_first):
    steps, blockers = section.format("Next steps"), section.format("Blockers")
    parts = [
        f"## {old}\n\n{steps}\n- Drop it\n\n{blockers}\n- No key\n\n",
        f"## {new}\n\n{steps}\n- Ship it\n\n",
    ]
    handoff = parse("# Cart\n" + "".join(reversed(parts) if newest_first else parts))
    assert handoff.body.open_steps == ["Ship it"]
    assert handoff.task_state.open_blockers == ()


@pytest.mark.parametrize("level", ["##", "###"])
def test_a_previous_session_is_older(level):
    text = f"# Cart\n## Next steps\n- Ship it\n## Previous session\n{level} Next steps\n- Drop it"
    assert parse(text).body.open_steps == ["Ship it"]


@pytest.mark.parametrize(
    "text",
    [
        "## 2026-12-20\nDid b\n## 2026-12-01\nDid a\n## Next steps\n- Ship it",
        "## Completed\n### 2026-12-01\n- a\n### 2026-12-20\n- b\n## Next steps\n- Ship it",
        "## Plan\n### 2027-01-10\n- [ ] a\n### 2027-02-10\n- [ ] b",
        "## Milestone 1 (10 Jan)\n- [ ] a\n## Milestone 2 (10 Feb)\n- [ ] b",
        "## Next steps (20 Dec)\n- Ship it\n## Completed (21 Dec)\n- a",
        "## Previous session\nDid a\n## Next steps\n- Ship it",
    ],
)
def test_dates_alone_make_no_sessions(text):
    tree = Tree(read_markdown(text, 1))
    mark_older_sessions(tree)
    assert not any(node.is_old for node in tree.nodes)
