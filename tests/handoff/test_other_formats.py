"""Other tools' handoffs: their steps are found, and no Git fact is guessed."""

import pytest

from handoff_pickup.handoff.model import RecordedGit, Step, WorkingFile
from handoff_pickup.handoff.parse import parse

FRONTMATTER = """\
---
date: 2026-03-04T10:00:00+01:00
git_commit: 0123456 (plus local edits)
git_branch: fix/invoice-rounding
topic: "Invoice rounding"
---

# Handoff: Invoice rounding

## Task(s)
Round each invoice line on its own.

- Next: see the list below

## Critical References
- `billing/invoice.py:40-52` - where lines are summed

### What Failed
- Rounding only the total

## Action Items & Next Steps
1. [x] Write a failing test
2. [ ] Round in `line_total`

## Other Notes
- Last commit: `fedcba9`
"""

SECTIONED = """\
# Handoff: Tide tables

## Session Metadata
- Created: 2026-03-04 10:00:00
- Project: /srv/tides
- Branch: tide-tables

### Recent Commits (for context)
- 1a2b3c4 Parse the station list
- 5d6e7f8 Add the station model

## Work Completed

### Files Modified

| File | Changes |
| --- | --- |
| `tides/stations.py` | New parser |

## Pending Work

### Deferred Items
- Moon phases

### Immediate Next Steps
1. Draw the chart

### Blockers/Open Questions
- [ ] Which datum do we show?
"""

TAGGED = """\
<current_state>
The importer reads both feeds. HEAD `1a2b3c4` on `importer`, pushed.
</current_state>

<work_completed>
## 1. The feed reader
- **Commit:** `5d6e7f8`
</work_completed>

<work_remaining>
## Urgent

### 1. Skip duplicate rows
They arrive twice after a retry.

### 2. Verify the totals
Compare them with last month's.
</work_remaining>

<blockers>
None.
</blockers>

<next_action>Open `importer/rows.py`</next_action>
"""

TRADITIONAL = """\
# 交接文件

> **目前分支**：`fix/匯出`（尚未合併）
> **最新 commit**：`1a2b3c4` 修正編碼

## 一、已完成 / 下一步

**已完成（都在 `fix/匯出` 上）：**
- 修正編碼

**下一步**：補上測試，依序是：
- 空檔案

## 二、踩過的坑
- 不能用 Big5
"""


def git(text):
    recorded = parse(text).metadata.git or RecordedGit()
    return recorded.branch, recorded.head


def steps(text):
    return parse(f"# Handoff\n\n{text}").body.open_steps


def test_frontmatter_outranks_the_body():
    handoff = parse(FRONTMATTER)
    assert (handoff.format, handoff.mode, handoff.title) == ("other", "structured", "Invoice rounding")
    assert handoff.metadata.git == RecordedGit("fix/invoice-rounding", "0123456")
    assert handoff.body.goal == "Round each invoice line on its own."
    assert handoff.body.working_set == (WorkingFile("billing/invoice.py", "where lines are summed"),)
    assert handoff.body.dead_ends == ("Rounding only the total",)
    assert handoff.body.next_steps == (
        Step("Write a failing test", done=True),
        Step("Round in `line_total`"),
        Step("see the list below"),
    )


def test_metadata_bullets_and_tables():
    handoff = parse(SECTIONED)
    assert handoff.metadata.git == RecordedGit("tide-tables")
    assert handoff.metadata.workspace == "/srv/tides"
    assert handoff.body.working_set == (WorkingFile("tides/stations.py", "New parser"),)
    assert handoff.body.open_steps == ["Draw the chart", "Moon phases"]
    assert handoff.body.blockers == ("Which datum do we show?",)


def test_tags():
    handoff = parse(TAGGED)
    assert handoff.metadata.git == RecordedGit("importer", "1a2b3c4")
    assert handoff.body.open_steps == ["Open `importer/rows.py`", "Skip duplicate rows", "Verify the totals"]
    assert handoff.body.blockers == ()


def test_traditional_chinese():
    handoff = parse(TRADITIONAL)
    assert handoff.metadata.git == RecordedGit("fix/匯出", "1a2b3c4")
    assert handoff.body.completed == ("修正編碼",)
    assert handoff.body.open_steps == ["補上測試，依序是：", "空檔案"]
    assert handoff.body.dead_ends == ("不能用 Big5",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "## Dead ends\n### 1. Redis\n- slow\n- costly\n### Polling\nMisses edits",
            ["Redis: slow; costly", "Polling: Misses edits"],
        ),
        ("## What failed\n### Approach 1: Redis\n- slow", ["Approach 1: Redis: slow"]),
        ("## Decisions\n### Rejected: Redis\n- slow", ["Rejected: Redis: slow"]),
        ("## Decisions\n### Dead ends\n- Redis\n- Polling", ["Redis", "Polling"]),
        ("## Decisions\n### Storage\n- Decision: SQLite\n- Dead end: Redis", ["Redis"]),
    ],
)
def test_a_dead_end_keeps_the_heading_that_names_it(text, expected):
    assert list(parse(f"# Handoff\n\n{text}\n").body.dead_ends) == expected


def test_with_no_section_recognised_it_is_plain_text():
    handoff = parse("# Handoff\n\n## Weather\nIt rained while we merged 1a2b3c4 into main.\n")
    assert (handoff.mode, handoff.metadata.git, handoff.body.next_steps) == ("plain_text", None, ())


@pytest.mark.parametrize(
    "heading",
    [
        "What's next",
        "▶ NEXT — the chart",
        "4. Suggested next steps for you",
        "Open / next",
        "Remaining work",
        "Not yet built",
        "TODO",
        "How to resume",
        "Roadmap",
        "Needs Maria",
        "Resume",
        "五、下一步（按优先级）",
        "待辦事項",
        "馬上要做的事",
        "遺留項目",
        "接手後第一步",
        "後續開發計畫",
    ],
)
def test_headings_over_steps(heading):
    assert steps(f"## {heading}\n- one\n- two\n\n## Layout\n- three") == ["one", "two"]


@pytest.mark.parametrize("heading", ["Next.js setup", "What to do if it hangs", "Known issues", "遗留问题"])
def test_headings_over_no_steps(heading):
    assert steps(f"## {heading}\n- one") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Key files:\n`a.py`\nNext step: ship it", ["ship it"]),
        ("| Field | Value |\n|---|---|\n| **Next action** | ship it |", ["ship it"]),
        ("- Importer\n  - Next: ship it", ["ship it"]),
        ("It builds. The next step is to ship it.", ["The next step is to ship it."]),
        ("测试已通过。下一步是发布。", ["下一步是发布。"]),
        ("## Next\n| # | Task |\n|---|---|\n| 1 | lint ✅ |\n| 2 | ship it |", ["ship it"]),
        ("## Next\nRun this:\n```\nmake ship\n```", ["Run this: make ship"]),
        (
            "## Next\n### Verify the build\nBy hand.\n### Complete the form",
            ["Verify the build", "Complete the form"],
        ),
        ("## Next\n### 1. Lint ✅\n- run it\n### 2. Ship it", ["Ship it"]),
        ("## Next\n### Urgent\n- ship it\n### Notes\n- it is slow", ["ship it"]),
        ("**Next steps:**\n- ship it\n\n**Notes:**\n- it is slow", ["ship it"]),
        ("## Next action\nShip it.\n## Next tasks\n- announce it", ["Ship it.", "announce it"]),
        ("## First action\nAsk the user.\n\n- If yes, ship it", ["Ask the user.", "If yes, ship it"]),
        ("## Done\n### 2. Fix the pending badge\n- recoloured", []),
        ("## Roadmap\n- rewrite it\n## Notes for the next agent\n- be calm\n## TODO\n- ship it", ["ship it"]),
        ("## Status\n- [x] lint\n- [ ] ship it", ["ship it"]),
        ("## Next steps\nNone. It has shipped.", []),
        ("## Next steps\nAll tasks are done.", []),
        ("## Next steps\nNothing left for this milestone.", []),
        (
            "## 下一步\n1.（推荐）发布\n2.`make`\n-通知\n3. 升到\n1.5 版",
            ["（推荐）发布", "`make`", "通知", "升到 1.5 版"],
        ),
        ("## Next steps\n- None of the tests run; fix that", ["None of the tests run; fix that"]),
    ],
)
def test_shapes_of_steps(text, expected):
    assert steps(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "- Branch: `feat/x`\n- Last commit: `1a2b3c4 Add the chart`",
        "**Branch:** feat/x | **Commit:** 1a2b3c4",
        "Branch: feat/x (commit 1a2b3c4)",
        "Branch: `feat/x@1a2b3c4`",
        "Branch: currently on `feat/x` at `1a2b3c4`",
        "**Branch / HEAD:** `feat/x` / `1a2b3c4`",
        "Repo / branch: `acme/shop` / `feat/x`\nHEAD at handoff: 1a2b3c4",
        "HEAD: `1a2b3c4` on `feat/x`",
        "HEAD: `feat/x` @ `1a2b3c4`",
        "Git: `feat/x` @ [1a2b3c4](https://example.com/c)",
        "Base branch: main\nBase commit: 5d6e7f8\nWorking branch: feat/x\nHEAD: 1a2b3c4",
        "Last commit: 5d6e7f8\nHEAD: 1a2b3c4\nBranch: feat/x",
        "| Item | Value |\n|---|---|\n| Branch | `feat/x` |\n| HEAD | `1a2b3c4` |",
        "| Branch | Commit |\n|---|---|\n| feat/x | 1a2b3c4 |",
        "| Branch | feat/x |\n|---|---|\n| Commit | 1a2b3c4 |",
        "Updated today. **Current checkout:** branch `feat/x` at `1a2b3c4`",
        "## Branch\n`feat/x`, cut from `main`\n\nLatest commit:\n\n```\n1a2b3c4\n```",
        "## Details\nBranch: feat/x\nCommit: 1a2b3c4",
        "## Git state\n```\nOn branch feat/x\n1a2b3c4 (HEAD) Add the chart\n5d6e7f8 Add the model\n```",
        "## Git state\n```\n1a2b3c4 (HEAD -> feat/x, origin/feat/x) Add the chart\n```",
        "## Where things stand\nWe are on branch `feat/x`. HEAD is at `1a2b3c4`.",
        "On branch `feat/x` at `1a2b3c4`.",
        "当前分支是 `feat/x`，HEAD 为 `1a2b3c4`。",
        "## Done\nCommit: 5d6e7f8\n## State\nBranch: feat/x\nCommit: 1a2b3c4",
        "## State\nBranch: feat/x\nHEAD: 1a2b3c4\n## State on Monday\nBranch: feat/w\nHEAD: 5d6e7f8",
        "分支：feat/x，当前提交：1a2b3c4",
        "## 目前狀態：已部署\n- Git：已推上（`feat/x` 分支）\n- 最後提交：1a2b3c4",
        "**當前分支**：`feat/x` @ `1a2b3c4`",
        "- git：分支 `feat/x`，HEAD `1a2b3c4`",
        "| 键 | 值 |\n|---|---|\n| HEAD | `1a2b3c4`（feat/x 分支） |",
        "Commit: 1a2b3c4 (feat/x)",
        "Branch: `feat/x` (uncommitted edits on top of 1a2b3c4)",
        "Branch: `feat/x`\nCurrent implementation commit: `1a2b3c4`",
        "Branch: `feat/x`\nHandoff commit: `1a2b3c4`",
    ],
)
def test_ways_of_recording_branch_and_head(text):
    assert git(f"# Handoff\n\n{text}\n") == ("feat/x", "1a2b3c4")


@pytest.mark.parametrize(
    "text",
    [
        "Branch: `feat/x` (cut from main at 5d6e7f8)",
        "Branch: `feat/x`, origin/main at 5d6e7f8",
        "Branch: feat/x (submodule at commit 5d6e7f8)",
        "Branch: feat/x\n\nRecent commits: `1a2b3c4`",
        "Branch: feat/x (three commits on top of 5d6e7f8)",
        "Branch: feat/x\n\nAll work committed in `5d6e7f8` and `1a2b3c4`.",
        "分支：feat/x（基于 main @ 5d6e7f8）",
        "Branch: feat/x\n\n`main` is at `5d6e7f8`, and `origin/feat/x` is at `1a2b3c4`.",
        "Branch: feat/x\n\nWe began with `feat/x` at `5d6e7f8`.",
    ],
)
def test_a_hash_near_the_branch_need_not_be_its_head(text):
    assert git(f"# Handoff\n\n{text}\n") == ("feat/x", None)


@pytest.mark.parametrize(
    "text",
    [
        "## Recent commits\n- 1a2b3c4 Add the chart",
        "最近提交：\n```\n1a2b3c4 加图表\n5d6e7f8 加模型\n```",
        "最近提交：`1a2b3c4`、`5d6e7f8`",
        "Commit: 1a2b3c4..5d6e7f8",
        "Commit: 20260304",
        "Commit: pending, after 1a2b3c4",
        "Merge commit: 1a2b3c4\nTarget branch: main\nDefault branch: main\nBranch (base): main",
        "The crash came with commit 1a2b3c4 and was fixed on the branch `old`.",
        "## Completed\n### The chart\n- Commit: `1a2b3c4`",
        "## Next steps\n- Branch: `feat/new`\n- Branch `feat/new` off main",
        "## Previous session\nBranch: old\nHEAD: 1a2b3c4",
        "## Deployment\n- Branch: gh-pages",
        "## Hints\nBranch `main` is protected.",
        "- Upstream:\n  - Branch: main\n  - HEAD: 1a2b3c4",
        "Submodule: vendor/zlib, HEAD `1a2b3c4`",
        "## Web\nBranch: web-2\nHEAD: 1a2b3c4\n## Server\nBranch: api-3\nHEAD: 5d6e7f8",
        "| | Then | Now |\n|---|---|---|\n| HEAD | 1a2b3c4 | 5d6e7f8 |",
        "HEAD at session start: 1a2b3c4",
        "The session started with repo HEAD `1a2b3c4`.",
        "The remote HEAD is `1a2b3c4`, and the library's HEAD is `5d6e7f8`.",
        "The work is on the `feat/x` branch and HEAD remains at 1a2b3c4.",
        "The old work is on branch `spike`.",
        "The docs are published on branch `gh-pages`.",
        "Run `git log main...origin/main` to compare.",
        "Branch `old` was merged yesterday.",
        "Branch up-to-date with the remote.",
        "Branch: not created yet",
        "Branch: create `feat/new` first",
        "Branch: `feat/new` (to be created)",
        "Branch: N/A",
        "Branch: detached (no name)",
        "Branch: `feat/<topic>`",
        "Branch: `--upload-pack=x`",
        "分支：尚未建立",
        "```yaml\nbranch: main\n```",
    ],
)
def test_no_git_fact_is_guessed(text):
    assert parse(f"# Handoff\n\n{text}\n").metadata.git is None


@pytest.mark.parametrize(
    ("line", "dirty"),
    [
        ("Working tree: clean", False),
        ("Worktree: /srv/shop\nGit status: clean", False),
        ("工作區狀態：有未提交的修改", True),
        ("Dirty: yes", True),
        ("Working tree: clean except for the lock file", None),
    ],
)
def test_the_working_tree(line, dirty):
    assert parse(f"Branch: main\n{line}\n").metadata.git == RecordedGit("main", dirty=dirty)
