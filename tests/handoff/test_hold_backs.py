import pytest

from handoff_pickup.handoff.parse import parse

STEPS = "## Next steps\n- Ship it\n"
TICKED = "## Next steps\n- [x] Ship it\n"


def finding_lines(text, code):
    return [finding.line for finding in parse(text).findings if finding.code == code]


@pytest.mark.parametrize(
    "text",
    [
        TICKED,
        TICKED + "## In progress\nNone.\n## Current state\nThe service is live.",
        TICKED + "- Stop point: all done",
        "## Next steps\nNone.",
        "## Next steps\nNothing left to do. Ideas for the future:\n- Add a cache",
        "## Next steps\nNo further work needed.\n## Future work\n- Add a cache",
        "## Status\nAll tasks are done.",
        "# Handoff\n**Status:** Complete",
        "## 下一步\n全部完成。",
    ],
)
def test_a_finished_task(text):
    assert parse(text).task_state.is_finished


@pytest.mark.parametrize(
    "text",
    [
        STEPS + "## Pending\nNone.",
        TICKED + "- Stop point: in the middle of cart.py",
        TICKED + "## In progress\nThe export",
        TICKED + "## Status\nTwo tests are still failing.",
        TICKED + "## Notes\n- [ ] Tell support",
        TICKED + "## Requirements\n| What | Status |\n|-|-|\n| Export | todo |",
        "---\nstatus: complete\n---\n## Goal\nShip it",
        '{"status": "complete", "goal": "Ship it"}',
        "## Next steps\nAll tasks done, but the deploy still waits.",
        "## Next steps\nNone yet.",
        "## Status\nPhase 1 complete.",
        TICKED + "\nNow deploy it.",
        "## Next steps\nAll tasks complete.\n1. Open the PR",
        "## Deferred\nNone.",
    ],
)
def test_a_task_that_is_not_finished(text):
    assert not parse(text).task_state.is_finished


@pytest.mark.parametrize(
    "text",
    [
        "## Blockers\nWaiting for sign-off. Do not continue.",
        "## Blockers\n- No access to the staging database",
        "## Blockers\n- Nothing works until the key arrives",
        "## Blockers\n- Not resolved yet",
        "## Blockers\n- Port 5432 is closed.",
        "## Blockers\n- None of the tests run",
        "## Blockers\n- Cannot deploy until the outage is resolved.",
        "## Blockers\n### API key\nOps has not sent it.",
        "## Blockers / Open questions\n- Which port?\n- The key is missing",
        "## Notes\n**Blocked by:** the review",
        "## Notes\nStatus: blocked",
        "## Status\nBlocked on the review.",
        "## 阻塞\n- 没有测试库的权限",
    ],
)
def test_an_open_blocker(text):
    assert len(parse(STEPS + text).task_state.open_blockers) == 1


def test_blockers_in_a_data_file():
    text = '{"next_steps": ["Ship"], "blockers": ["No key", {"name": "DNS", "status": "resolved"}]}'
    assert parse(text).task_state.open_blockers == ("No key",)


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"## Blockers\n{entry}"
            for entry in (
                *("None", "_None currently._", "No current blockers", "There are no blockers", "暂无"),
                *("None, but CI is slow", "We are no longer blocked", "- [x] The key", "- ~~The key~~"),
                *("- The key (resolved)", "- RESOLVED: the key", "### Resolved\n- The key"),
            )
        ),
        "## Notes\nBlocked: no",
        "## Non-blocking issues\n- Slow CI",
        "## Resolved blockers\n- The key",
        "## Potential blockers\n- The key",
        "## Risks\n- Slow CI\n## Open questions\n- The port",
        "## Blockers / Open questions\n- Which port?\n- Risk: slow CI",
        "## Blockers / Risks\n- Decide on the port\n- `npm` may be missing",
        "## Blockers/Concerns\n- Generation is slow on a CPU",
        "## Blocked users page\n- It has a table",
    ],
)
def test_what_is_no_open_blocker(text):
    assert parse(STEPS + text).task_state.open_blockers == ()


@pytest.mark.parametrize(
    ("step", "done"),
    [
        *((step, True) for step in ("Fill (DONE)", "[DONE] Fill", "DONE: Fill", "Fill — done", "Fill ✅")),
        *((step, True) for step in ("Fill (completed)", "Fill (done in 1a2b3c4)", "回填（已完成）")),
        ("Fill ✅ DONE — 1a2b3c4", True),
        *((step, False) for step in ("Mark the ticket as done", "Fill (not done)", "Fill (partly done)")),
        *((step, False) for step in ("Fill (done when CI passes)", "Check that the badge shows ✅")),
    ],
)
def test_a_done_mark_in_a_steps_text(step, done):
    for layout in (f"- {step}", f"| Step | Owner |\n|-|-|\n| {step} | Kim |"):
        assert [each.done for each in parse(f"## Next steps\n{layout}").body.next_steps] == [done]


@pytest.mark.parametrize(
    "heading", ["Start-up checklist", "First steps at session start", "Resume checklist"]
)
def test_a_start_up_checklist_follows_the_actions(heading):
    text = f"## {heading}\n- [ ] Read the README\n## Exact next actions\n1. Ship it"
    assert parse(text).body.open_steps[0] == "Ship it"


CONFLICT = "<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> topic\n"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (STEPS + CONFLICT, [3]),
        (f"---\ntask: x\n{CONFLICT}---\n{STEPS}", [3]),
        (f'{{\n"goal": "x",\n{CONFLICT}}}', [3]),
        (f"{STEPS}```\n{CONFLICT}```", []),
        (f"Handoff\n=======\n{STEPS}\n>>>>>>> she wrote this", []),
    ],
)
def test_conflict_markers(text, lines):
    assert finding_lines(text, "conflict_markers") == lines


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (f"# Handoff\nSUPERSEDED, do not resume\n{STEPS}", [2]),
        (f"> **Obsolete** - see new.md\n\n{STEPS}", [1]),
        (f"# Cart (superseded)\n{STEPS}", [1]),
        (f"# Cart\nStatus: superseded\n{STEPS}", [2]),
        (f"---\nsuperseded_by: new.md\n---\n{STEPS}", [2]),
        (f"# 交接\n已作废\n{STEPS}", [2]),
        (f"{STEPS}## Notes\nThis handoff is superseded.", [4]),
        (f"# Cart\nThis supersedes the old plan.\n\nSupersedes: old.md\n{STEPS}", []),
        (f"# Cart\nSuperseded by: none\n{STEPS}", []),
        (f"# Deprecated API removal\n{STEPS}", []),
        (f"{STEPS}## Old plan\nSUPERSEDED", []),
        (f"{STEPS}## Notes\nAsk if this handoff is outdated.", []),
    ],
)
def test_a_banner_that_retires_the_handoff(text, lines):
    assert finding_lines(text, "superseded") == lines
