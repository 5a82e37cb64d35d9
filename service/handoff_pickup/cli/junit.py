"""Reports as JUnit XML."""

import re
from xml.etree import ElementTree

from handoff_pickup.cli.report import FAILED, PASSED, Report

_NOT_ALLOWED_IN_XML = re.compile("[\ufffe\uffff]")


def junit_xml(reports: list[Report]) -> str:
    failures = sum(report.exit_code == FAILED for report in reports)
    errors = sum(report.exit_code > FAILED for report in reports)
    counts = {"name": "pickup", "tests": str(len(reports)), "failures": str(failures), "errors": str(errors)}
    suites = ElementTree.Element("testsuites", counts)
    ElementTree.SubElement(suites, "testsuite", counts).extend([_junit_case(report) for report in reports])
    ElementTree.indent(suites)
    document = _NOT_ALLOWED_IN_XML.sub("\ufffd", ElementTree.tostring(suites, encoding="unicode"))
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + document


def _junit_case(report: Report) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname="pickup", name=report.name)
    text = "\n".join(f"{entry.level} {entry.code}: {entry.full_text}" for entry in report.entries)
    if report.exit_code != PASSED:
        first_error = next(entry for entry in report.entries if entry.level == "error")
        tag = "failure" if report.exit_code == FAILED else "error"
        ElementTree.SubElement(case, tag, type=first_error.code, message=first_error.message).text = text
    elif text:
        ElementTree.SubElement(case, "system-out").text = text
    return case
