"""The docs name every setting and code, their links and paths exist, and their examples run."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

from handoff_pickup import limits
from handoff_pickup.api.routes import OPERATIONS
from handoff_pickup.errors import PROBLEMS
from handoff_pickup.handoff.model import FINDING_SEVERITY
from handoff_pickup.handoff.parse import parse
from handoff_pickup.settings import VARIABLES
from handoff_pickup.verdict.model import DriftCode, Reason
from tests.server import Server
from tools import reference

TOP = Path(__file__).parent.parent
PACKAGE = TOP / "service/handoff_pickup"
PAGES = {path: path.read_text() for path in (*TOP.glob("*.md"), *TOP.glob("docs/*.md"))}


def test_the_reference_is_up_to_date():
    assert PAGES[reference.PAGE] == reference.page(), "Run `make reference`."


def test_the_reference_has_a_row_for_every_name():
    names = (*VARIABLES, *get_args(DriftCode), *get_args(Reason), *PROBLEMS)
    cells = [f"| `{name}` |" for name in names]
    cells += [f"| `{code}` | {severity} |" for code, severity in FINDING_SEVERITY.items()]
    cells += [f"| `{operation.path}` |" for operation in OPERATIONS if operation.tag]
    assert [cell for cell in cells if cell not in PAGES[reference.PAGE]] == []


@pytest.mark.parametrize(
    ("table", "name"),
    [(VARIABLES, "PICKUP_NEW"), (FINDING_SEVERITY, "new_code"), (vars(limits), "NEW_LIMIT")],
)
def test_the_reference_refuses_a_name_that_it_cannot_explain(monkeypatch, table, name):
    monkeypatch.setitem(table, name, 1)
    with pytest.raises(ValueError, match=name):
        reference.page()


def test_the_source_paths_exist():
    """Only the page for contributors is all about this repository. The others also name users' files."""
    paths = []
    for page, text in PAGES.items():
        prose = re.sub(r"(?s)```.*?```|\[`[^`]*`\]\(", "", text)
        endings = r"\.py|\.md|\.toml|\.yaml|\.json|/" if page.name == "contributing.md" else r"\.py"
        paths += re.findall(rf"`(\w[\w./-]*(?:{endings}))`", prose)
    assert len(paths) > 20
    assert [path for path in paths if not (TOP / path).exists() and not (PACKAGE / path).exists()] == []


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
    handoff = parse(re.search(r"```markdown\n(.*?)```", PAGES[TOP / "docs/decisions.md"], re.S)[1])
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
