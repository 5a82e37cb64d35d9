"""The goal as a whole section, constraints, and `other`."""

import pytest

from handoff_pickup.handoff.model import OtherText
from handoff_pickup.handoff.parse import parse
from tests.builder import SAMPLES
from tests.handoff.test_reader import RESAVINGS, RETYPINGS

STEPS = "\n## Next steps\n- Go on\n"


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("Acceptance criteria:\n- CSV\n- JSON", "Acceptance criteria\n- CSV\n- JSON"),
        ("### Scope\nOnly the cart.", "Scope\nOnly the cart."),
        ("```\nexport --all\n```", "export --all"),
    ],
)
def test_the_goal_is_its_whole_section(rest, expected):
    body = parse(f"## Goal\nShip the export.\n\n{rest}\n{STEPS}").body
    assert (body.goal, body.other) == (f"Ship the export.\n{expected}", ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Constraints\nUse the staging database.", "Use the staging database."),
        ("## ⚠️ Hard rules\n- Keep the API stable", "Keep the API stable"),
        ("## 注意事项\n- 保持接口不变", "保持接口不变"),
        ("## Rules\n### Database\nStaging only.", "Database: Staging only."),
        ("**DO NOT PUSH**", "**DO NOT PUSH**"),
        ("## Status\nThe work is local. DO NOT PUSH.", "DO NOT PUSH."),
        ("## Completed\n- Added it. Never set `FLAG` in production.", "Never set `FLAG` in production."),
        ("## Notes\n`a.py` does not exist. Do not add it.", "`a.py` does not exist. Do not add it."),
        ("## Notes\n- Warning: the seed script drops tables", "the seed script drops tables"),
        ("## 背景\n改动都在本地。不要推送。", "不要推送。"),
        ("## Next\n- Don't touch `legacy/`", "Don't touch `legacy/`"),
    ],
)
def test_a_constraint_is_found_wherever_it_stands(text, expected):
    body = parse(f"{text}\n{STEPS}").body
    assert (body.constraints, body.open_steps) == ((expected,), ["Go on"])


@pytest.mark.parametrize(
    "text",
    [
        "## Notes\nThe old tests never ran, and I do not know why.",
        "## Dead ends\n- Do not use Redis: too slow",
        "## Notes\n```\n# DO NOT EDIT: generated\n```",
        "## Business rules implemented\n- Rounding",
        "## Constraints\nNone.",
    ],
)
def test_what_is_no_constraint(text):
    assert parse(f"{text}\n{STEPS}").body.constraints == ()


def test_sections_in_another_language_are_kept_in_order():
    body = parse(
        "# Passagem\n\n## Próximos passos\n1. Migrar `a.py`\n\n## Goal\nShip.\n\n## Avisos\nCuidado.\n"
    ).body
    assert body.other == (OtherText("Próximos passos", "1. Migrar `a.py`"), OtherText("Avisos", "Cuidado."))
    assert "a.py" in [mention.path for mention in body.mentions]


def test_what_a_field_leaves_out_of_its_section_is_other_text():
    body = parse(
        "## Verification\nOnly on staging.\n\n- `make test`\n- `make e2e` should show 12 passed\n"
    ).body
    assert body.verification == ("make test", "make e2e")
    assert body.other == (OtherText("Verification", "Only on staging.\n- `make e2e` should show 12 passed"),)


@pytest.mark.parametrize("name", [*RETYPINGS, *RESAVINGS])
def test_a_plain_dbk_handoff_has_no_other_text_however_it_is_typed(name):
    text = (SAMPLES / "261222-2140-retry-webhooks.md").read_text()
    assert parse((RETYPINGS | RESAVINGS)[name](text)).body.other == ()


def test_a_path_in_an_unknown_section_weighs_a_commit_but_a_log_there_is_not_watched(shop, ask):
    shop.write("run.log")
    shop.hand_off(shop.text() + "\n## Observações\nVer `docs/guide.md` e `run.log`.\n")
    shop.write("run.log", "more\n")
    assert ask()["decision"] == "proceed"
    shop.commit("change", "docs/guide.md")
    assert ask()["drift"]["impact"] == "relevant"


@pytest.mark.parametrize(("status", "blockers"), [("blocked", 1), ("complete", 0)])
def test_the_frontmatter_can_block_a_task_and_cannot_finish_it(status, blockers):
    state = parse(f"---\ntopic: export\nstatus: {status}\n---\n## Completed\n- The export\n").task_state
    assert (len(state.open_blockers), state.is_finished) == (blockers, False)
