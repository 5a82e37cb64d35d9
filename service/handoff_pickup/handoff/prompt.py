"""Find the workspace and the report that a pasted bootstrap prompt names. Nothing else is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

from handoff_pickup.errors import Problem
from handoff_pickup.handoff import names

_WORKSPACE_LABEL = re.compile(
    r"(?:项目|专案)根?(?:目录|路径)|工作(?:区|目录)(?:路径)?"
    r"|(?:project|workspace|working|repo(?:sitory)?)(?: root)?(?: (?:dir(?:ectory)?|folder|path))?"
)
_REPORT_LABEL = re.compile(
    r"交接(?:报告|文档|文件|快照)(?:路径)?"
    r"|(?:hand ?(?:off|over)(?: (?:report|file|document|snapshot))?|report)(?: path)?"
)
# A value in backticks, quotes or angle brackets, or the target of a Markdown link.
_QUOTED = re.compile(r"`([^`]+)`|\"([^\"]+)\"|“([^”]+)”|'([^']+)'|\[[^\]]*\]\(([^()]+)\)|<([^<>]+)>")
_WORD = re.compile(r"[^\s`\"'“”()（）<>\[\]，。：；、]+")
_IN_HANDOFF_FOLDER = re.compile(r".*\.agent[\\/]handoff[\\/][^\\/]+\.md")
# Up to the first ".md" that does not end a folder's name.
_MARKDOWN_PATH = re.compile(r".+?\.md(?![\w\\/.-]*[\\/])", re.ASCII)
# Starts like a path or like a snapshot's name. Examples: "~/a", "C:\a", ".agent/a", "261224-1730-cart".
_ANY_PATH = re.compile(r"(?:[~.]?[\\/]|[A-Za-z]:[\\/]|\.agent|\d{6}-\d{4}-)[^\s（(]+")
_LINE_LENGTH = 5000


@dataclass(frozen=True)
class Prompt:
    workspace: str | None
    report: str | None


def _without_scheme(path: str) -> str:
    link = re.match(r"file://(?:/(?=[A-Za-z]:))?", path)
    return unquote(path[link.end() :]) if link else path


class _LabelledLine(NamedTuple):
    label: str
    value: str
    quoted: bool


def read_prompt(text: str) -> Prompt:
    """Read a prompt. One that names no report means latest.md."""
    lines = list(_labelled_lines(text))
    workspace = next(filter(None, map(_workspace, lines)), None)
    reports = list(filter(None, map(_report, lines))) or list(_paths_in_handoff_folder(text))
    if len(set(reports)) > 1:
        raise Problem(
            "invalid_request", "`prompt` names several reports. Pass the one you mean as `handoff`."
        )
    # The prompt may mean the file that it names, so falling back to latest.md could read the wrong one.
    if not reports and not workspace and ".md" in text:
        raise Problem(
            "invalid_request",
            "`prompt` names a file, but not as its report. It needs a line such as "
            "`Handoff report: /path/to/report.md` or `交接报告：/path/to/report.md`.",
        )
    return Prompt(workspace, reports[0] if reports else None)


def _labelled_lines(text: str) -> Iterator[_LabelledLine]:
    for line in text.splitlines():
        label = names.split_label(line[:_LINE_LENGTH].strip())
        if not label or not label.rest:
            continue
        name = names.words(re.split(r"[(（]", label.name)[0])
        quoted = _QUOTED.match(label.rest)
        value = next(filter(None, quoted.groups())) if quoted else label.rest.rstrip("*。，,;； ")
        yield _LabelledLine(name, _without_scheme(value), bool(quoted))


def _workspace(line: _LabelledLine) -> str | None:
    if not _WORKSPACE_LABEL.fullmatch(line.label) or not re.search(r"[\\/]", line.value):
        return None
    # An unquoted path ends where a remark starts: "/home/dev/shop (main checkout)".
    return line.value if line.quoted else re.split(r" \(|（", line.value)[0]


def _report(line: _LabelledLine) -> str | None:
    if not _REPORT_LABEL.fullmatch(line.label):
        return None
    path = _MARKDOWN_PATH.match(line.value) or _ANY_PATH.match(line.value)
    return path[0] if path else None


def _paths_in_handoff_folder(text: str) -> Iterator[str]:
    """Yield the paths into `.agent/handoff/`, which name a report even without a label."""
    for word in _WORD.findall(text):
        if found := _IN_HANDOFF_FOLDER.match(_without_scheme(word[:_LINE_LENGTH])):
            # Chinese puts no space before a path: "请读取.agent/handoff/latest.md".
            yield re.sub(r"^[^\x00-\x7f]+(?=[/.]|[A-Za-z]:)", "", found[0])
