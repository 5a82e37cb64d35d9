"""The docs name every setting and code, and their examples run."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.errors import PROBLEMS
from handoff_pickup.handoff.model import FINDING_SEVERITY
from handoff_pickup.handoff.parse import parse
from handoff_pickup.settings import VARIABLES
from handoff_pickup.verdict.model import DriftCode, Reason
from tests.server import Server

TOP = Path(__file__).parent.parent
PAGES = {path: path.read_text() for path in (TOP / "README.md", *sorted(TOP.glob("docs/*.md")))}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("configuration.md", [f"| `{name}` |" for name in VARIABLES]),
        ("drift.md", [f"| `{code}` |" for code in get_args(DriftCode)]),
        ("handoff-format.md", [f"| `{code}` | {severity} |" for code, severity in FINDING_SEVERITY.items()]),
        ("api.md", [f"`{name}`" for name in (*PROBLEMS, *get_args(Reason))]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_name_is_documented(page, names):
    assert [name for name in names if name not in PAGES[TOP / "docs" / page]] == []


def test_every_route_is_documented():
    text = "".join(PAGES.values())
    assert [operation.path for operation in OPERATIONS if operation.tag and operation.path not in text] == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page, anchor)


def test_the_example_handoff_has_no_finding():
    handoff = parse(re.search(r"```markdown\n(.*?)```", PAGES[TOP / "docs/handoff-format.md"], re.S)[1])
    assert (handoff.format, handoff.findings) == ("dbk", ())


def test_every_curl_example_is_answered_by_the_demo():
    commands = [shlex.split(line) for text in PAGES.values() for line in re.findall(r"(?m)^curl .*", text)]
    assert len(commands) > 5
    with Server("--demo") as server:
        for _, url, *rest in commands:
            options = dict(zip(rest[::2], rest[1::2], strict=True))
            headers = dict([options["-H"].split(": ")]) if "-H" in options else None
            body = json.loads(options["-d"]) if "-d" in options else None
            status, answer = server.call("POST" if body else "GET", url.partition(":8000")[2], body, headers)
            assert status == 200, (url, answer)
