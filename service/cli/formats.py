"""Prints reports for a terminal, a program, GitHub Actions or a JUnit reader."""

import json
import re
from collections.abc import Callable
from xml.etree import ElementTree

import click

from service.cli.report import FAILED, PASSED, Entry, Report

_COLOURS = {"error": "red", "warning": "yellow", "notice": "cyan"}


def inert(text: str) -> str:
    """CI runners obey `::command` at the start of a line and `##[command]` anywhere, in any format."""
    return re.sub(r"(?m)^([^\S\n]*:)(?=:)", r"\1 ", re.sub(r"##(?=\w{0,20}\[)", "# #", text))


def _line(text: str) -> str:
    return text.replace("\n", "\\n")


def _outcome(report: Report) -> str:
    return {PASSED: "PASS", FAILED: "FAIL"}.get(report.exit_code, "NOT CHECKED")


def _as_text(reports: list[Report]) -> str:
    lines = []
    for report in reports:
        outcome = click.style(_outcome(report), fg="red" if report.exit_code else "green", bold=True)
        lines.append(f"{outcome} {_line(report.name)}: {report.headline}")
        for entry in report.entries:
            place = f" (line {entry.line})" if entry.line else ""
            lines.append(
                f"  {click.style(entry.level, fg=_COLOURS[entry.level])} {entry.code}{place}: "
                f"{_line(entry.message)}"
            )
            lines += [f"    - {_line(detail)}" for detail in entry.details]
            lines += [f"    {_line(entry.advice)}"] if entry.advice else []
    return inert("\n".join(lines))


def _as_json(reports: list[Report], *, many: bool = False) -> str:
    body = [report.body for report in reports] if many else reports[0].body
    return re.sub(r"##(?=\w{0,20}\[)", r"#\\u0023", json.dumps(body, ensure_ascii=False, indent=2))


def _whole(entry: Entry) -> str:
    return "\n".join(
        filter(None, [entry.message, *(f"- {detail}" for detail in entry.details), entry.advice])
    )


def _as_github(reports: list[Report]) -> str:
    def escaped(text: object, special: str = "") -> str:
        return re.sub(f"[%\r\n{special}]", lambda match: f"%{ord(match[0]):02X}", inert(str(text)))

    lines = []
    for report in reports:
        for entry in report.entries:
            properties = {"file": entry.file, "line": entry.line, "title": f"Pickup {entry.code}"}
            given = ",".join(f"{name}={escaped(value, ':,')}" for name, value in properties.items() if value)
            lines.append(f"::{entry.level} {given}::{escaped(_whole(entry))}")
        lines.append(inert(f"{_outcome(report)} {_line(report.name)}: {report.headline}"))
    return "\n".join(lines)


def _as_junit(reports: list[Report]) -> str:
    failures = sum(report.exit_code == FAILED for report in reports)
    errors = sum(report.exit_code > FAILED for report in reports)
    counts = {"name": "pickup", "tests": str(len(reports)), "failures": str(failures), "errors": str(errors)}
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(suites, "testsuite", counts)
    for report in reports:
        case = ElementTree.SubElement(suite, "testcase", classname="pickup", name=report.name)
        text = "\n".join(f"{entry.level} {entry.code}: {_whole(entry)}" for entry in report.entries)
        if report.exit_code:
            first = next(entry for entry in report.entries if entry.level == "error")
            kind = "failure" if report.exit_code == FAILED else "error"
            ElementTree.SubElement(case, kind, type=first.code, message=first.message).text = text
        elif text:
            ElementTree.SubElement(case, "system-out").text = text
    ElementTree.indent(suites)
    document = ElementTree.tostring(suites, encoding="unicode")
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + inert(re.sub("[\ufffe\uffff]", "\ufffd", document))


_RENDERERS: dict[str, Callable[[list[Report]], str]] = {
    "text": _as_text,
    "github": _as_github,
    "junit": _as_junit,
}
FORMATS = ("text", "json", "github", "junit")


def render(name: str, reports: list[Report], *, many: bool = False) -> str:
    return _as_json(reports, many=many) if name == "json" else _RENDERERS[name](reports)
