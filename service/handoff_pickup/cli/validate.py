"""`pickup validate`: are these files well formed?"""

import click

from handoff_pickup.cli.local import local_file
from handoff_pickup.cli.options import format_option
from handoff_pickup.cli.output import finish
from handoff_pickup.cli.report import FAILED, NOT_CHECKED, Report, problem_report, validation_report
from handoff_pickup.errors import Problem
from handoff_pickup.redaction import printable
from handoff_pickup.schemas import outputs
from handoff_pickup.schemas.bodies import dump, problem_body

_FAULTS_OF_THE_FILE = ("not_utf8", "too_large")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@format_option
def validate(files: tuple[str, ...], strict: bool, format_name: str) -> None:
    """Check that handoff files are well formed. Git is not looked at.

    Exits with 0 if all are valid; 1 if one is not; 3 if one could not be read.
    """
    finish(format_name, [_report(file, strict=strict) for file in files], as_list=True)


def _report(file: str, *, strict: bool) -> Report:
    name = printable(file)
    try:
        local = local_file(file)
        validation = local.pickup.validate(local.selection)
    except Problem as problem:
        exit_code = FAILED if problem.code in _FAULTS_OF_THE_FILE else NOT_CHECKED
        return problem_report(name, {"file": name} | problem_body(problem), exit_code)
    return validation_report(name, dump(outputs.Validation, validation), strict=strict)
