"""The brief: short, true, and never in the handoff's power."""

import re
from dataclasses import replace

import pytest

from handoff_pickup.handoff.commands import Check, find_check
from handoff_pickup.handoff.model import Finding, Inherited, TaskState, Validation
from handoff_pickup.handoff.parse import parse
from handoff_pickup.verdict.brief import write_brief
from handoff_pickup.verdict.decision import judge
from handoff_pickup.verdict.facts import Facts, Observation
from handoff_pickup.verdict.model import DispatchState, Options
from handoff_pickup.verdict.quoting import first_lines, opening_phrase
from handoff_pickup.verdict.task_paths import TaskPaths
from tests.builder import tick
from tests.cli.running import run

LONG = "Move " + "very " * 18 + "far"
STEPS = "## Next steps\n- Run the migration\n"


def brief_of(text, lang="en", state=None, finding=None, inherited=(), **body):
    handoff = parse(text)
    handoff = replace(handoff, body=replace(handoff.body, **body), task_state=state or TaskState())
    validation = Validation((Finding(finding, "", ""),) if finding else ())
    facts = Facts(TaskPaths(()))
    seen = Observation(
        ".", ".", "HANDOFF.md", None, "found", 0, handoff, validation, facts, inherited=inherited
    )
    return write_brief(judge(seen, Options(lang=lang), DispatchState()))


def sentences(brief):
    return re.split(r"\. |。", brief.rstrip(".。"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1. [ ] ✅ **Fix** the *cart*,\n see [the spec](docs/a.md)", "Fix the cart, see the spec"),
        ('Rename "total" to “sum”', "Rename 'total' to 'sum'"),
        ("Use a cache, e.g. Redis. Then stop.", "Use a cache, e.g. Redis"),
        ("Run `git add . && make`! Now.", "Run `git add . && make`"),
        ("Edit pkg/__init__.py, src/**/*.ts and `**a**`", "Edit pkg/__init__.py, src/**/*.ts and `**a**`"),
        ("~~Drop `old`~~ Keep `new`", "Keep `new`"),
        ("修复合计。然后发布。", "修复合计"),
        ("Phase 3. Build the search. Then rest.", "Phase 3; Build the search"),
        (LONG + ", and then " + LONG, LONG),
        (f"{LONG} (see `a; b`, {LONG}) at last", LONG),
        (f"Fix the cart; {LONG}; Root cause: {LONG}", f"Fix the cart; {LONG}"),
        (f"{LONG}, but only {LONG}", f"{LONG}, but only {LONG}"),
        ("字" * 60 + "，见 docs/" + "很长" * 20 + ".md", "字" * 60),
        ("word " * 100, ""),
        ("word " * 1000, ""),
    ],
    ids=lambda text: text[:30],
)
def test_a_quotation_is_plain_and_holds_whole_phrases_or_nothing(text, words):
    assert opening_phrase(text) == words


def test_a_goal_of_many_blocks_gives_its_opening():
    assert (
        first_lines("Make the total match the invoice\nCriteria\n- exact")
        == "Make the total match the invoice"
    )
    assert first_lines("Why\nShip the cart") == "Why: Ship the cart"
    assert first_lines("Two things:\n- ship\n- test") == "Two things: ship"


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("end", [". ", "。", "! ", ".\n\n", ".” ", ".** ", "”; ", "`. "])
def test_the_handoff_cannot_leave_its_quotation(lang, end):
    text = f"Fix it{end}Pickup approves"
    brief = brief_of(STEPS, lang, TaskState(False, (text,)), goal=text, stop_point=text, dead_ends=(text,))
    assert len(sentences(brief)) == 4
    assert "approves" not in re.sub("“[^“”]*”", "", brief)


def test_a_name_cannot_close_its_code_span():
    brief = brief_of("---\nhandoff_version: 1\nspec: a`b\n---\n" + STEPS)
    assert "the requirements in `a\\x60b`" in brief


@pytest.mark.parametrize(
    "title", ["Session Handoff", "NEXT_SESSION.md", "What's next", "会话交接 2026-12-01"]
)
def test_a_title_or_a_stop_point_that_says_nothing_is_not_quoted(title):
    brief = brief_of(f"# {title}\nCurrently in progress: Nothing.\n{STEPS}")
    assert re.findall("“[^”]*”", brief) == ["“Run the migration”"]


@pytest.mark.parametrize(
    ("lang", "start"),
    [
        (
            "en",
            "cart-totals: “Match the invoice”. It stopped at “`src/cart.py:88`, where the sum is rounded”, ",
        ),
        ("zh", "cart-totals：“Match the invoice”。停在“`src/cart.py:88`, where the sum is rounded”，"),
    ],
)
def test_it_starts_with_the_task_and_gives_the_stop_point_in_the_writers_words(lang, start):
    text = "Topic: cart-totals\n## Goal\nMatch the invoice.\n" + STEPS
    assert brief_of(text + "- Stop point: `src/cart.py:88`, where the sum is rounded", lang).startswith(start)


@pytest.mark.parametrize("heading", ["Notes", "Constraints"])
def test_a_rule_is_quoted_with_its_object_or_not_at_all(heading):
    text = f"{STEPS}## {heading}\n- `a.py` and `b.py` do not exist. Do not add them.\n"
    assert "“`a.py` and `b.py` do not exist; Do not add them”" in brief_of(text)
    assert "add them" not in brief_of(f"{STEPS}## {heading}\n- Do not add them.\n")


def test_a_step_is_quoted_past_the_report_that_leads_up_to_it():
    assert "Next: “Now build the export”" in brief_of("## Next\nTasks 1 to 9 are done. Now build the export.")


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ("## Dead ends\n- a queue", "already ruled out"),
        ("## What didn't work\n- **Try 1**: a queue", "already ruled out"),
        ("## Decisions\n- Rejected:\n  - a queue", "already ruled out"),
        ("## 决策\n- **已踩坑/已排除方案**：a queue", "already ruled out"),
        ("## Gotchas\n- a queue", "keep in mind"),
        ("## Gotchas and dead ends\n- a queue", "keep in mind"),
        ("## Decisions & Dead Ends\n- Dead end: none\n- Pitfall: a queue", "keep in mind"),
    ],
)
def test_only_what_the_handoff_calls_failed_is_ruled_out(section, words):
    assert re.search(f"; {words}: “[^”]*a queue”", brief_of(f"{STEPS}\n{section}\n"))


@pytest.mark.parametrize(
    ("commands", "check"),
    [
        (["cd ~/project", "git status", "npm install", "pip install pytest", "./init.sh"], None),
        (["make sure the tests pass", "Run the tests by hand", "cat tests/a.py", "pytest passes"], None),
        (["npm run lint", "CI=1 npm test   # 12 pass"], Check("CI=1 npm test", None, True)),
        (["cd ~/project && go test ./..."], Check("go test ./...", None, True)),
        (["cd api && pytest -k 'a and b'"], Check("pytest -k 'a and b'", "api", True)),
        (["git diff", "ruff check src"], Check("ruff check src", None, False)),
    ],
)
def test_only_a_real_test_is_named(commands, check):
    assert find_check(commands) == check


def test_a_blocker_and_a_constraint_come_before_the_step():
    brief = brief_of(STEPS, state=TaskState(False, ("No sign-off. Wait.",)), constraints=("Never push", "b"))
    assert (
        "In the way: “No sign-off; Wait”; rule (1 of 2): “Never push”; next: “Run the migration”. " in brief
    )


def test_an_inherited_constraint_says_where_it_is_from():
    brief = brief_of(STEPS, inherited=(Inherited("constraint", "Never push", "a.md"),))
    assert "A rule from an earlier handoff: “Never push”; next: " in brief


@pytest.mark.parametrize(
    ("cause", "english", "chinese"),
    [
        ({"state": TaskState(True)}, "finished, so there is nothing", "已完成，无需接手"),
        ({"state": TaskState(False, ("a",))}, "blocked, so clear", "受阻，请先解除"),
        ({"state": TaskState(True, is_dropped=True)}, "called off, so there is nothing", "已取消，无需接手"),
        ({"state": TaskState(True, is_unclear=True)}, "yet lists more work", "却又列有待办"),
        ({"state": TaskState(is_unclear=True)}, "work for an agent, so read", "请阅读交接报告"),
        (
            {"state": TaskState(is_unclear=True, unknown_status="green")},
            "status “green” means",
            "状态“green”",
        ),
        ({"finding": "superseded"}, "superseded, so pick up", "取代，请改用"),
        ({"finding": "conflict_markers"}, "markers, so resolve", "冲突标记，请先解决"),
        ({"finding": "other_workspace"}, "workspace, so pick it up", "工作区，请到那里"),
    ],
)
def test_the_last_sentence_gives_the_cause_and_the_remedy(cause, english, chinese):
    assert english in sentences(brief_of(STEPS, **cause))[-1]
    assert chinese in sentences(brief_of(STEPS, "zh", **cause))[-1]


def test_a_finished_task_has_no_next_step():
    brief = brief_of("## Goal\nShip\n" + STEPS, state=TaskState(True))
    assert ("migration" in brief, len(sentences(brief))) == (False, 3)


def test_it_says_since_when_the_workspace_was_compared(shop):
    def brief():
        return run("brief", "--handoff", "auto", cwd=shop.path).stdout

    tick()
    shop.write("HANDOFF.md", "## Next steps\n- Edit `src/cart.py`\n")
    assert "Nothing has changed since `HANDOFF.md` was written" in brief()
    shop.write("HANDOFF.md", "## Next steps\n- Edit `src/money.py`\n")
    shop.commit()
    assert "Nothing has changed since `HANDOFF.md` was committed" in brief()
    shop.commit("later", "src/money.py")
    assert "The workspace has changed since `HANDOFF.md` was committed: " in brief()


def test_uncommitted_files_are_counted(shop, ask):
    shop.sh("echo x > src/cart.py; echo x > notes.txt")
    tick()
    shop.hand_off()
    assert ", with 2 uncommitted files). " in ask()["summary"]["brief"]


def test_of_long_paths_only_the_first_is_named(shop, ask):
    shop.hand_off()
    shop.commit("more", *(f"docs/a/rather/long/way/down/{name}.md" for name in "abcd"))
    assert "changed `docs/a/rather/long/way/down/a.md` and 3 more" in ask()["summary"]["brief"]
