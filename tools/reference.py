"""Write docs/reference.md. Run it with `make reference`.

Names, defaults, severities, statuses and numbers come from the code. The sentences that explain them come
from reference.yaml, which must have one for each name.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from string import Formatter
from typing import Any, get_args

import click
import yaml

from handoff_pickup import limits
from handoff_pickup.cli import report
from handoff_pickup.cli.commands import commands
from handoff_pickup.errors import PROBLEMS
from handoff_pickup.handoff.model import FINDING_SEVERITY
from handoff_pickup.settings import VARIABLES, Settings
from handoff_pickup.verdict.decision import BLOCKING, RULES, Rule
from handoff_pickup.verdict.model import DriftCode, Reason

TOOLS = Path(__file__).parent
PAGE = TOOLS.parent / "docs/reference.md"
TEXT = yaml.safe_load((TOOLS / "reference.yaml").read_text(encoding="utf-8"))
CHECK_RESULTS = {
    Rule.FAILS: "fails",
    Rule.FAILS_UNLESS_TOLERATED: "fails, unless `--fail-on relevant` covers it",
    Rule.FAILS_UNLESS_ALLOWED: "fails, unless `--allow-unverified`",
    Rule.ONLY_REPORTED: "passes",
}


def table(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = [[str(cell).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def require_same(section: str, in_code: Iterable[str], explained: Iterable[str]) -> None:
    if differing := sorted(set(in_code) ^ set(explained)):
        raise ValueError(
            f"The code and `{section}` in tools/reference.yaml differ in: {', '.join(differing)}"
        )


def meanings(section: str, names: Iterable[str]) -> Mapping[str, Any]:
    """Return a section's sentences by name, after checking that it has exactly these names."""
    require_same(section, names, TEXT[section])
    return TEXT[section]


def settings() -> str:
    defaults = {field.name: field.default for field in fields(Settings)}

    def default(variable: str) -> str:
        value = defaults[VARIABLES[variable]]
        if isinstance(value, bool):
            return "`auto`" if value else "`off`"
        return f"`{value}`" if isinstance(value, int | str) else ""

    rows = [(f"`{name}`", default(name), text) for name, text in meanings("settings", VARIABLES).items()]
    return table(["Variable", "Default", "Meaning"], rows)


def reasons() -> str:
    rows = [
        (f"`{name}`", text, "`blocked`" if name in BLOCKING else "`confirm`", CHECK_RESULTS[RULES[name]])
        for name, text in meanings("reasons", get_args(Reason)).items()
    ]
    return table(["Reason", "Cause", "Decision", "`pickup check`"], rows)


def drift_findings() -> str:
    rows = [
        (f"`{code}`", entry["meaning"], entry["impact"])
        for code, entry in meanings("drift_findings", get_args(DriftCode)).items()
    ]
    return table(["Code", "Meaning", "Impact"], rows)


def validation_findings() -> str:
    text = meanings("validation_findings", FINDING_SEVERITY)
    rows = [(f"`{code}`", severity, text[code]) for code, severity in FINDING_SEVERITY.items()]
    return table(["Code", "Severity", "Meaning"], rows)


def errors() -> str:
    rows = [(status, f"`{code}`", title) for code, (status, title) in PROBLEMS.items()]
    return table(["Status", "Code", "Meaning"], rows)


def with_unit(name: str, value: float) -> str:
    if name.endswith("_BYTES"):
        return f"{value / 2**20:g} MiB" if value >= 2**20 else f"{value / 2**10:g} KiB"
    return f"{value:,g} s" if name.endswith("_SECONDS") else f"{value:,}"


def limit_rows() -> str:
    values = {name: with_unit(name, value) for name, value in vars(limits).items() if name.isupper()}
    cells = [cell for row in TEXT["limits"] for cell in row]
    require_same(
        "limits", values, [name for cell in cells for _, name, _, _ in Formatter().parse(cell) if name]
    )
    return table(
        ["What", "Limit", "Past it"], [[cell.format(**values) for cell in row] for row in TEXT["limits"]]
    )


def routes() -> str:
    spec = yaml.safe_load((TOOLS.parent / "openapi.yaml").read_text(encoding="utf-8"))
    methods: dict[tuple[str, str], list[str]] = {}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            methods.setdefault((path, operation["summary"]), []).append(method.upper())
    rows = [(f"`{path}`", ", ".join(names), summary) for (path, summary), names in methods.items()]
    return table(["Route", "Methods", "Purpose"], rows)


def command_rows() -> str:
    top = click.Context(commands, info_name="pickup")
    rows = []
    for name in commands.list_commands(top):
        command = commands.get_command(top, name)
        arguments = [piece for piece in command.collect_usage_pieces(top) if piece != "[OPTIONS]"]
        flags = [f"`{each.opts[0]}`" for each in command.params if isinstance(each, click.Option)]
        usage = " ".join(["pickup", name, *arguments]).strip()
        rows.append((f"`{usage}`", command.get_short_help_str(limit=200), ", ".join(flags)))
    return table(["Command", "Purpose", "Flags"], rows)


def exit_codes() -> str:
    return table(
        ["Code", "Meaning"], [(getattr(report, name), text) for name, text in TEXT["exit_codes"].items()]
    )


def page() -> str:
    return TEXT["page"].format(
        commands=command_rows(),
        exit_codes=exit_codes(),
        routes=routes(),
        settings=settings(),
        reasons=reasons(),
        drift_findings=drift_findings(),
        validation_findings=validation_findings(),
        errors=errors(),
        limits=limit_rows(),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
