"""The reader fails closed: only evidence of work for an agent lets a handoff through."""

import json
import re

import pytest

from handoff_pickup.handoff import lexicon
from handoff_pickup.handoff.model import RecordedGit
from handoff_pickup.handoff.parse import parse
from handoff_pickup.handoff.writing import TEMPLATE
from tests.builder import SAMPLES, tick
from tests.server import pickup

DBK = (SAMPLES / "261222-2140-retry-webhooks.md").read_text()
GOAL = "# Cart\n## Goal\nMake the total match the invoice.\n"
STEPS = "## Next steps\n- Round each line in `src/cart.py`\n"


def state(text):
    found = parse(text).task_state
    reasons = {"finished": found.is_finished, "blocked": found.open_blockers, "unclear": found.is_unclear}
    return " and ".join(name for name, holds in reasons.items() if holds) or "open"


def dbk_with(steps):
    return re.sub(r"(?s)(## Next Steps\n).*?(\n## )", lambda match: f"{match[1]}{steps}\n{match[2]}", DBK)


def as_the_steps(text):
    """The text as a paragraph and as an item, in a plain handoff and in a snapshot."""
    for entry in (text, f"- {text}"):
        yield from (f"{GOAL}## Next steps\n{entry}\n", dbk_with(entry))


@pytest.mark.parametrize(
    "text",
    [
        *("Cancelled by the user; do not resume.", "Done!", "Stop point: none, all work is done"),
        *("Everything is done.", "已全部完成", "任务已取消，请勿继续。", "**ABANDONED**", "Do not resume."),
        *("This task was dropped.", "No longer needed.", "Nothing left to do 🎉", "全部任務均已完成", "N/A"),
        *("All remaining tasks are complete.", "Shipped and closed.", "Won't fix."),
    ],
)
def test_the_end_of_the_work_is_no_step(text):
    for handoff in as_the_steps(text):
        assert (state(handoff), parse(handoff).body.open_steps) == ("finished", []), handoff


@pytest.mark.parametrize("text", ["Done!", "Cancelled by the user; do not resume.", "已全部完成"])
def test_a_checkbox_and_a_stop_point_do_not_reopen_it(text):
    assert state(dbk_with(f"- Stop point: `bot/deliver.ts:31`\n- [ ] {text}")) == "finished"


@pytest.mark.parametrize(
    "text",
    [
        *("We're good here.", "That's a wrap!", "This has been put on ice.", "Mothballed after the reorg."),
        *("Superseded by the new billing design.", "It went out on Friday.", "The owner lost interest."),
        *("Nobody should pick this up.", "Kim is taking it from here.", "Handed to another team.", "TBD"),
        *("<the first thing to do next>", "...", "See you around", "已转交给其他团队。"),
    ],
)
def test_an_unforeseen_wording_is_never_a_reason_to_start(text):
    assert state(f"{GOAL}## Next steps\n{text}\n") == state(dbk_with(text)) == "unclear"


@pytest.mark.parametrize("text", ["We're good here.", "Mothballed", "The job is over.", "已转交给其他团队"])
def test_in_a_plain_handoff_an_item_that_only_reports_is_no_work(text):
    assert state(f"{GOAL}## Next steps\n- {text}\n") == "unclear"


@pytest.mark.parametrize(
    "text",
    [
        *("Status: awaiting approval from the owner", "**Status:** On hold", "Status: ready for review"),
        *("状态：等待审批", "Status: needs user input", "Do not continue until Kim has answered."),
        *("## Pending approval\n- The migration", "## Needs your decision\n- Which currency?"),
        *("## Roadblocks\n- No test account", "## Waiting on\n- The vendor's key", "## 待用户确认\n- 方案"),
        "## Pending approval",
        "## Needs your decision\n### Steps\n1. Drop the old table",
    ],
)
def test_what_waits_is_blocked_and_the_summary_says_by_what(text):
    handoff = parse(f"# Cart\n{text}\n\n{STEPS}")
    assert (state(handoff.text), bool(handoff.body.blockers)) == ("blocked", True)


@pytest.mark.parametrize("heading", ["# Cart", "## Goal", "## Current state", "## Next steps", "## Notes"])
def test_a_status_that_waits_counts_in_any_section(heading):
    assert state(f"{heading}\nStatus: awaiting approval from the owner\n\n{STEPS}") == "blocked"
    assert state(dbk_with("Status: awaiting approval from the owner\n- [ ] Ship it")) == "blocked"


def test_a_steps_own_status_is_not_the_tasks():
    assert state(STEPS + "  - Status: green\n### 2. Export\nStatus: abandoned") == "open"


@pytest.mark.parametrize(
    "step",
    [
        *("Wait for CI", "Get approval from the owner", "Deploy after approval", "User: sign the form"),
        *("[BLOCKED] Deploy", "The user must rotate the key", "等待用户确认", "Deploy (waiting for the key)"),
    ],
)
def test_only_the_first_open_step_can_make_the_task_wait(step):
    assert state(f"## Next steps\n- [x] Build it\n- [ ] {step}\n- [ ] Tidy up") == "blocked"
    assert state(f"## Next steps\n- [ ] Build it\n- [ ] {step}") == "open"


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *(
            (each, "open")
            for each in ("in progress", "in_progress", "🚧 WIP", "paused", "进行中", "60% done")
        ),
        *((each, "open") for each in ("Phase 2 complete", "Ready to implement", "3 of 5 tasks done")),
        *((each, "unclear") for each in ("on ice", "green", "DRAFT", "with legal", "замороженный", "v2")),
        *((each, "finished") for each in ("cancelled", "Abandoned (see the issue)", "已取消")),
        *((each, "finished and unclear") for each in ("Done", "✅ Finished")),
    ],
)
@pytest.mark.parametrize(
    "layout",
    ["Status: {}\n", "---\nstatus: {}\n---\n", "## Status\n{}\n", "| a | b |\n|-|-|\n| Status | {} |\n"],
)
def test_a_stated_status_must_be_known_to_mean_in_progress(layout, status, expected):
    assert state(f"{layout.format(status)}\n{STEPS}") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GOAL, "unclear"),
        (GOAL + "## Roadmap\n- Rewrite it in Rust", "unclear"),
        (GOAL + "## Next steps\n- Optional: add a cache", "unclear"),
        (GOAL + "## How to resume\n1. Read `CLAUDE.md`\n2. Run `git status`", "unclear"),
        (GOAL + "## Next steps\n```\nmake\n```", "unclear"),
        (GOAL + "## Next steps\n1. Nothing queued. Kim has candidates.\n2. Keep the docs fresh", "unclear"),
        (GOAL + "Stop point: dropped the cache layer\n" + STEPS, "open"),
        (GOAL + "## Blockers\n- None known for this path\n" + STEPS, "open"),
        (GOAL + "## Next: build the export\nIt takes a day.", "open"),
        (GOAL + "Stop point: after the merge", "unclear"),
        (GOAL + "Stop point: `src/cart.py:88`, half done", "open"),
        (GOAL + "## In progress\nThe export is still failing.", "open"),
        (GOAL + "Next: the export", "open"),
        (GOAL + "## Next steps\nRound each line.", "open"),
        (GOAL + "## Next steps\n| # | Task |\n|-|-|\n| 1 | The export |", "open"),
        ("---\nstatus: complete\n---\n" + STEPS, "open"),
        ("# What's next\n## 1. Build the wiki\nText.\n## 2. Add search", "open"),
        (GOAL + "## Next steps\n- Cancelled: the cache\n- Round each line", "open"),
        (GOAL + "## Next steps\n- Cancel the order when it expires\n- Dropped packets need a retry", "open"),
    ],
)
def test_proceeding_needs_an_open_step(text, expected):
    assert state(text) == expected


@pytest.mark.parametrize(
    "step",
    [
        "- [ ] x",
        "- [ ] Optional: add a cache",
        "- Updated docs",
        "1. Read `AGENTS.md`",
        "Round it.",
        "- 折扣分摊",
    ],
)
@pytest.mark.parametrize("status", ["", "Status: green\n\n"])
def test_a_snapshot_with_an_open_step_is_never_unclear(step, status):
    assert state(dbk_with(step).replace("## Goal", f"{status}## Goal")) == "open"


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *(
            (each, "todo")
            for each in ("abandoned", "bypassed", "not done", "0 of 9 pass", "未完成", "unknown")
        ),
        *((each, "in_progress") for each in ("2 of 9 pass", "3/4 done", "half done")),
        *((each, "done") for each in ("9 of 9 pass", "Passed", "done (1a2b3c4)", "已完成")),
    ],
)
def test_a_requirement_is_done_only_if_it_says_so(status, expected):
    table = f"## Requirements\n| What | Status |\n|-|-|\n| Export | {status} |"
    assert parse(table).body.requirements[0].status == expected


@pytest.mark.parametrize(("blocking", "blockers"), [(True, ("Create the account",)), (False, ())])
def test_a_persons_pending_action_blocks_by_its_own_words(blocking, blockers):
    pending = [{"action": "Create the account", "blocking": blocking}]
    text = json.dumps({"next_action": "Add the form", "human_actions_pending": pending})
    assert parse(text).task_state.open_blockers == blockers


@pytest.mark.parametrize(
    ("answer", "dirty"), [("no", False), ("None", False), ("yes", True), ("`a.py`", None)]
)
def test_the_answer_to_whether_work_is_uncommitted(answer, dirty):
    text = f"Branch: main\nCommit: 1a2b3c4\nUncommitted changes: {answer}\n{STEPS}"
    assert parse(text).metadata.git == RecordedGit("main", "1a2b3c4", dirty)


def test_each_word_has_one_meaning():
    listed = [
        word for languages in lexicon._WORDS.values() for words in languages for word in words.split(", ")
    ]
    assert len(listed) == len(set(listed))


def test_an_unclear_task_needs_a_confirmation_and_passes_a_check(shop, ask):
    tick()
    shop.write("HANDOFF.md", GOAL + "## Next steps\nWe're good here.\n")
    verdict = ask(handoff="auto")
    assert (verdict["decision"], verdict["reasons"]) == ("confirm", ["task_unclear"])
    checked = pickup("check", "--handoff", "auto", cwd=shop.path)
    assert (checked.returncode, "task_unclear" in checked.stdout) == (0, True)


def test_the_filled_in_template_is_a_plain_handoff_outside_the_handoff_folder(shop, ask):
    assert state(TEMPLATE) == "unclear"
    shop.write("HANDOFF.md", re.sub("<[^<>]+>", "src/cart.py", TEMPLATE))
    shop.commit()
    verdict = ask(handoff="auto")
    assert (verdict["handoff"]["format"], verdict["validation"]["findings"]) == ("other", [])
    assert pickup("check", "--handoff", "auto", cwd=shop.path).returncode == 0


def test_a_rule_against_starting_a_later_part_does_not_drop_the_task():
    assert state(f"{GOAL}**Do not start Phase 2+**\n{STEPS}") == "open"


def test_a_bare_identifier_is_no_evidence_of_work():
    assert state(f"{GOAL}## Next state\n- `goal_reached`\n") == "unclear"


def test_a_heading_over_numbered_steps_or_a_finished_list_is_no_step_itself():
    steps = "## To do\n### Priority 1:\n- [x] Add the key\n### Must fix first\n#### 1. Round each line\n"
    assert parse(GOAL + steps).body.open_steps == ["Round each line"]
