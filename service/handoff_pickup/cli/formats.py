"""Prints reports for a terminal, a program, GitHub Actions or a JUnit reader."""

import json
import re
from collections.abc import Callable

import click

from handoff_pickup.cli.report import FAILED, PASSED, Entry, Report

FORMATS = ("text", "json", "github", "junit")

_COLOURS = {"error": "red", "warning": "yellow", "notice": "cyan"}
_BRACKET_COMMAND = re.compile(r"##(?=\w{0,20}\[)")  # the `##` of `##[error]` or `##vso[task.complete]`
_COLON_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)", re.MULTILINE)  # the first colon of `::error::`


def render(format_name: str, reports: list[Report], *, as_list: bool = False) -> str:
    """`as_list` makes the JSON a list, for a command that takes several files."""
    if format_name == "json":
        return _as_json([report.body for report in reports] if as_list else reports[0].body)
    return _RENDERERS[format_name](reports)


def disarm_ci_commands(text: str) -> str:
    """CI runners obey `::command` at the start of a line and `##[command]` anywhere. A space breaks both."""
    return _COLON_COMMAND.sub(r"\1 ", _BRACKET_COMMAND.sub("# #", text))


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def _outcome(report: Report) -> str:
    return {PASSED: "PASS", FAILED: "FAIL"}.get(report.exit_code, "NOT CHECKED")


def _title(report: Report) -> str:
    return _one_line(f"{report.name}: {report.headline}")


def _as_text(reports: list[Report]) -> str:
    lines = []
    for report in reports:
        outcome = click.style(
            _outcome(report), fg="green" if report.exit_code == PASSED else "red", bold=True
        )
        lines.append(f"{outcome} {_title(report)}")
        for entry in report.entries:
            lines += _text_lines(entry)
    return disarm_ci_commands("\n".join(lines))


def _text_lines(entry: Entry) -> list[str]:
    level = click.style(entry.level, fg=_COLOURS[entry.level])
    place = f" (line {entry.line})" if entry.line else ""
    lines = [f"  {level} {entry.code}{place}: {entry.message}"]
    lines += [f"    - {detail}" for detail in entry.details]
    if entry.advice:
        lines.append(f"    {entry.advice}")
    return [_one_line(line) for line in lines]


def _as_json(body: object) -> str:
    """The second `#` of a CI command is written as a JSON escape, which leaves the value as it is."""
    return _BRACKET_COMMAND.sub(r"#\\u0023", json.dumps(body, ensure_ascii=False, indent=2))


def _as_github(reports: list[Report]) -> str:
    lines = []
    for report in reports:
        lines += [_github_annotation(entry) for entry in report.entries]
        lines.append(disarm_ci_commands(f"{_outcome(report)} {_title(report)}"))
    return "\n".join(lines)


def _github_annotation(entry: Entry) -> str:
    properties = {"file": entry.file, "line": entry.line, "title": f"Pickup {entry.code}"}
    given = [f"{name}={_github_escaped(value, also=':,')}" for name, value in properties.items() if value]
    return f"::{entry.level} {','.join(given)}::{_github_escaped(entry.full_text)}"


def _github_escaped(value: object, also: str = "") -> str:
    """Percent-encodes what would end an annotation's message, and the characters in `also`."""
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", disarm_ci_commands(str(value)))


def _as_junit(reports: list[Report]) -> str:
    from handoff_pickup.cli.junit import junit_xml  # the other formats start faster without the XML library

    return disarm_ci_commands(junit_xml(reports))


_RENDERERS: dict[str, Callable[[list[Report]], str]] = {
    "text": _as_text,
    "github": _as_github,
    "junit": _as_junit,
}
