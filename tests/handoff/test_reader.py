"""The dbk reader, on text alone."""

import random
import re
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_pickup.errors import Problem
from handoff_pickup.handoff.markdown import read_markdown
from handoff_pickup.handoff.model import RecordedGit, Step, WorkingFile
from handoff_pickup.handoff.parse import decode, parse
from handoff_pickup.handoff.prompt import Prompt, read_prompt
from handoff_pickup.handoff.validation import Surroundings, validate

SAMPLES = Path(__file__).parents[1] / "samples"
TEXTS = [path.read_text() for path in sorted(SAMPLES.glob("26*.md"))]
WEBHOOKS, EXPORT, CART = TEXTS


def findings(text):
    return [(finding.code, finding.line) for finding in parse(text, in_handoff_folder=True).findings]


def meaning(text):
    handoff = parse(text)
    return handoff.format, handoff.metadata, handoff.body, [finding.code for finding in handoff.findings]


def test_every_section_of_the_template_is_read():
    body = parse(CART).body
    assert body.goal.startswith("修复购物车")
    assert body.stop_point == "`src/cart.py:88` 的 `total()`，折扣分摊尚未处理"
    assert body.working_set[1] == WorkingFile("src/money.py", "金额类型，已改用 Decimal（未提交）")
    assert body.decisions == ("先逐行取整再求和，与发票口径一致。",)
    assert body.dead_ends == (
        "只对总额调用 `round()`：与发票仍差一分。",
        "全局修改 decimal context：影响了税费模块。",
    )
    assert body.next_steps[0] == Step("为误差补一个失败用例", done=True)
    assert len(body.open_steps) == 2
    assert body.verification == ("pytest tests/test_cart.py -q",)


def test_the_requirements_table_stands_in_for_the_goal():
    handoff = parse(EXPORT)
    assert [(row.text, row.status) for row in handoff.body.requirements] == [
        ("CSV 导出", "done"),
        ("大文件流式导出", "in_progress"),
        ("定时导出", "todo"),
    ]
    assert handoff.body.verification == ("go test ./export/...", "go vet ./...")
    assert handoff.findings == ()


def test_yaml_typing_corrupts_nothing():
    assert parse(CART).metadata.git == RecordedGit("fix/cart-totals", "0123456", True)
    assert parse(EXPORT).metadata.git == RecordedGit("1.10", "9E41B07", False)
    assert parse(CART.replace("fix/cart-totals", "no")).metadata.git.branch == "no"


@pytest.mark.parametrize("branch", ["a,b", "@me/x", "fix/{x}", "fix/#12", "修复/合计"])
@pytest.mark.parametrize(
    "block",
    [
        "{ branch: NAME, head: 0123456, dirty: true }",
        "{head: 0123456, dirty: true, branch: NAME}",
        "\n  branch: NAME\n  head: 0123456\n  dirty: true",
    ],
)
def test_any_branch_may_be_left_unquoted(block, branch):
    text = re.sub(r"\{ branch.*", block.replace("NAME", branch), CART)
    assert parse(text).metadata.git == RecordedGit(branch, "0123456", True)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("✅ done, pending review", "done"),
        ("100% done", "done"),
        ("50% done", "in_progress"),
        ("Almost done", "in_progress"),
        ("基本完成", "in_progress"),
        ("To be done", "todo"),
    ],
)
def test_a_requirement_is_done_only_if_it_says_so(status, expected):
    assert parse(EXPORT.replace("✅ 已完成 |", f"{status} |")).body.requirements[0].status == expected


@pytest.mark.parametrize("label", ["**已排除方案**：", "**Gotcha**: ", "Tried paging: ", "❌ "])
def test_a_dead_end_with_a_label_of_its_own(label):
    body = parse(EXPORT.replace("**已踩坑/已排除**：", label)).body
    assert (len(body.decisions), len(body.dead_ends)) == (1, 2)


def test_a_folder_or_an_expected_result_is_no_command():
    text = WEBHOOKS.replace("- `npm test`", "- In `web/`, run `npm test` on `a.ts` and expect `3 passed`")
    assert parse(text).body.verification == ("npm test",)


@pytest.mark.parametrize("heading", ["### Tests", "**Testing**", "### References"])
def test_a_subheading_only_groups_the_working_set(heading):
    assert meaning(
        CART.replace("- `tests/test_cart.py`:", f"\n{heading}\n- `tests/test_cart.py`:")
    ) == meaning(CART)


def test_windows_paths_keep_their_underscores():
    assert (
        parse(CART.replace("src/money.py", "src\\__init__.py")).body.working_set[1].path == "src/__init__.py"
    )


def in_body(change):
    def apply(text):
        head, title, body = text.partition("# Handoff")
        prose, fence, code = body.partition("```")
        return head + change(title + prose) + fence + code

    return apply


def substitute(pattern, replacement):
    return in_body(lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE))


RETYPINGS = {
    "star bullets": substitute(r"^( *)- ", r"\1* "),
    "round bullets": substitute(r"^( *)- ", r"\1• "),
    "numbered": substitute(r"^( *)- ", r"\g<1>1. "),
    "chinese numbers": substitute(r"^( *)- ", r"\g<1>1、"),
    "loose lists": substitute(r"^( *- )", r"\n\1"),
    "tab indent": substitute(r"^  - ", "\t- "),
    "lists indented": substitute(r"^( *- )", r"    \1"),
    "wide spaces": substitute(r"^(##|-) ", "\\1\u3000"),
    "deeper headings": substitute(r"^#", "##"),
    "flat headings": substitute(r"^## ", "# "),
    "bold headings": substitute(r"^## (.*)", r"**\1**"),
    "tight headings": substitute(r"^## ", "##"),
    "numbered headings": substitute(r"^## ", "## 3. "),
    "upper case": substitute(r"^## .*", lambda match: match[0].upper()),
    "chinese half": substitute(r"^(## .*) \(.*\)$", r"\1"),
    "english half": substitute(r"^## .* \((.*)\)$", r"## \1"),
    "rules": substitute(r"\n\n## ", "\n\n---\n\n## "),
    "full-width colons": substitute(r"(\*\*|`|停顿点|point|待办 \d): ", r"\1："),
    "colon in the bold": substitute(r"^(\W*\*\*[^*\n]+)\*\*([:：])", r"\1\2**"),
    "quoted values": lambda text: re.sub(r"(?m)^(handoff_version|task|snapshot): (\S+)", r"\1: '\2'", text),
    "key with a full-width colon": lambda text: text.replace("task: ", "task："),
}
RESAVINGS = {
    "a title above the frontmatter": lambda text: "# Notes\n\n" + text.lstrip(),
    "keys in capitals": lambda text: re.sub(
        r"(?m)^(handoff_version|task|git):", lambda key: key[0].upper(), text
    ),
    "a blank line after each": lambda text: text.replace("\n", "\n\n").replace("|\n\n|", "|\n|"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "blank lines first": lambda text: "\n \n" + text,
    "no final newline": str.rstrip,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
}


@pytest.mark.parametrize("name", [*RETYPINGS, *RESAVINGS])
def test_a_way_of_typing_or_saving_changes_nothing(name):
    for text in TEXTS:
        assert meaning((RETYPINGS | RESAVINGS)[name](text)) == meaning(text)


@pytest.mark.parametrize("seed", range(100))
def test_mixed_reformatting_changes_nothing(seed):
    chance = random.Random(seed)
    text = changed = chance.choice(TEXTS)
    for name in chance.sample(sorted(RETYPINGS), 4):
        changed = RETYPINGS[name](changed)
    for change in RESAVINGS.values():
        changed = change(changed) if chance.random() < 0.5 else changed
    assert meaning(changed) == meaning(text)


@pytest.mark.parametrize(
    "spelling", ["./src/money.py", "src\\money.py", ".\\src\\money.py", "src/money.py:3-9"]
)
def test_path_spellings(spelling):
    assert parse(CART.replace("src/money.py", spelling)).body.working_set[1].path == "src/money.py"


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-12-24 17:30:00 +0800",
        "2026/12/24 17:30 +08:00",
        "2026-12-24T09:30:00Z",
        "2026-12-24 09:30 UTC",
        "2026年12月24日 17:30 UTC+8",
        "Thu, 24 Dec 2026 17:30:00 +0800",
        "December 24, 2026 5:30 PM +0800",
    ],
)
def test_date_spellings(spelling):
    handoff = parse(CART.replace('"2026-12-24T17:30:00+08:00"', spelling))
    assert handoff.metadata.created == datetime.fromisoformat("2026-12-24T17:30:00+08:00")
    assert handoff.findings == ()


@pytest.mark.parametrize(
    "entry", ["spec: [PRD](https://example.com/prd)", "topic: a: b", 'note: "open', "prose"]
)
def test_one_unreadable_entry_loses_no_other(entry):
    text = CART.replace("task:", f"{entry}\ntask:")
    assert findings(text) == [("key_unreadable", 8)]
    assert parse(text).metadata.git == parse(CART).metadata.git
    assert parse(text).metadata.task == "cart-totals"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("handoff_version: 1\n", "", ("version_missing", 1)),
        ("handoff_version: 1", "handoff_version: one", ("version_invalid", 2)),
        ("handoff_version: 1", "handoff_version: 1.5", ("version_invalid", 2)),
        ("source_agent: claude-code\n", "", ("key_missing", 1)),
        ("2026-12-24T17:30:00+08:00", "01/02/2026", ("key_unreadable", 3)),
        ("head: 0123456", "head: --output=x", ("git_malformed", 9)),
        ("fix/cart-totals", "--upload-pack=x", ("git_malformed", 9)),
        ("dirty: true", "dirty: maybe", ("git_malformed", 9)),
        ("{ branch: fix/cart-totals, head: 0123456, dirty: true }", "[main]", ("git_malformed", 9)),
        ("task: cart-totals", "task: <task>", ("placeholder_unfilled", 8)),
        ("task: cart-totals", "task: {{task}}", ("placeholder_unfilled", 8)),
        ("复现了日元与欧元混合时的误差", "<已完成的内容>", ("placeholder_unfilled", 26)),
        ("复现了日元与欧元混合时的误差", "[Describe the work]", ("placeholder_unfilled", 26)),
        ("复现了日元与欧元混合时的误差", "{work done}", ("placeholder_unfilled", 26)),
        ("复现了日元与欧元混合时的误差", "TBD", ("placeholder_unfilled", 26)),
        ("task: cart-totals", "task: a\ntask: b", ("frontmatter_refused", 9)),
        ("task: cart-totals", "task: &a x\nmore: *a", ("frontmatter_refused", 9)),
        ("task: cart-totals", "task: " + "[" * 5000 + "]" * 5000, ("frontmatter_refused", 8)),
        ("task: cart-totals", "task: " + "x" * 17000, ("frontmatter_refused", 2)),
        ("jsonl\n---", "jsonl", ("frontmatter_refused", 1)),
        ("## ✅ 已完成事项 (Completed)", "## Notes", ("section_missing", None)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_one_finding_with_its_line_and_the_body_is_still_read(old, new, expected):
    text = CART.replace(old, new)
    assert findings(text) == [expected]
    assert parse(text).body.dead_ends == parse(CART).body.dead_ends


def test_the_earliest_writer_had_no_frontmatter():
    handoff = parse(CART[CART.index("# Handoff") :])
    assert (handoff.format, [finding.code for finding in handoff.findings]) == (
        "dbk",
        ["frontmatter_missing"],
    )
    assert handoff.body == parse(CART).body


@pytest.mark.parametrize(
    "prose", ["Return `List<String>`", "Fix the `<div>` wrapper", "See: <https://a.example>"]
)
def test_angle_brackets_in_prose_are_no_placeholder(prose):
    assert findings(WEBHOOKS.replace("The queue survives a restart.", prose)) == []


def test_a_heading_inside_a_fence_is_code():
    text = WEBHOOKS.replace("- `npm test`", "```sh\n## Next Steps\nnpm test\n```")
    assert parse(text).body == parse(WEBHOOKS).body


@pytest.mark.parametrize("text", TEXTS)
def test_every_cut_of_latest_is_noticed_beside_its_snapshot(text):
    for length in range(0, len(text.rstrip()), 7):
        cut = parse(text[:length], in_handoff_folder=True)
        validation = validate(cut, Surroundings("latest.md", twin=text))
        assert not validation.valid or validation.has("handoff_incomplete"), length


@pytest.mark.parametrize(
    "end", ["restart.\n", "## Next Steps\n", "Honour `Ret", "Honour", "Verification\n", "`npm"]
)
def test_a_cut_is_noticed_with_no_other_copy(end):
    assert "handoff_incomplete" in dict(findings(WEBHOOKS[: WEBHOOKS.index(end) + len(end)]))


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_other_encodings_are_refused_with_the_remedy(encoding):
    with pytest.raises(Problem, match="Save it again") as caught:
        decode(CART.encode(encoding))
    assert caught.value.code == "not_utf8"


PIECES = [
    *CART.splitlines(True),
    *EXPORT.splitlines(True),
    *"`*-#[]{}:：|<>\n\t\0\\&!\"'",
    "---\n",
    "</a_b>",
    "<a_b>",
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=60).map("".join), st.booleans())
def test_no_text_crashes_the_reader(text, with_frontmatter):
    text = f"---\nhandoff_version: 1\n{text}\n---\n{text}" if with_frontmatter else text
    validation = validate(parse(text), Surroundings())
    lines = len(re.split(r"\r\n|\r|\n", text))
    assert all(1 <= (finding.line or 1) <= lines for finding in validation.findings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            (SAMPLES / "bootstrap-prompt.txt").read_text(),
            Prompt("/Users/dev/code/shop", "/Users/dev/code/shop/.agent/handoff/261224-1730-cart-totals.md"),
        ),
        (
            "- 项目根目录：D:\\my work\\shop\r\n- 交接报告路径：.agent\\handoff\\a.md（先读）\r\n",
            Prompt("D:\\my work\\shop", ".agent\\handoff\\a.md"),
        ),
        (
            "**Project directory:** `/srv/my shop`\n**Handoff report:** `/srv/my shop/HANDOFF.md`.",
            Prompt("/srv/my shop", "/srv/my shop/HANDOFF.md"),
        ),
        ("Please read /srv/shop/.agent/handoff/a.md.", Prompt(None, "/srv/shop/.agent/handoff/a.md")),
        ("请读取/srv/shop/.agent/handoff/a.md后继续", Prompt(None, "/srv/shop/.agent/handoff/a.md")),
        ("Workspace: /srv/shop", Prompt("/srv/shop", None)),
        ("Report: [a](file:///srv/my%20shop/a.md)", Prompt(None, "/srv/my shop/a.md")),
        ("See file:///D:/shop/.agent/handoff/a.md", Prompt(None, "D:/shop/.agent/handoff/a.md")),
        ("Workspace: /srv/shop\nReport: /srv/shop/notes", Prompt("/srv/shop", "/srv/shop/notes")),
    ],
)
def test_prompts(text, expected):
    assert read_prompt(text) == expected


@pytest.mark.parametrize("text", ["Carry on from notes.md", "Report: /a/x.md\nReport: /a/y.md"])
def test_a_prompt_that_names_no_single_report_is_refused(text):
    with pytest.raises(Problem, match="`prompt` names"):
        read_prompt(text)


def test_tables_of_short_rows_cannot_swell_a_small_text():
    table = "|a" * 50 + "\n" + "|-" * 50 + "\n" + "short\n" * 50 + "\n"
    nodes = [node for each in read_markdown(table * 20, first_line=1) for node in each.walk()]
    assert sum(len(node.lines) for node in nodes if node.kind == "row") < 20_000
    assert " ".join(node.text for node in nodes).count("short") == 20 * 50


def test_long_headings_are_not_repeated_without_end():
    above = "".join(f"{'#' * level} {'q' * 190}\n" for level in range(2, 6))
    other = parse(above + "###### b\n" * 1000 + "## Late\n### Remark\nkept\n").body.other
    assert (other[0].heading.count(" > "), other[-2].heading) == (4, "b")
    assert (other[-1].heading, other[-1].text) == ("Late > Remark", "kept")
