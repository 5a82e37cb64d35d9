"""Handoffs in JSON and YAML."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from handoff_pickup.handoff.model import RecordedGit, Step
from handoff_pickup.handoff.parse import parse
from tests.builder import codes
from tests.test_redaction import GITHUB_TOKEN, RANDOM

JSON = json.dumps(
    {
        "timestamp": "2026-03-04T10:00:00.000Z",
        "phase_name": "Tide tables",
        "plan": None,
        "task": 2,
        "status": "paused",
        "branch": "tides",
        "head_sha": "0123456",
        "completed_tasks": [
            {"id": 1, "name": "Parse stations", "status": "done", "commit": "5d6e7f8"},
            {"name": "Cache them", "status": "in_progress"},
        ],
        "remaining_tasks": [
            {"name": "Add units", "status": "done"},
            {"name": "Moon 🌙", "status": "not_started"},
        ],
        "blockers": [{"description": "No datum", "workaround": "Ask Ana"}],
        "decisions": [{"decision": "Use UTC", "rationale": "No DST"}],
        "uncommitted_files": ["tides/chart.py"],
        "next_action": "Draw the chart in src/cart.py",
        "context_notes": "The axis is half drawn",
    },
    indent="\t",
)

YAML = """\
---
date: 2026-03-04
status: partial
---

goal: Show the tides
now: Fix #12 in the chart
test: pytest tests/test_tides.py

done_this_session:
  - task: Parse stations
    files: [tides/stations.py]
blockers: []
decisions:
  - Time zone: UTC
failed: [Polling, Scraping]
# What is left
next:
  - Draw the chart
  - Fix: the axis in src/cart.py
files:
  created: [tides/chart.py]
git:
  branch: 1.10
  commit: 0123456
  dirty: false
"""


def test_json():
    handoff = parse(JSON)
    body = handoff.body
    assert (handoff.format, handoff.mode, handoff.findings) == ("other", "structured", ())
    assert handoff.metadata.git == RecordedGit("tides", "0123456")
    assert handoff.metadata.created == datetime(2026, 3, 4, 10, tzinfo=UTC)
    assert (body.goal, body.stop_point) == ("Tide tables", "The axis is half drawn")
    assert body.completed == ("Parse stations: id: 1; status: done; commit: 5d6e7f8",)
    assert body.next_steps == (
        Step("Draw the chart in src/cart.py"),
        Step("Add units: status: done", done=True),
        Step("Moon 🌙: status: not_started"),
        Step("Cache them: status: in_progress"),
    )
    assert (body.blockers, body.decisions) == (
        ("No datum: workaround: Ask Ana",),
        ("Use UTC: rationale: No DST",),
    )
    assert [file.path for file in body.working_set] == ["tides/chart.py"]
    assert handoff.speaks_of_uncommitted_work


@pytest.mark.parametrize(
    "text",
    [YAML, YAML.replace("---\n", ""), YAML.replace("\n---\n", "\n"), YAML.replace("\n---\n", "\n") + "---\n"],
    ids=["two documents", "no dashes", "opening dashes", "dashes around it"],
)
def test_yaml(text):
    handoff = parse(text)
    body = handoff.body
    assert (handoff.format, handoff.mode, handoff.findings) == ("other", "structured", ())
    assert handoff.metadata.git == RecordedGit("1.10", "0123456", dirty=False)
    assert handoff.metadata.created == datetime(2026, 3, 4, tzinfo=UTC)
    assert (body.goal, body.stop_point) == ("Show the tides", "Fix #12 in the chart")
    assert body.completed == ("Parse stations: files: tides/stations.py",)
    assert (body.blockers, body.decisions, body.dead_ends) == (
        (),
        ("Time zone: UTC",),
        ("Polling", "Scraping"),
    )
    assert body.open_steps == ["Draw the chart", "Fix: the axis in src/cart.py"]
    assert body.verification == ("pytest tests/test_tides.py",)
    assert [file.path for file in body.working_set] == ["tides/chart.py"]


@pytest.mark.parametrize("text", [JSON, YAML, YAML + "note: a: b\n"], ids=["JSON", "YAML", "broken"])
def test_a_bom_and_crlf_change_nothing(text):
    assert parse("\ufeff" + text.replace("\n", "\r\n")) == parse(text)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ('{"next": "a", "next": ["b"]}', ["a", "b"]),
        ('{"nextSteps": [1.10, "a\\u0000\\ud800"]}', ["1.10", "a\ufffd\ufffd"]),
        (
            '{"tasks": [{"title": "a", "status": "Done"}, {"what": "b", "status": "open"}]}',
            ["what: b: status: open"],
        ),
        ("goal: x\n\nnext:\n- a\n\n## Remaining\n- b\n", ["a", "b"]),
    ],
    ids=["repeated key", "odd scalars", "tasks", "Markdown after keys"],
)
def test_no_step_is_lost(text, steps):
    assert parse(text).body.open_steps == steps


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        (YAML.replace("Show the tides", "Tides: show them"), "key_unreadable", 6),
        (YAML.replace("Draw the chart", "`make` it"), "key_unreadable", 19),
        (YAML.replace("Draw the chart", "Draw \x1b it"), "key_unreadable", 19),
        (YAML + "---\nprose\n", "key_unreadable", 28),
        (YAML.replace("Polling", "*poll"), "frontmatter_refused", 16),
        (YAML.replace("Polling", "[" * 30 + "]" * 30), "frontmatter_refused", 16),
        (YAML + "next: again\n", "frontmatter_refused", 27),
        (JSON.replace('"paused"', "paused"), "key_unreadable", 6),
        (JSON.replace('"paused"', "[" * 30 + "]" * 30), "frontmatter_refused", 1),
        (JSON.replace('"paused"', "[" * 50_000 + "]" * 50_000), "frontmatter_refused", 1),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_text_and_keeps_its_paths(text, code, line):
    handoff = parse(text)
    assert (handoff.mode, handoff.text) == ("plain_text", text)
    assert [(finding.code, finding.line) for finding in handoff.findings] == [(code, line)]
    assert "src/cart.py" in [mention.path for mention in handoff.body.mentions]


def test_broken_yaml_reaches_the_next_agent(shop, ask):
    verdict = ask(content=YAML.replace("Show the tides", "Tides: show them"))
    assert "Tides: show them" in verdict["summary"]["text"]
    assert codes(verdict["validation"]) == ["key_unreadable"]


@pytest.mark.parametrize("ending", ["}", ""], ids=["whole", "cut off"])
def test_escaped_secrets_reach_no_output(shop, ask, ending):
    token = GITHUB_TOKEN.replace("_", "\\u005f")
    text = f'{{"goal": "use {token}", "next": {{"api_key": "{RANDOM[:12]}\\/{RANDOM[12:40]}"}}{ending}'
    handoff = parse(text)
    assert RANDOM[4:12] not in repr(replace(handoff.body, mentions=()))
    verdict = ask(content=text)
    assert "secret" in codes(verdict["validation"])
    assert RANDOM[4:12] not in json.dumps(verdict)
