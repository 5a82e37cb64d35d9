"""What a person reads holds no word that they would have to look up."""

import re
from typing import get_args

import pytest

from handoff_pickup.verdict.model import Reason
from handoff_pickup.verdict.phrases import PHRASES, Words
from tests.cli.running import run
from tests.verdict.test_drift import SCENARIOS

JARGON = re.compile(
    r"""
    (?i: baseline | infer | reflog | fingerprint | drift | impact | detached | dirty | \btree\b
       | \brecord | \bbasis\b | snapshot | unverified )
    | HEAD | \b[a-z]+_[a-z_]+\b | 基线 | 指纹 | 漂移 | 快照 | 游离
    """,
    re.VERBOSE,
)
# A command or name in backticks, a value to fill in, and the code that stands beside a finding.
NOT_PROSE = re.compile(r"`[^`]*`|\{\w+\}|^  (?:error|warning|notice) \w+", re.MULTILINE)


def jargon_in(text):
    return JARGON.findall(NOT_PROSE.sub("", text))


def test_no_phrase_holds_jargon():
    assert {key: found for key, texts in PHRASES.items() if (found := jargon_in(" ".join(texts)))} == {}


def test_every_reason_has_words_and_an_unknown_one_stays_a_code():
    assert "`" not in Words("en").reasons(get_args(Reason))
    assert Words("en").reasons(["task_blocked", "from_tomorrow"]) == "the task is blocked; `from_tomorrow`"


@pytest.mark.parametrize("name", SCENARIOS)
def test_no_output_holds_jargon(shop, name):
    before, after, *_ = SCENARIOS[name]
    shop.sh(before)
    shop.hand_off()
    shop.sh(after)
    check, brief, context = (
        run(*command, cwd=shop.path).stdout for command in (["check"], ["brief"], ["brief", "--context"])
    )
    rules, fence, _ = context.partition("```text")
    assert check.startswith(("PASS", "FAIL"))
    assert brief.startswith("cart-totals: ")
    assert fence
    assert jargon_in(check + brief + rules) == [], check + brief + rules
