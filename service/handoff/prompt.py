"""Finds the workspace and the report that a pasted bootstrap prompt names. Nothing else is read."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from service.errors import Problem
from service.handoff import vocabulary

_WORKSPACE = re.compile(
    r"(?:项目|专案)根?(?:目录|路径)|工作(?:区|目录)(?:路径)?"
    r"|(?:project|workspace|working|repo(?:sitory)?)(?: root)?(?: (?:dir(?:ectory)?|folder|path))?"
)
_REPORT = re.compile(
    r"交接(?:报告|文档|文件|快照)(?:路径)?"
    r"|(?:hand ?(?:off|over)(?: (?:report|file|document|snapshot))?|report)(?: path)?"
)
_QUOTED = re.compile(r"`([^`]+)`|\"([^\"]+)\"|“([^”]+)”|'([^']+)'|\[[^\]]*\]\(([^()]+)\)|<([^<>]+)>")
_WORD = re.compile(r"[^\s`\"'“”()（）<>\[\]，。：；、]+")
_IN_FOLDER = re.compile(r".*\.agent[\\/]handoff[\\/][^\\/]+\.md")
_MARKDOWN_PATH = re.compile(r".+?\.md(?![\w\\/.-]*[\\/])", re.ASCII)
_ANY_PATH = re.compile(r"(?:[~.]?[\\/]|[A-Za-z]:[\\/]|\.agent|\d{6}-\d{4}-)[^\s（(]+")
_LINE_LENGTH = 5000


@dataclass(frozen=True)
class Prompt:
    workspace: str | None
    report: str | None


def _without_scheme(path: str) -> str:
    link = re.match(r"file://(?:/(?=[A-Za-z]:))?", path)
    return unquote(path[link.end() :]) if link else path


def read_prompt(text: str) -> Prompt:
    workspace, reports = None, []
    for line in text.splitlines():
        pair = vocabulary.split_label(line[:_LINE_LENGTH].strip())
        if not pair or not pair[1]:
            continue
        label = vocabulary.words(re.split(r"[(（]", pair[0])[0])
        quoted = _QUOTED.match(pair[1])
        value = next(filter(None, quoted.groups())) if quoted else pair[1].rstrip("*。，,;； ")
        value = _without_scheme(value)
        if _WORKSPACE.fullmatch(label) and re.search(r"[\\/]", value):
            workspace = workspace or (value if quoted else re.split(r" \(|（", value)[0])
        elif _REPORT.fullmatch(label) and (path := _MARKDOWN_PATH.match(value) or _ANY_PATH.match(value)):
            reports.append(path[0])
    if not reports:
        for word in _WORD.findall(text):
            if found := _IN_FOLDER.match(_without_scheme(word[:_LINE_LENGTH])):
                reports.append(re.sub(r"^[^\x00-\x7f]+(?=[/.]|[A-Za-z]:)", "", found[0]))
    reports = list(dict.fromkeys(reports))
    if len(reports) > 1:
        raise Problem(
            "invalid_request", "`prompt` names several reports. Pass the one you mean as `handoff`."
        )
    # With no report named, latest.md is meant (R2). But a file that we failed to place is not "none".
    if not reports and not workspace and ".md" in text:
        raise Problem(
            "invalid_request",
            "`prompt` names a file, but not as its report. It needs a line such as "
            "`Handoff report: /path/to/report.md` or `交接报告：/path/to/report.md`.",
        )
    return Prompt(workspace, reports[0] if reports else None)
