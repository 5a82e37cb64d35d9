"""The brief: short, true, and never in the handoff's power."""

import re
from dataclasses import replace

import pytest

from handoff_pickup.handoff.commands import Check, find_check
from handoff_pickup.handoff.model import Finding, Inherited, TaskState, Validation
from handoff_pickup.handoff.parse import parse
from handoff_pickup.verdict.brief import excerpt, opening, write_brief
from handoff_pickup.verdict.decision import judge
from handoff_pickup.verdict.facts import Facts, Observation
from handoff_pickup.verdict.model import DispatchState, Options
from handoff_pickup.verdict.task_paths import TaskPaths
from tests.builder import tick
from tests.cli.running import run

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
        ('Rename "total" to “sum”', "Rename total to sum"),
        ("Use a cache, e.g. Redis. Then stop.", "Use a cache, e.g. Redis"),
        ("Run `git add . && make`! Now.", "Run `git add . && make`"),
        ("Edit pkg/__init__.py, src/**/*.ts and `**a**`", "Edit pkg/__init__.py, src/**/*.ts and `**a**`"),
        ("~~Drop `old`~~ Keep `new`", "Keep `new`"),
        ("修复合计。然后发布。", "修复合计"),
        ("word " * 18 + "`a b c d e f g h i j k l m n o p q r s t u v`", "word " * 17 + "word…"),
        ("字" * 45 + "，见 docs/很长很长很长很长很长的设计文档.md", "字" * 45 + "…"),
        ("Read src/" + "deep/" * 25 + "a.py first", "Read src/" + "deep/" * 25 + "a.py…"),
    ],
)
def test_an_excerpt_is_plain_and_cut_between_words(text, words):
    assert excerpt(text) == words


def test_a_goal_of_many_blocks_gives_its_opening():
    assert (
        opening("Make the total match the invoice\nCriteria\n- exact") == "Make the total match the invoice"
    )
    assert opening("Why\nShip the cart") == "Why: Ship the cart"
    assert opening("Two things:\n- ship\n- test") == "Two things: ship"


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


def test_what_is_missing_is_not_mentioned():
    assert sentences(brief_of("# Session Handoff\n" + STEPS))[1:] == [
        "Next: “Run the migration”",
        "Confirm to start",
    ]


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
    assert "Blocker: “No sign-off”; constraint (1 of 2): “Never push”; next: “Run the migration”. " in brief


def test_an_inherited_constraint_says_where_it_is_from():
    brief = brief_of(STEPS, inherited=(Inherited("constraint", "Never push", "a.md"),))
    assert "An earlier snapshot's constraint: “Never push”; next: " in brief


@pytest.mark.parametrize(
    ("cause", "english", "chinese"),
    [
        ({"state": TaskState(True)}, "finished, so archive it", "已完成，请将其归档"),
        ({"state": TaskState(False, ("a",))}, "blocked, so clear", "受阻，请先解除"),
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


def test_an_inferred_state_says_so(shop):
    def brief():
        return run("brief", "--handoff", "auto", cwd=shop.path).stdout

    tick()
    shop.write("HANDOFF.md", "## Next steps\n- Edit `src/cart.py`\n")
    assert "(state inferred from the reflog)" in brief()
    shop.write("HANDOFF.md", "## Next steps\n- Edit `src/money.py`\n")
    shop.commit()
    assert "Git is as `HANDOFF.md` left it (state inferred from its last commit)" in brief()
    shop.commit("later", "src/money.py")
    assert "(state inferred from its last commit), the workspace has changed since the handoff: " in brief()


def test_uncommitted_files_are_counted(shop, ask):
    shop.sh("echo x > src/cart.py; echo x > notes.txt")
    tick()
    shop.hand_off()
    assert ", with 2 uncommitted files. " in ask()["summary"]["brief"]


def test_of_long_paths_only_the_first_is_named(shop, ask):
    shop.hand_off()
    shop.commit("more", *(f"docs/a/rather/long/way/down/{name}.md" for name in "abcd"))
    assert "changed `docs/a/rather/long/way/down/a.md` and 3 more" in ask()["summary"]["brief"]
