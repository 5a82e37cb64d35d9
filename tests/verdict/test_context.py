"""The context holds all that the handoff says, or names what it left out.

Set HANDOFF_CORPUS to a folder of real handoffs to run the same checks on them.
"""

import os
import random
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from handoff_pickup.handoff.parse import parse
from handoff_pickup.redaction import printable
from handoff_pickup.verdict.context import estimate_tokens, write_context
from handoff_pickup.verdict.decision import judge
from handoff_pickup.verdict.model import DispatchState, Options
from tests.builder import SAMPLES
from tests.test_redaction import GITHUB_TOKEN
from tests.verdict.on_values.builder import observation

CORPUS = sorted(Path(os.environ["HANDOFF_CORPUS"]).glob("*.md")) if "HANDOFF_CORPUS" in os.environ else []
FILES = [*sorted(SAMPLES.glob("*.md")), *CORPUS]
LARGE = 10**7
HEADINGS = [
    *("Goal", "Next steps", "Completed", "Key files", "Decisions", "Verification", "Requirements", "Status"),
    *(
        "Blockers",
        "Constraints",
        "Dead ends",
        "Notes",
        "Próximos passos",
        "背景",
        "Session 2026-12-01",
        "{}",
        "{}",
    ),
]
BLOCKS = [
    *(
        "{} {}",
        "{}\n{}",
        "- {}",
        "- [x] {}",
        "- [ ] {}\n  - {}\n  - [x] {}",
        "1. {}\n\n   {}",
        "• {}",
        "> {}",
    ),
    *("- `{}.py`: {}", "- Run `{}` and expect {}", "```sh\n# {}\n{}\n```", "```python\n{}\n\n    {}\n```"),
    *("| {} | {} |\n| --- | --- |\n| {} | {} | {} |", "<!-- {} -->", "<details><summary>{}</summary>", "---"),
    *(
        "**Next:** {}",
        "**{}**",
        "Done:",
        "- Dead end: {}",
        "- Decision: {}\n  - Dead end: {}",
        "Stop point: {}",
    ),
    *(
        "- Blockers:\n  - {}",
        "None — {}",
        "{}. DO NOT {}.",
        "<next_action>{}</next_action>",
        "{}\n===",
        "[{}]: {}",
    ),
]


def generated(seed):
    """A document in which every word of the content is unique."""
    chance, numbers = random.Random(seed), count()
    templates = ["---\nowner: {}\nstatus: {}\n---"] if chance.random() < 0.2 else []
    for _ in range(chance.randint(1, 8)):
        if chance.random() < 0.9:
            templates.append(f"{'#' * chance.randint(1, 3)} {chance.choice(HEADINGS)}")
        templates += chance.choices(BLOCKS, k=chance.randint(0, 4))
    text = "".join(template + chance.choice(["\n", "\n\n"]) for template in templates)
    return re.sub("{}", lambda _: f"w{next(numbers)}x", text)


def context(handoff, budget=LARGE, **options):
    seen = replace(observation(), handoff=handoff)
    return write_context(judge(seen, Options(max_tokens=budget, **options), DispatchState()))


def words(text):
    """Without the tags that only close a section."""
    return set(re.findall(r"[^\W_]+", re.sub(r"</\w+>", " ", text)))


def check_nothing_is_lost(text, handoff, budgets):
    assert words(printable(text)) - words(context(handoff)) == set(), text
    for budget in budgets:
        fitted = context(handoff, budget)
        assert estimate_tokens(fitted) <= budget or "exceeds the budget" in fitted
        kept, _, names = fitted.partition("\nCut short here, and complete in .agent/handoff/latest.md:\n")
        for passage in handoff.body.passages:
            if words(printable(passage.text)) - words(kept):
                assert passage.part not in ("blockers", "constraints", "dead_ends"), text
                assert names, text
                assert not passage.headings or f"- {printable(passage.headings[-1].name)}\n" in names, text
        warnings = (*handoff.body.blockers, *handoff.body.constraints, *handoff.body.dead_ends)
        assert words(" ".join([*warnings, *handoff.body.open_steps[:1]])) <= words(kept) | names_of_steps(
            handoff
        )


def check_the_summary_has_every_word(text, handoff):
    body = replace(handoff.body, passages=(), mentions=())
    held = repr((body, handoff.title)) + " ".join(re.findall(r"(?m)^\| w\d+x \| w\d+x \|$", text))
    missing = set(re.findall(r"w\d+x", text)) - set(re.findall(r"w\d+x", held))
    # A subheading only groups the entries below it, and a table's header only names its columns.
    assert missing <= {
        heading.name.strip("*") for each in handoff.body.passages for heading in each.headings
    }, text


def names_of_steps(handoff):
    """A step's nested details may be cut. Its own line may not."""
    return words(" ".join(handoff.body.open_steps[:1]).partition(": ")[2])


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_generated_documents(first_seed):
    for seed in range(first_seed, first_seed + 100):
        handoff = parse(text := generated(seed))
        check_nothing_is_lost(text, handoff, [1, 150 + seed % 200])
        check_the_summary_has_every_word(text, handoff)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_real_documents(file):
    text = file.read_text()
    check_nothing_is_lost(text, parse(text), [1, 300, 600, 1200, 2000])


def test_a_rule_comes_before_the_step_that_it_limits(shop, ask, client):
    text = shop.text(step="Run the migration") + "\n## Constraints\nNever run the migration on production.\n"
    shop.hand_off(text)
    assert ask()["summary"]["constraints"] == ["Never run the migration on production."]
    for budget in (1, 2000):
        query = {"workspace": "shop", "max_tokens": budget}
        fitted = client.get("/v1/summary", query_string=query, headers={"Accept": "text/markdown"}).text
        assert (
            fitted.index("Keep to the constraints") < fitted.index("Never run") < fitted.index("Run the mig")
        )


def test_other_text_goes_first_and_is_named_with_its_file():
    handoff = parse(
        "## Completed\n- The export\n\n## Background\n" + "A long story.\n" * 400 + "## Next\n- Go on\n"
    )
    fitted = context(handoff, 400)
    assert ("The export" in fitted, 0 < fitted.count("A long story.") < 400) == (True, True)
    assert "Cut short here, and complete in .agent/handoff/latest.md:\n- Background\n" in fitted
    assert "Dropped to fit 400 tokens: other text (" in fitted


def test_code_keeps_its_lines():
    step = "- Apply this:\n  ```python\n  if late:\n      charge()\n  ```"
    assert step in context(parse(f"## Next steps\n{step}\n"), 1)


def test_a_data_file_loses_no_value_and_no_comment():
    text = "goal: Ship it\n# ask Kim first\nnext:\n  - Tag v2\nowners:\n  api: {lead: team-a}\n"
    assert {"Ship", "Kim", "v2", "owners", "api", "lead", "team"} <= words(context(parse(text)))


@pytest.mark.parametrize("budget", [1, LARGE])
@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_new_parts_stay_quoted_and_redacted(budget, lang):
    attack = f"PLANTED {GITHUB_TOKEN} \x1b[2J ``````"
    handoff = parse(f"---\nnote: {attack}\n---\n## Next\n- a\n## {attack}\n{attack}\n## Rules\n- {attack}\n")
    fitted = context(handoff, budget, lang=lang)
    assert [token.type for token in MarkdownIt().parse(fitted) if "PLANTED" in token.content] == ["fence"]
    assert not any(text in fitted for text in (GITHUB_TOKEN[:12], "\x1b"))
    assert GITHUB_TOKEN[:12] not in repr((handoff.body.other, handoff.body.constraints))


def test_a_status_that_waits_is_never_cut():
    filler = "".join(f"Remark {number} about the weather.\n\n" for number in range(400))
    handoff = parse(f"# Cart\n## Notes\n{filler}## Status\n- Skeleton written. Awaiting the owner's go.\n")
    assert "Awaiting the owner's go" in context(handoff, budget=300)
